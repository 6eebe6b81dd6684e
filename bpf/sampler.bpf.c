// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The sampler's entry points. The headers beside this file hold its parts. */

#include "bpf/core/counts.h"
#include "bpf/kinds/off_cpu.h"
#include "bpf/kinds/off_cpu_sleepers.h"
#include "bpf/kinds/stacks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* An idle CPU works when it serves an interrupt, which it does on a stack of its own. */
INLINE bool is_idle(struct task_struct *task, const struct saved_registers *tick)
{
    if (task->pid)
        return false;
    __u64 bottom = (__u64)BPF_CORE_READ(task, stack);
    return tick->sp >= bottom && tick->sp <= (__u64)bpf_task_pt_regs(task);
}

SEC("perf_event")
int on_tick(struct saved_registers *tick)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 stream = bpf_get_attach_cookie(tick) % STREAM_COUNT;
    if (is_idle(task, tick) || !current_is_watched() || !is_marked(task, streams[stream].mark))
        return 0;
    struct scratch *s = scratch_begin(SCRATCH_SAMPLE);
    struct cpu_totals *cpu = s ? cpu_totals(s) : 0;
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

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    bool preempted = (__u8)arguments[0];
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    __u32 state = arguments[3];
    __u64 now = bpf_ktime_get_ns();

    if (state & TASK_DEAD)
        end_last_wait(previous, now);
    else if (previous->pid)
        begin_wait(arguments, previous, preempted || !state ? SAMPLE_PREEMPTED : SAMPLE_BLOCKED,
                   now);
    if (next->pid)
        end_wait(next, now);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(__u64 *arguments)
{
    resume_wait(arguments);
    return 0;
}

SEC("iter/task")
int adopt_sleepers(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (task)
        adopt_sleeper(task);
    return 0;
}

/* Writes a byte for each copy of a stack, so that the reader sets the pace. */
SEC("iter.s/task")
int copy_sleepers(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    char byte = 0;
    if (task && copy_sleeper(task))
        bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}

/* And this one a byte for each wait. */
SEC("iter/task")
int count_open_waits(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    struct wait *wait = task ? bpf_task_storage_get(&waits, task, 0, 0) : 0;
    if (!wait || !wait->began_ns)
        return 0;
    count_wait(wait, task, SCRATCH_DAEMON, bpf_ktime_get_ns(), false);
    char byte = 0;
    bpf_seq_write(step->meta->seq, &byte, 1);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    __u32 mark = streams[STREAM_BURST].mark;
    if (!mark || !is_marked(parent, mark))
        return 0;
    struct task_note *note = bpf_task_storage_get(&notes, child, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (note)
        note->mark = mark;
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
    struct task_note *note = bpf_task_storage_get(&notes, bpf_get_current_task_btf(), 0, 0);
    if (note && note->mark_at_exec)
        note->mark = note->mark_at_exec;
    return 0;
}

INLINE void note_exit(struct task_struct *task, struct file *executable)
{
    if (!executable || task->flags & PF_KTHREAD || !current_is_watched())
        return;
    struct scratch *s = scratch_claim();
    if (s) {
        remember_executable(s, task, executable);
        s->is_claimed = false;
    }
}

/* The last moments at which an exiting task's executable is known. Since Linux 6.16 the first comes
 * before the address space is let go. The second comes when that has been taken apart. */
SEC("tp_btf/sched_process_exit")
int on_task_exit(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    note_exit(task, task->mm->exe_file);
    return 0;
}

SEC("tp_btf/exit_mmap")
int on_address_space_end(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->mm)
        note_exit(task, ((struct mm_struct *)arguments[0])->exe_file);
    return 0;
}

SEC("tp_btf/module_load")
int on_module_load(void)
{
    modules_loaded++;
    return 0;
}

/* The rest are attached to nothing: the daemon runs them, one at a time. */

SEC("syscall")
int learn_host(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    pid_level = BPF_CORE_READ(pid, level);
    struct upid *number = pid_at_level(pid, pid_level);
    pid_namespace = (__u64)BPF_CORE_READ(number, ns);

    /* The kernel answers only a caller that may see addresses in /proc/kallsyms. */
    char start[] = "_stext", end[] = "_etext";
    __u64 address = 0;
    bpf_kallsyms_lookup_name(start, sizeof(start), 0, &address);
    kernel_text_start = address;
    bpf_kallsyms_lookup_name(end, sizeof(end), 0, &address);
    kernel_text_end = address;
    return true;
}

SEC("raw_tp")
int describe_own_mapping(void)
{
    struct scratch *s = scratch_begin(SCRATCH_DAEMON);
    if (!s)
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    s->task = (__u64)task;
    s->mm = (__u64)task->mm;
    s->found_file = 0;
    find_region(s, query.address);
    if (!s->found_file || !read_file_key(s))
        return false;
    read_file_identity(s, &query.identity);
    if (query.introduce)
        identify_region(s);
    query.mapping = s->found;
    return true;
}

SEC("raw_tp")
int watch_code(void)
{
    return place_code_watch();
}

SEC("raw_tp")
int name_kernel_addresses(void)
{
    for (int i = 0; i < KERNEL_NAME_BATCH && query.kernel_addresses[i]; i++)
        name_kernel_address(query.kernel_names[i], query.kernel_addresses[i]);
    return 0;
}
