/* Threads that are asleep already when a burst starts. A hung process has no others.
 *
 * Another task's memory can only be read by a program that may sleep, so the walk is left to the
 * daemon, as for a file that is seen for the first time. */
#pragma once

#include "bpf/kinds/off_cpu.h"

#define MAX_CGROUP_DEPTH 32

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

static long copy_sleeper_block(__u32 index, struct stack_copy *copy)
{
    struct block_message *block = &copy->s->block;
    block->address = copy->from + (__u64)index * STACK_BLOCK_BYTES;
    return !bpf_copy_from_user_task(block->words, STACK_BLOCK_BYTES, (void *)block->address,
                                    copy->task, 0) &&
           forward_block(copy);
}

INLINE void take_sleeper_stacks(struct scratch *s, struct task_struct *task)
{
    take_kernel_stack(s, bpf_get_task_stack(task, s->kernel_frames, MAX_KERNEL_FRAMES * 8, 0));
    if (!begin_user_stack(s, task) || arch_is_32_bit(&s->saved))
        return;
    arch_dwarf_registers(&s->saved, s->cursor.regs);
    unwind_begin(&s->cursor);
    s->user.depth = 0;
    struct stack_copy copy = {.s = s, .task = task};
    bpf_loop(begin_copy(&copy), copy_sleeper_block, &copy, 0);
    if (send_unfinished_stack(s))
        s->key.user_stack = s->unfinished.head.id;
    note_generated_code(s, task);
}

INLINE void adopt_sleeper(struct task_struct *task)
{
    __u32 spell = streams[STREAM_BURST].spells[KIND_OFF_CPU];
    if (!task->mm || !task->__state || task->on_cpu || !is_in_watched_cgroup(task) ||
        !is_marked(task, streams[STREAM_BURST].mark))
        return;
    struct wait *wait = bpf_task_storage_get(&waits, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!wait || (wait->began_ns && wait->spells[STREAM_BURST] == spell))
        return;

    /* Unless the continuous stream follows it, what is noted is from an earlier spell. */
    __u64 now = bpf_ktime_get_ns();
    __u32 continuous = streams[STREAM_CONTINUOUS].spells[KIND_OFF_CPU];
    if (!wait->began_ns || !continuous || wait->spells[STREAM_CONTINUOUS] != continuous) {
        wait->cause = WAIT_BLOCKED;
        wait->weight = 1;
        wait->has_key = false;
        wait->ran_ns = task->se.sum_exec_runtime;
        wait->began_ns = now;
    }
    follow_wait(wait, STREAM_BURST, spell, now);
}

/* Returns whether it has sent a copy of a stack. */
INLINE bool copy_sleeper(struct task_struct *task)
{
    struct wait *wait = bpf_task_storage_get(&waits, task, 0, 0);
    struct scratch *s = scratch_begin(SCRATCH_DAEMON);
    __u64 began = wait ? wait->began_ns : 0;
    if (!s || !began || wait->spells[STREAM_BURST] != streams[STREAM_BURST].spells[KIND_OFF_CPU] ||
        (wait->has_key && wait->key.user_stack != STACK_SKIPPED))
        return false;

    if (identify_waiter(s, wait, task))
        take_sleeper_stacks(s, task);
    /* It may have woken meanwhile, and then sees to its own stacks. */
    if (wait->began_ns == began)
        keep_key(wait, s);
    return true;
}

SEC("iter/task")
int off_cpu_adopt(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (task)
        adopt_sleeper(task);
    return 0;
}

/* Writes a byte for each copy of a stack, so that the reader sets the pace. */
SEC("iter.s/task")
int off_cpu_copy(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    char byte = 0;
    if (task && copy_sleeper(task))
        bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}
