/* Adds up timed calls: for each function, and for each path of timed functions under the scopes. */
#pragma once

#include "profile/profile.h"

#define SLOW_CALLERS 4

/* Calls of one stack whose lengths are within 3.2% of each other. */
typedef struct {
    int64_t calls, mean, longest;
} Lengths;

/* The slowest calls that have come by one way. */
typedef struct {
    FrameId callers[SLOW_CALLERS]; /* the nearest first */
    size_t caller_count;
    int64_t calls, longest;
} SlowCalls;

typedef struct Span {
    const char *name; /* the profile's */
    bool is_scope;
    struct Span *parent;
    GHashTable *children; /* by name; or NULL */
    unsigned depth;

    int64_t calls, no_return, no_entry; /* the first are those that were paired */
    int64_t sum;                        /* of their lengths */
    int64_t total; /* the same, without calls inside one of the same function */
    int64_t self, longest;
    int64_t weight;  /* the self time of it and all below it */
    GArray *lengths; /* the shortest first; or NULL */
    GArray *slowest; /* of a function: those from p99 on, the longest first; or NULL */
} Span;

typedef struct {
    Span *functions; /* its children have no others */
    Span *tree;
    GPtrArray *all; /* of both, for their owner */
} Spans;

/* The profile has a View's columns. Its samples of calls have LABEL_LASTED, and the others have
 * self time. The leaf of each is its function. */
Spans spans_add_up(const Profile *profile);
void spans_free(Spans *spans);

/* The length that so many percent of the calls do not pass, or 0 if it is not known. */
int64_t span_percentile(const Span *span, int percent);
