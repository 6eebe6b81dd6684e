/* Time on the CPU: each tick of a stream's timers is one sample, which weighs one period. */
#pragma once

#include "bpf/core/counts.h"
#include "bpf/stacks/sample.h"

/* The program sees registers in its context, and behind that view is the kernel's own structure.
 * The period in the view cannot carry the stream: some kernels report a multiple of it. */
INLINE __u64 stream_of(const struct saved_registers *tick)
{
    if (!streams[STREAM_BURST].period_ns)
        return STREAM_CONTINUOUS;
    return BPF_CORE_READ((struct bpf_perf_event_data_kern *)tick, event, attr.config1) %
           STREAM_COUNT;
}

/* An idle CPU works when it serves an interrupt, which it does on a stack of its own. */
INLINE bool is_idle(struct task_struct *task, const struct saved_registers *tick)
{
    if (READ(task, pid))
        return false;
    __u64 bottom = (__u64)BPF_CORE_READ(task, stack);
    __u64 top = (__u64)task_registers(task) + bpf_core_type_size(struct pt_regs);
    return tick->sp >= bottom && tick->sp < top;
}

SEC("perf_event")
int cpu_tick(struct saved_registers *tick)
{
    struct task_struct *task = current_task();
    if (is_idle(task, tick) || !current_is_watched())
        return 0;
    __u64 stream = stream_of(tick);
    if (!is_marked(task, streams[stream].mark))
        return 0;
    struct scratch *s = scratch_begin(SCRATCH_SAMPLE);
    struct cpu_totals *cpu = s ? cpu_totals(s->generation) : 0;
    if (!cpu)
        return 0;

    identify(s, task);
    int verdict = find_verdict(s);
    if (verdict & VERDICT_EXCLUDED)
        return 0;

    cpu->taken[stream]++;
    s->key.stream = stream;
    if (stream == STREAM_BURST)
        identify_thread(&s->key, task);
    if (verdict & VERDICT_PENDING)
        s->key.user_stack = STACK_SKIPPED;
    else
        take_stacks(tick, s, !arch_in_user_mode(tick));
    count_sample(s, 1, streams[stream].period_ns, 0);
    return 0;
}
