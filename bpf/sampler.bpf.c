// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The sampler: each kind of profile, and the programs that serve them all. The names of a kind's
 * programs start with its flag, by which the daemon loads them when they are first needed. One
 * whose section starts with "?" is left out where the kernel lacks its tracepoint. */

#include "bpf/kinds/cpu.h"
#include "bpf/kinds/off_cpu.h"
#include "bpf/kinds/off_cpu_sleepers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    inherit_process_note(parent, child);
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
    s->region.mm = (__u64)task->mm;
    s->region.file = 0;
    find_region(&s->region, query.address);
    if (!s->region.file || !read_file_key(&s->region))
        return false;
    read_file_identity(&s->region, &query.identity);
    if (query.introduce)
        identify_region(s);
    query.mapping = s->region.found;
    return true;
}

SEC("raw_tp")
int name_kernel_addresses(void)
{
    for (int i = 0; i < KERNEL_NAME_BATCH && query.kernel_addresses[i]; i++)
        name_kernel_address(query.kernel_names[i], query.kernel_addresses[i]);
    return 0;
}
