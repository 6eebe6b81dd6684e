/* One service's values of one profile type in one window: what the server takes as a profile. The
 * services without a place on the server make one series together, the service `other`.
 *
 * A series that is too large is halved, again and again. Part 1 is the whole, and the halves of
 * part N are 2N and 2N + 1. A window's file keeps its stacks in their order, so a window read back
 * from disk gives the bytes that the fresh one gave. */
#pragma once

#include "format/pprof.h"

#define WHOLE_SERIES 1U
#define MAX_PART 1023U

/* A service that has something to push. */
typedef struct {
    uint64_t key; /* tells it apart from others, in every window alike */
    ServiceId id;
    double cpu_ns;
} Member;

/* Member, by key. */
GArray *members_list(const Profile *window);

#define MARK_NAMED 'n'
#define MARK_OTHER 'o'

/* What a window pushes as `other`. All zero means nothing. */
typedef struct {
    char *marks; /* one for each of the window's members; ignored if their number differs */
    Label *labels;
    size_t label_count;
} Rest;

/* Valid while the window and the Rest are. */
typedef struct {
    const Profile *window;
    const char *name;
    const Label *labels;
    size_t label_count;
    GArray *services; /* ServiceId: one, unless this is `other` */
    const Kind *kind;
    uint64_t key; /* tells the service and type apart from others, in every window alike */
    int column;
    size_t stack_count; /* those with a value */
} Series;

/* Series: each that has a value. */
GArray *series_list(const Profile *window, const Rest *rest);

bool part_can_split(const Series *series, unsigned part);
/* Each part has a millisecond of its own, or the server would keep only one of them. */
int64_t part_time_ns(const ProfileInfo *window, unsigned part);
/* pprof, not compressed; NULL if that would take more than `max_samples` samples. The encoder
 * is one for the series' window. */
GBytes *part_encode(PprofEncoder *encoder, const Series *series, unsigned part,
                    const char *const *keep_scopes, size_t max_samples);
