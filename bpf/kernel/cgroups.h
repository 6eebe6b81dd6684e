/* A task's place in the hierarchy of cgroups that names services. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/kernel/types.h"

#define MAX_HIERARCHIES 20
#define MAX_CGROUP_CLIMB 256

const volatile __u32 cgroup_hierarchy = 0; /* the number of one of version 1, or 0 for version 2 */

/* A task's set of cgroups has a list with one for each hierarchy. Takes and gives addresses. */
NOINLINE __u64 find_v1_cgroup(__u64 set)
{
    struct list_head *at = (void *)set + bpf_core_field_offset(struct css_set, cgrp_links);
    for (int i = 0; cgroup_hierarchy && i < MAX_HIERARCHIES; i++) {
        at = BPF_CORE_READ(at, next);
        struct cgrp_cset_link *link =
            (void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
        struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
        if (BPF_CORE_READ(cgroup, root, hierarchy_id) == cgroup_hierarchy)
            return (__u64)cgroup;
    }
    return 0;
}

INLINE struct cgroup *cgroup_in(struct css_set *set)
{
    return cgroup_hierarchy ? (void *)find_v1_cgroup((__u64)set) : BPF_CORE_READ(set, dfl_cgrp);
}

INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
    return cgroup_in(BPF_CORE_READ(task, cgroups));
}

INLINE __u64 unified_cgroup_id_of(struct task_struct *task)
{
    struct cgroup *cgroup = READ(task, cgroups, dfl_cgrp);
    return READ(cgroup, kn, id);
}

INLINE __u64 cgroup_id_of(struct task_struct *task)
{
    return cgroup_hierarchy ? BPF_CORE_READ(cgroup_of(task), kn, id) : unified_cgroup_id_of(task);
}

/* The ancestor at a level, where the root's is 0. Before Linux 6.1 it takes a climb, and one that
 * is too long gives 0. */
NOINLINE __u64 find_ancestor(__u64 address, __u32 level)
{
    struct cgroup *cgroup = (void *)address;
    if (bpf_core_field_exists(cgroup->ancestors)) {
        void *ancestors = (void *)cgroup + bpf_core_field_offset(struct cgroup, ancestors);
        bpf_probe_read_kernel(&address, sizeof(address), ancestors + level * sizeof(void *));
        return address;
    }
    for (int i = 0; i < MAX_CGROUP_CLIMB; i++) {
        if (BPF_CORE_READ(cgroup, level) == level)
            return (__u64)cgroup;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return 0;
}
