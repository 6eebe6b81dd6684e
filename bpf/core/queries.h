/* Programs that are attached to nothing: the daemon runs them, with its question in `query`. */
#pragma once

#include "bpf/core/files.h"
#include "bpf/kernel/symbols.h"

#define ITERATE_NO_FURTHER 1

SEC("raw_tp")
int learn_host(void)
{
    struct task_struct *task = current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    kernel.pid_level = BPF_CORE_READ(pid, level);
    struct upid *number = pid_at_level(pid, kernel.pid_level);
    struct pid_namespace *pids = BPF_CORE_READ(number, ns);
    struct cgroup *top =
        cgroup_in(BPF_CORE_READ(pids, child_reaper, nsproxy, cgroup_ns, root_cset));
    kernel.pid_namespace = (__u64)pids;
    kernel.top_cgroup = (__u64)top;
    kernel.top_cgroup_level = BPF_CORE_READ(top, level);
    kernel.pagefault_flag_at = bpf_core_field_offset(task->pagefault_disabled);
    return HAS(TASK_REGISTERS) || learn_registers_offset(task, query.address);
}

/* The kernel answers only a caller that may see addresses in /proc/kallsyms. */
SEC("?syscall")
int look_up_symbol(void)
{
    __u64 address = 0;
    bpf_kallsyms_lookup_name(query.symbol, sizeof(query.symbol), 0, &address);
    query.address = address;
    return true;
}

SEC("raw_tp")
int read_kernel(void)
{
    return !bpf_probe_read_kernel(query.kernel_bytes, KERNEL_READ_BYTES, (void *)query.address);
}

SEC("raw_tp")
int describe_own_mapping(void)
{
    struct scratch *s = scratch_begin(SCRATCH_DAEMON);
    if (!s)
        return false;
    struct task_struct *task = current_task();
    s->task = (__u64)task;
    s->region.mm = (__u64)READ(task, mm);
    s->region.file = 0;
    find_region(s, query.address);
    if (!s->region.file || !read_file_key(&s->region))
        return false;
    read_file_identity(&s->region, &query.identity);
    if (query.introduce)
        identify_file(s);
    query.mapping = s->region.found;
    return true;
}

/* It is an iterator only for the sake of bpf_seq_printf. */
SEC("iter/task")
int name_kernel_code(struct bpf_iter__task *step)
{
    if (!query.to_name[0].address)
        return ITERATE_NO_FURTHER;
    for (int i = 0; i < KERNEL_NAME_BATCH && query.to_name[i].address; i++)
        print_kernel_name(step->meta->seq, &query.to_name[i]);
    query.to_name[0].address = 0;
    return 0;
}

/* Writes a byte if it has found the process. */
SEC("iter/task")
int mark_process(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (!query.pid)
        return ITERATE_NO_FURTHER;
    if (!task || task->pid != task->tgid || visible_id(task) != query.pid)
        return 0;
    struct task_note *note = task_entry(&notes, task, true);
    char is_marked = note != 0;
    if (note) {
        note->mark = query.note.mark;
        note->mark_at_exec = query.note.mark_at_exec;
        note->named_for = query.note.mark ?: query.note.mark_at_exec;
    }
    query.pid = 0;
    bpf_seq_write(step->meta->seq, &is_marked, 1);
    return 0;
}

/* Hands the burst's mark one generation down, to processes that exist already. on_fork does so for
 * those that come later, so once a round marks nobody, no descendant is without it. */
SEC("iter/task")
int mark_children(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    __u32 mark = streams[STREAM_BURST].mark;
    if (!task || task->pid != task->tgid || visible_id(task) == query.round.spared_pid ||
        has_mark(task, mark) || !is_marked(parent_of(task), mark))
        return 0;
    struct task_note *note = task_entry(&notes, task, true);
    if (note) {
        note->mark = mark;
        query.round.marked++;
    } else {
        query.round.without_room++;
    }
    return 0;
}
