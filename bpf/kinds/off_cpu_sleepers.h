/* Threads that are asleep already when a burst starts. A hung process has no others.
 *
 * The walk cannot read another task's memory, so it is left to the daemon, as for a file that is
 * seen for the first time. */
#pragma once

#include "bpf/kernel/task_memory.h"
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

INLINE bool copy_sleeper_block(struct scratch *s, struct task_struct *task, __u32 index)
{
    s->block.address = nth_block(s, index);
    return read_task_block(&s->block, task, index) && forward_block(s);
}

/* The old dialect does not use the task. */
LOOP_WITH(copy_sleeper_blocks, MAX_COPY_BLOCKS, s, copy_sleeper_block(s, with, index))

/* Returns false if it must be called again, once the daemon has lent it the stack. */
INLINE bool take_sleeper_stacks(struct scratch *s, struct task_struct *task, __u64 began)
{
    take_kernel_stack(s, bpf_get_task_stack(task, s->kernel_frames, MAX_KERNEL_FRAMES * 8, 0));
    if (!begin_user_stack(s, task) || arch_is_32_bit(&s->saved))
        return true;
    arch_dwarf_registers(&s->saved, s->cursor.regs);
    unwind_begin(&s->cursor);
    s->user.depth = 0;
    __u32 blocks = begin_copy(s);
    if (!borrow_blocks(visible_id(task), began, s->copy_from, blocks))
        return false;
    copy_sleeper_blocks(s, task, blocks);
    if (send_unfinished_stack(s))
        s->key.user_stack = s->unfinished.head.id;
    note_generated_code(s, task);
    return true;
}

INLINE void adopt_sleeper(struct task_struct *task)
{
    __u32 spell = streams[STREAM_BURST].spells[KIND_OFF_CPU];
    if (!task->mm || !task_state(task) || task->on_cpu || !is_in_watched_cgroup(task) ||
        !is_marked(task, streams[STREAM_BURST].mark))
        return;
    struct wait *wait = task_entry(&off_cpu_waits, task, true);
    if (!wait)
        count_lost_wait(false, true);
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

SEC("iter/task")
int off_cpu_adopt(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (task)
        adopt_sleeper(task);
    return 0;
}

/* Writes a byte for each copy of a stack, so that the reader sets the pace. Where the kernel
 * HAS(TASK_COPY), the daemon loads it as a program that may sleep. */
SEC("iter/task")
int off_cpu_copy(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    struct wait *wait = task ? task_entry(&off_cpu_waits, task, false) : 0;
    struct scratch *s = scratch_begin(SCRATCH_DAEMON);
    __u64 began = wait ? wait->began_ns : 0;
    if (!s || !began || wait->spells[STREAM_BURST] != streams[STREAM_BURST].spells[KIND_OFF_CPU] ||
        (wait->has_key && wait->key.user_stack != STACK_SKIPPED) ||
        loan_came_late(visible_id(task), began))
        return 0;

    if (identify_waiter(s, wait, task) && !take_sleeper_stacks(s, task, began))
        return ITERATE_AGAIN;
    /* It may have woken meanwhile, and then sees to its own stacks. */
    if (wait->began_ns == began)
        keep_key(wait, s);
    char byte = 0;
    bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}
