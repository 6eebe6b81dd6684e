/* Threads that are asleep already when a burst starts. A hung process has no others.
 *
 * One iterator opens a wait for each. Another takes their stacks, in memory that the daemon lends
 * (core/user_memory.h). A stack that meets a file without a table is sent for the daemon to finish,
 * as any other. That is only a draft: the daemon goes round again once it has read the files. */
#pragma once

#include "bpf/kinds/off_cpu.h"

/* Ends the daemon's read(), and has its next one visit the same task. */
#define ITERATE_AGAIN 1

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
int sleepers_adopt(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (task)
        adopt_sleeper(task);
    loan.adopted_ns = bpf_ktime_get_ns();
    return 0;
}

/* Every copy was made after this round's adoption, so all of them show such a thread as it is now.
 */
INLINE bool has_slept_through(const volatile struct wait *wait, struct task_struct *task)
{
    __u64 began = wait->began_ns;
    return began && began <= loan.adopted_ns && !task->on_cpu &&
           task->se.sum_exec_runtime == wait->ran_ns;
}

INLINE bool wants_stacks(const struct wait *wait)
{
    return wait->spells[STREAM_BURST] == streams[STREAM_BURST].spells[KIND_OFF_CPU] &&
           (!wait->has_key || wait->key.user_stack == STACK_SKIPPED ||
            (wait->is_draft && !loan.is_late));
}

/* Returns false if it must be called again, once the daemon has lent what was missed. */
INLINE bool meet_sleeper(struct scratch *s, struct task_struct *task)
{
    loan.key.pid = visible_id(task->group_leader);
    loan.tid = visible_id(task);
    struct start_note *start = start_note(task, true);
    if (start)
        learn_start_name(s, task, start);
    if (loan.tid == loan.refused_tid)
        loan.is_missed = false;
    return !loan.is_missed;
}

/* The same, after meet_sleeper(). */
INLINE bool walk_sleeper(struct scratch *s, struct task_struct *task)
{
    recall_sleeper(task);
    /* In one piece, since each miss costs a walk. */
    __u32 blocks = measure_stack(s, s->saved.sp);
    borrow(s->copy.from, blocks * STACK_BLOCK_BYTES);
    walk_with_runtimes(s);

    /* A draft goes without a chain's frames, since each of their misses would send the copy again.
     */
    if (s->user.ending == ENDING_TABLE_NOT_LOADED)
        copy_unfinished_stack(s);
    else
        add_chain_frames(s);

    if (!loan.is_missed)
        note_sleeper(s, task);
    else if (loan.tid == loan.refused_tid)
        s->user.ending = ENDING_NOT_LENT;
    else
        return false;
    loan.is_missed = false;
    return true;
}

/* The same. */
INLINE bool take_sleeper_stacks(struct scratch *s, struct task_struct *task)
{
    if (begin_user_stack(s, task)) {
        if (!walk_sleeper(s, task))
            return false;
        bool awaits_table = s->user.ending == ENDING_TABLE_NOT_LOADED;
        loan.unfinished += awaits_table;
        send_user_stack(s, task, awaits_table);
    }
    take_kernel_stack(s, bpf_get_task_stack(task, s->kernel_frames, MAX_KERNEL_FRAMES * 8, 0));
    return true;
}

/* Writes a byte for each sleeper, so that the reader sets the pace. */
SEC("iter/task")
int sleepers_walk(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    struct wait *wait = task ? task_entry(&off_cpu_waits, task, false) : 0;
    struct scratch *s = scratch_begin(SCRATCH_DAEMON);
    if (!s || !wait || !wants_stacks(wait) || !has_slept_through(wait, task))
        return 0;
    if (!meet_sleeper(s, task) || (identify_waiter(s, wait, task) && !take_sleeper_stacks(s, task)))
        return ITERATE_AGAIN;

    /* A thread that wakes sees to its own stacks. If that is just now, its next wait has none. */
    bool is_worse = wait->has_key && wait->is_draft && s->user.ending == ENDING_NOT_LENT;
    if (!is_worse && has_slept_through(wait, task)) {
        keep_key(wait, s);
        if (!has_slept_through(wait, task))
            wait->has_key = false;
    }
    loan.walked++;
    char byte = 0;
    bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}
