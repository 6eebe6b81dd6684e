/* Which hierarchy of cgroups tells a process's unit or container.
 *
 * On a host with both versions, systemd keeps the two alike, but older container runtimes use only
 * version 1. So systemd's own hierarchy of that version is chosen wherever it is in use. */
#pragma once

#include <limits.h>

#define NO_CGROUPS "no cgroups are mounted, so services are named after their executables."

typedef struct {
    unsigned number;      /* as in /proc/PID/cgroup, where version 2 has 0 */
    char mount[PATH_MAX]; /* or "" */
} Hierarchy;

Hierarchy unified_hierarchy(void);
/* `watched` is the one folder that is profiled, which is of version 2, or NULL. */
Hierarchy naming_hierarchy(const char *watched);
