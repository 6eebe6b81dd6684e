/* One stream's timers, one on each online CPU that is not left out, and a thread that varies their
 * periods as pace.h plans. `period_ns` is the mean of each. Freeing it stops them. Not thread-safe.
 */
#pragma once

#include "capture/sampler/perf_events.h"
#include "capture/sampler/sampler.h"
#include "profile/cpu_set.h"

typedef struct Timers Timers;

Timers *timers_new(PerfEvents *events, Sampler *sampler, enum stream stream, uint64_t period_ns,
                   const CpuSet *left_out, GError **error);
void timers_free(Timers *timers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timers, timers_free)

/* Starts timers on CPUs that have come online, or come back, and stops those that are left out. */
bool timers_refresh(Timers *timers, const CpuSet *left_out, GError **error);
unsigned timers_cpus(const Timers *timers);
