/* Time off the CPU. A wait's stacks are taken as it begins, and it is counted as it ends, or in
 * parts when the daemon closes a window.
 *
 * Taking stacks at every switch would be too dear, so a place where a thread waits often is sampled
 * one time in N, and counts N times. N depends only on the past, which keeps totals unbiased. A
 * long wait is never multiplied or left out: it counts once. If it was not among the sampled, its
 * stacks are taken as the thread resumes, or without that hook its kernel stack alone. */
#pragma once

#include "bpf/core/counts.h"
#include "bpf/kinds/off_cpu_shared.h"
#include "bpf/stacks/sample.h"

#define LONG_WAIT_NS 20000000
#define BARRED VERDICT_BARS(KIND_OFF_CPU)
#define SITES 8
/* Heat is a count of switches that halves every 2^28 ns, about a quarter of a second. */
#define HEAT_SHIFT 28
#define SITE_HEAT_PER_WEIGHT 64
#define CPU_HEAT_PER_WEIGHT 512

struct heat {
    __u32 count;
    __u16 period;
    __u16 tag; /* of the site that has this place */
};

struct cpu_switches {
    struct heat heat;
    bool resuming_without_stacks;
};

struct wait {
    __u64 began_ns;             /* 0 while the thread runs */
    __u64 ran_ns;               /* the thread's CPU time then */
    __u32 spells[STREAM_COUNT]; /* the serial number of each stream that follows this wait, or 0 */
    __u32 weight;               /* 0 if it was not sampled */
    __u16 cause;
    __u16 site;
    __u64 counted_ns[STREAM_COUNT]; /* how far it has been counted */
    struct heat sites[SITES];
    bool is_counted[STREAM_COUNT]; /* as one wait, whatever its parts */
    bool has_key;
    bool is_draft; /* its user stack may be better if taken again, once more files are read */
    __u32 verdict;
    __u64 watched_in;
    struct count_key key;
};

bool sees_resumes = 0; /* off_cpu_resume is attached */

TASK_TABLE(off_cpu_waits, struct wait);
MAP(switches, PERCPU_ARRAY, __u32, struct cpu_switches, 1, 0);

INLINE struct cpu_switches *cpu_switches(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&switches, &zero);
}

/* Returns N with probability 1/N, else 0. */
INLINE __u32 draw_weight(struct heat *heat, __u64 now, __u32 heat_per_weight, __u32 random)
{
    __u16 period = now >> HEAT_SHIFT, age = period - heat->period;
    heat->count = (age < 16 ? heat->count >> age : 0) + 1;
    heat->period = period;
    __u32 weight = 1 + heat->count / heat_per_weight;
    return (__u64)random * weight >> 32 == 0 ? weight : 0;
}

/* Threads are told apart from each other, and a thread's blocking calls by their stack depth. */
INLINE __u32 choose_weight(struct wait *wait, struct task_struct *task, __u64 now)
{
    __u64 sp = 0;
    if (wait->cause == WAIT_BLOCKED)
        sp = READ(task_registers(task), sp);
    __u64 place = hash_add(0, sp);
    wait->site = place >> 61;
    struct heat *site = &wait->sites[wait->site % SITES];
    if (site->tag != (__u16)place)
        *site = (struct heat){.tag = place};
    /* The clock's hash is random enough, and saves a call. The second draw must be independent. */
    __u32 chance = hash_add(hash_add(site->count, now), 0) >> 32;
    __u32 weight = draw_weight(site, now, SITE_HEAT_PER_WEIGHT, chance);
    struct cpu_switches *cpu = weight ? cpu_switches() : 0;
    if (!cpu)
        return 0;
    return weight * draw_weight(&cpu->heat, now, CPU_HEAT_PER_WEIGHT, bpf_get_prandom_u32());
}

/* Returns whether any stream wants the stacks. */
INLINE bool identify_waiter(struct scratch *s, struct wait *wait, struct task_struct *task)
{
    identify(s, task);
    s->key.kind = KIND_OFF_CPU;
    s->key.detail = wait->cause;
    s->key.user_stack = READ(task, flags) & PF_KTHREAD ? STACK_EMPTY : STACK_SKIPPED;
    wait->verdict = find_verdict(s) & (VERDICT_PENDING | VERDICT_EXCLUDED | BARRED);
    return !wait->verdict || (wait->verdict == BARRED && wait->spells[STREAM_BURST]);
}

INLINE bool is_draft(const struct scratch *s)
{
    return s->key.user_stack >= STACK_FIRST &&
           (s->user.ending > ENDING_TRUNCATED || may_have_missed_runtime(s));
}

INLINE void keep_key(struct wait *wait, const struct scratch *s)
{
    wait->key = s->key;
    wait->is_draft = is_draft(s);
    wait->has_key = true;
}

INLINE void take_waiter_stacks(void *context, struct scratch *s, struct wait *wait,
                               struct task_struct *task)
{
    if (identify_waiter(s, wait, task)) {
        s->key.user_stack = STACK_EMPTY;
        take_stacks(context, s, true);
    }
    keep_key(wait, s);
}

INLINE void follow_wait(struct wait *wait, enum stream stream, __u32 spell, __u64 now)
{
    wait->counted_ns[stream] = now;
    wait->is_counted[stream] = false;
    wait->spells[stream] = spell;
}

INLINE void count_wait_for(struct scratch *s, struct wait *wait, struct task_struct *task,
                           enum stream stream, __u64 began, __u64 now)
{
    __u32 barred = VERDICT_EXCLUDED | (stream == STREAM_CONTINUOUS ? BARRED : 0);
    if (!wait->spells[stream] || wait->spells[stream] != streams[stream].spells[KIND_OFF_CPU] ||
        wait->verdict & barred)
        return;
    s->key = wait->key;
    s->key.stream = stream;
    if (now - began < streams[stream].min_weight) {
        /* It may yet grow long enough. An empty count makes the daemon keep its stacks. */
        if (wait->began_ns)
            count_sample(s, 0, 0, 0);
        return;
    }

    /* The thread may wake on another CPU while the daemon is counting its wait. */
    __u64 from = exchange(&wait->counted_ns[stream], now, began);
    if (from >= now)
        return;
    if (stream == STREAM_BURST)
        identify_thread(&s->key, task);
    if (now - began >= LONG_WAIT_NS)
        note_lasting_code(&s->key);
    __u64 weight = now - began >= LONG_WAIT_NS ? 1 : wait->weight;
    count_sample(s, wait->is_counted[stream] ? 0 : weight, (now - from) * weight, now - began);
    wait->is_counted[stream] = true;
}

INLINE bool lacks_user_stack(const struct wait *wait)
{
    return !wait->has_key || (wait->key.user_stack == STACK_SKIPPED && !wait->verdict);
}

/* Counts the wait of a task that is not running, up to now. */
INLINE void count_wait(struct wait *wait, struct task_struct *task, __u32 scratch, __u64 now,
                       bool is_over)
{
    __u64 began = wait->began_ns;
    if (!began || began > now)
        return;
    if (is_over)
        wait->began_ns = 0;
    if (now - began >= LONG_WAIT_NS)
        wait->sites[wait->site % SITES].count = 0;
    else if (!wait->weight)
        return;

    struct scratch *s = scratch_begin(scratch);
    if (!s)
        return;
    if (!wait->has_key) {
        if (identify_waiter(s, wait, task))
            take_kernel_stack(s,
                              bpf_get_task_stack(task, s->kernel_frames, MAX_KERNEL_FRAMES * 8, 0));
        keep_key(wait, s);
    }
    count_wait_for(s, wait, task, STREAM_CONTINUOUS, began, now);
    count_wait_for(s, wait, task, STREAM_BURST, began, now);
}

/* The hook does not see every switch to a thread. One that leaves its CPU with a wait still open
 * ended that wait as long ago as it has run since. The stacks of the wait are gone by now. */
INLINE void end_unseen_wait(struct wait *wait, struct task_struct *task, __u64 now)
{
    struct scratch *s = wait->began_ns ? scratch_begin(SCRATCH_SAMPLE) : 0;
    if (!s)
        return;
    if (!wait->has_key) {
        identify_waiter(s, wait, task);
        keep_key(wait, s);
    }
    __u64 ran = READ(task, se.sum_exec_runtime) - wait->ran_ns;
    count_wait(wait, task, SCRATCH_SAMPLE, now - MIN(ran, now), true);
    wait->began_ns = 0;
}

/* A wait that cannot be followed counts as overflow, with a length of one nanosecond. */
INLINE void count_lost_wait(bool continuous, bool burst)
{
    count_unplaced(STREAM_CONTINUOUS, KIND_OFF_CPU, continuous, continuous);
    count_unplaced(STREAM_BURST, KIND_OFF_CPU, burst, burst);
}

INLINE void begin_wait(void *context, struct task_struct *task, enum wait_cause cause, __u64 now)
{
    __u32 continuous = streams[STREAM_CONTINUOUS].spells[KIND_OFF_CPU],
          burst = streams[STREAM_BURST].spells[KIND_OFF_CPU];
    if (burst && !is_marked(task, streams[STREAM_BURST].mark))
        burst = 0;
    if (!continuous && !burst)
        return;
    /* To ask whether a task is watched takes calls, and only its cgroup can change the answer. */
    struct wait *wait = task_entry(&off_cpu_waits, task, false);
    __u64 cgroup = watched_cgroup_id ? unified_cgroup_id_of(task) : 1;
    if (!wait || wait->watched_in != cgroup) {
        if (!current_is_watched())
            return;
        if (!(wait = task_entry(&off_cpu_waits, task, true))) {
            count_lost_wait(continuous, burst);
            return;
        }
        wait->watched_in = cgroup;
    }

    end_unseen_wait(wait, task, now);
    follow_wait(wait, STREAM_CONTINUOUS, continuous, now);
    follow_wait(wait, STREAM_BURST, burst, now);
    wait->cause = cause;
    wait->has_key = false;
    wait->weight = takes_shortcuts ? choose_weight(wait, task, now) : 1;
    struct scratch *s = wait->weight ? scratch_begin(SCRATCH_SAMPLE) : 0;
    if (s) {
        take_waiter_stacks(context, s, wait, task);
        /* That has taken longer than many a wait, and the others that this one stands for have not
         * paid it. */
        now = bpf_ktime_get_ns();
        wait->counted_ns[STREAM_CONTINUOUS] = wait->counted_ns[STREAM_BURST] = now;
    }
    wait->ran_ns = READ(task, se.sum_exec_runtime);
    wait->began_ns = now;
}

INLINE void end_last_wait(struct task_struct *task, __u64 now)
{
    struct wait *wait = task_entry(&off_cpu_waits, task, false);
    if (wait)
        end_unseen_wait(wait, task, now);
}

/* The next task's memory cannot be read yet. Returns whether resume_wait() will see to it. */
INLINE bool defer_to_resume(const struct wait *wait, __u64 now)
{
    if (!sees_resumes || !wait->began_ns || now - wait->began_ns < LONG_WAIT_NS ||
        !lacks_user_stack(wait))
        return false;
    struct cpu_switches *cpu = cpu_switches();
    return cpu && scratch_claim() && (cpu->resuming_without_stacks = true);
}

INLINE void end_wait(struct task_struct *task, __u64 now)
{
    struct wait *wait = task_entry(&off_cpu_waits, task, false);
    if (wait && !defer_to_resume(wait, now))
        count_wait(wait, task, SCRATCH_SAMPLE, now, true);
}

INLINE void resume_wait(void *context)
{
    struct cpu_switches *cpu = cpu_switches();
    struct scratch *s = cpu && cpu->resuming_without_stacks ? scratch_begin(SCRATCH_TASK) : 0;
    if (!s)
        return;
    cpu->resuming_without_stacks = false;
    struct task_struct *task = current_task();
    struct wait *wait = task_entry(&off_cpu_waits, task, false);
    if (wait) {
        take_waiter_stacks(context, s, wait, task);
        count_wait(wait, task, SCRATCH_TASK, bpf_ktime_get_ns(), true);
    }
    s->is_claimed = false;
}

SEC("tp_btf/sched_switch")
int off_cpu_switch(__u64 *arguments)
{
    struct task_struct *next = (void *)arguments[2];
    __u64 now = bpf_ktime_get_ns();
    if (next->pid)
        end_wait(next, now);

    bool preempted = (__u8)arguments[0];
    struct task_struct *previous = (void *)arguments[1];
    __u32 state = state_at_switch(arguments);
    if (state & TASK_DEAD)
        end_last_wait(previous, now);
    else if (previous->pid)
        begin_wait(arguments, previous, preempted || !state ? WAIT_FOR_CPU : WAIT_BLOCKED, now);
    return 0;
}

SEC("?tp_btf/sched_exit_tp")
int off_cpu_resume(__u64 *arguments)
{
    resume_wait(arguments);
    return 0;
}

/* Adds the waits that are still open to the closing epoch. It writes one byte for each, so that the
 * daemon's read() sets the pace and can drain the count map in between. */
SEC("iter/task")
int off_cpu_count_open(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    struct wait *wait = task ? task_entry(&off_cpu_waits, task, false) : 0;
    if (!wait || !wait->began_ns)
        return 0;
    count_wait(wait, task, SCRATCH_DAEMON, bpf_ktime_get_ns(), false);
    char byte = 0;
    bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}

SEC("?tp_btf/sched_process_free")
int off_cpu_free(__u64 *arguments)
{
    forget_task(&off_cpu_waits, (void *)arguments[0]);
    return 0;
}
