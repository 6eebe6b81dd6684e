/* What each CPU adds up about the probes, for the daemon to watch and to tell. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/kinds/probes_shared.h"

__u64 trap_ns[TRAP_COUNT] = {0}; /* as the daemon has measured them */

MAP(probes_costs, PERCPU_ARRAY, __u32, struct probe_costs, 1, 0);

INLINE struct probe_costs *own_probe_costs(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&probes_costs, &zero);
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
    }
    return cost_ns;
}
