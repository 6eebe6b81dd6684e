/* What each CPU adds up about the probes, for the daemon to watch and to tell. */
#pragma once

#include "bpf/core/state.h"
#include "bpf/kinds/probes_shared.h"

__u64 trap_ns[TRAP_COUNT] = {0}; /* as the daemon has measured them */

MAP(probes_costs, PERCPU_ARRAY, __u32, struct probe_costs, 1, 0);

INLINE struct probe_costs *own_probe_costs(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&probes_costs, &zero);
}

#define MAX_RUN_NS 100000000

/* The last hit may have been in an earlier capture. */
INLINE __u64 time_run(void)
{
    struct task_struct *task = current_task();
    struct task_note *note = task_entry(&notes, task, true);
    if (!note)
        return MAX_RUN_NS;
    __u64 before = note->ran_ns;
    note->ran_ns = READ(task, se.sum_exec_runtime);
    return MIN(note->ran_ns - before, MAX_RUN_NS);
}

/* Returns what the hit has cost. */
INLINE __u64 note_hit(__u32 site, __u64 began_ns)
{
    enum trap trap = site & SITE_RETURNS       ? TRAP_RETURN
                     : site & SITE_IS_EMULATED ? TRAP_EMULATED
                                               : TRAP_STEPPED;
    __u64 cost_ns = trap_ns[BELOW(TRAP_COUNT, trap)] + bpf_ktime_get_ns() - began_ns;
    struct probe_costs *costs = own_probe_costs();
    if (costs) {
        costs->hits++;
        costs->cost_ns += cost_ns;
        costs->ran_ns += time_run();
    }
    return cost_ns;
}
