/* Opens perf events: clocks, and uprobes where the kernel has no better way. Thread-safe.
 *
 * A clock takes CAP_SYS_ADMIN at perf_event_paranoid 3, Debian's default, and a uprobe takes it on
 * most kernels. Both must stay possible for captures. So there a small child keeps the capability
 * and does nothing else, and the daemon can give it up. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PerfEvents PerfEvents;

/* May fork, so call it before any thread starts. */
PerfEvents *perf_events_new(GError **error);
void perf_events_free(PerfEvents *events);

/* A disabled event, or -1 with errno set. The tag is its config1, which a clock does not use. */
int perf_events_open(PerfEvents *events, int cpu, uint64_t period_ns, uint64_t tag);
/* Likewise. `file` may be O_PATH. */
int perf_events_open_probe(PerfEvents *events, int pid, int file, uint64_t offset);

/* Gives up CAP_SYSLOG and CAP_SYS_ADMIN, for this thread and those that it starts. The latter stays
 * if it has to stand in for a narrower capability that is missing. */
void drop_start_capabilities(void);
