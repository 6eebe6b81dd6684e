/* A tick finds the caches cold, so its cost is the number of the kernel's structures that it reads.
 * Each CPU therefore keeps what it has looked up about its last few processes, for as long as
 * nothing that the answers depend on has changed. */
#pragma once

#include "bpf/core/state.h"

INLINE struct recent_process *recent_process(struct scratch *s)
{
    return &s->processes[s->process % RECENT_PROCESSES];
}

/* What has been learned in this sample will not be believed in the next. */
INLINE void forget_process(struct scratch *s)
{
    recent_process(s)->token = 0;
}

INLINE struct recent_process *recall_process(struct scratch *s, struct task_struct *task)
{
    struct mm_struct *mm = READ(task, mm);
    __u64 token = 0;
    __u32 version;
    s->process = 0;
    if (mm && read_mappings_version(mm, &version)) {
        token = hash_add(plain_address(s, mm), READ(task, group_leader, start_time));
        s->process = token >> 32;
        token = hash_add(hash_add(token, READ(task, self_exec_id)), s->generation >> 1);
        token = hash_add(token, (__u64)files_version << 32 | version);
    }

    struct recent_process *process = recent_process(s);
    if (!token || process->token != token) {
        process->token = token;
        process->cgroup = process->executable = process->mappings_seen = 0;
    }
    return process;
}
