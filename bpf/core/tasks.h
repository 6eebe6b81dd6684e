/* Who a task is, and whether it is profiled. */
#pragma once

#include "bpf/core/executables.h"

INLINE struct upid *pid_at_level(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
           level * bpf_core_type_size(struct upid);
}

/* The task's id in the daemon's PID namespace, or 0 if it has none there. */
INLINE __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number = pid_at_level(pid, kernel.pid_level);
    if (BPF_CORE_READ(pid, level) < kernel.pid_level ||
        (__u64)BPF_CORE_READ(number, ns) != kernel.pid_namespace)
        return 0;
    return BPF_CORE_READ(number, nr);
}

INLINE void identify_process(struct count_key *key, struct task_struct *task)
{
    key->pid = visible_id(READ(task, group_leader));
    key->process_life = hash_add(0, READ(task, group_leader, start_time)) << IMAGE_BITS |
                        (__u8)READ(task, self_exec_id);
}

INLINE void identify_thread(struct count_key *key, struct task_struct *task)
{
    identify_process(key, task);
    key->tid = visible_id(task);
    key->thread_life = hash_add(0, READ(task, start_time)) << IMAGE_BITS;
}

INLINE void announce_cgroup(struct scratch *s, struct task_struct *task, __u64 id)
{
    if (was_sent(s, id))
        return;
    if (send_cgroup_path(s, (__u64)cgroup_of(task), id))
        mark_sent(s, id);
    else
        forget_process(s);
}

/* Starts s->key afresh, with all but the stacks. */
INLINE void identify(struct scratch *s, struct task_struct *task)
{
    struct recent_process *process = recall_process(s, task);
    __u64 cgroup_id = cgroup_id_of(task);
    if (process->cgroup != cgroup_id)
        announce_cgroup(s, task, cgroup_id);
    process->cgroup = cgroup_id;
    if (!process->executable)
        process->executable = identify_executable(s, task);

    s->key = (struct count_key){.cgroup = cgroup_id, .executable = process->executable};
    bpf_probe_read_kernel_str(s->key.thread_name, TASK_NAME_BYTES, task->comm);
}

/* The nodes of a nested cluster share one kernel, and each has a PID namespace and a daemon. A
 * thread loses its own id a little before it ends, so its process's counts. */
NOINLINE bool has_visible_process(__u64 task)
{
    return visible_id(BPF_CORE_READ((struct task_struct *)task, group_leader));
}

INLINE bool current_is_watched(void)
{
    return (!watched_cgroup_id || bpf_current_task_under_cgroup(&watched_cgroup, 0) == 1) &&
           (!kernel.pid_level || has_visible_process(bpf_get_current_task()));
}

#define MAX_CGROUP_DEPTH 32

/* For the tasks of an iterator, which are those of the daemon's PID namespace. */
INLINE bool is_in_watched_cgroup(struct task_struct *task)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (int depth = 0; watched_cgroup_id && cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == watched_cgroup_id)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return !watched_cgroup_id;
}

INLINE bool has_mark(struct task_struct *task, __u32 mark)
{
    struct task_note *note = task_entry(&notes, task, false);
    return note && note->mark == mark;
}

/* The daemon can only mark the first thread of a process that is running already. */
INLINE bool is_marked(struct task_struct *task, __u32 mark)
{
    return !mark || has_mark(task, mark) || has_mark(leader_of(task), mark);
}

#define FIRST_REVIEW_NS 64000000ULL
#define REVIEW_DOUBLINGS 7

INLINE bool is_due_for_review(struct standing_verdict *standing)
{
    __u64 now = bpf_ktime_get_ns();
    if (now < standing->review_ns)
        return false;
    __u32 reviews = standing->reviews;
    standing->review_ns = now + (FIRST_REVIEW_NS << reviews);
    standing->reviews = reviews + (reviews < REVIEW_DOUBLINGS);
    return true;
}

/* The include and exclude rules are globs, so the daemon applies them to each key. What it knows of
 * a key can come late, as a container's name does. So while a key is sampled, the sampler keeps to
 * the last answer and asks again, at doubling gaps. At the longest gap it wakes nobody for that. */
GLOBAL(find_verdict)
{
    if (selection == SELECT_ALL)
        return 0;

    /* The kernel's own work is a service apart, in whichever cgroup. */
    __u64 executable = s->key.executable;
    struct verdict_message question = {
        .head.id = executable,
        .key = {s->key.cgroup, selection == SELECT_BY_EXECUTABLE ? executable : !!executable},
    };
    struct standing_verdict *standing = bpf_map_lookup_elem(&verdicts, &question.key);
    if (!standing || is_due_for_review(standing))
        send(s, &question.head, MESSAGE_VERDICT_WANTED, sizeof(question), ROOM_FOR_NAMES,
             !standing || standing->reviews < REVIEW_DOUBLINGS);
    __u32 verdict = standing ? standing->verdict : VERDICT_PENDING;
    return selection == SELECT_UNLESS_OPTED_OUT ? verdict & ~VERDICT_PENDING : verdict;
}
