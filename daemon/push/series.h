/* One service's values of one profile type in one window: what the server takes as a profile.
 *
 * A series that is too large is halved, again and again. Part 1 is the whole, and the halves of
 * part N are 2N and 2N + 1. A window's file keeps its stacks in their order, so a window read back
 * from disk gives the bytes that the fresh one gave. */
#pragma once

#include "profile/profile.h"

#define WHOLE_SERIES 1U
#define MAX_PART 1023U

typedef struct {
    const char *name;   /* the label __name__ */
    const char *column; /* the only sample type */
} ProfileType;

/* Valid while the window is. */
typedef struct {
    const Profile *window;
    ServiceId service;
    const ProfileType *type;
    uint64_t key; /* tells the service and type apart from others, in every window alike */
    int column;
    size_t stack_count; /* those with a value */
} Series;

/* Series: each that has a value. */
GArray *series_list(const Profile *window);

bool part_can_split(const Series *series, unsigned part);
/* Each part has a millisecond of its own, or the server would keep only one of them. */
int64_t part_time_ns(const ProfileInfo *window, unsigned part);
/* pprof, not compressed; NULL if that would take more than `max_samples` samples. */
GBytes *part_encode(const Series *series, unsigned part, const char *const *keep_scopes,
                    size_t max_samples);
