/* Which kinds a burst records, and of whom. */
#pragma once

#include <sys/types.h>

#include "profile/kinds.h"

typedef struct {
    unsigned frequency; /* 0 for no samples of CPU time */
    const int *pids;    /* with their threads and descendants; none means everything */
    size_t pid_count;
    int command_pid; /* one more, which counts from its next execve; or 0 */
    bool kinds[KIND_COUNT];
    int64_t min_weight; /* of an event, for the kinds that can leave light ones out */

    /* For the kinds that have probes. */
    char **functions;    /* names and globs to time, or NULL */
    const char *program; /* the path of the command's, or NULL */
    uid_t caller;        /* only this user's processes get any, unless it is root */
} BurstOptions;

static inline bool burst_has_probes(const BurstOptions *burst)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (burst->kinds[kind] && KINDS[kind].has_probes)
            return true;
    return false;
}
