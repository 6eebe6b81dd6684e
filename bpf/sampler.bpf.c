// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The sampler: each kind of profile, and the programs that serve them all. The daemon loads a
 * kind's programs and maps when they are first needed, and knows them by how their names start: see
 * sampler_part_of(). A program whose section starts with "?" is only for some kernels. */

#include "bpf/core/queries.h"
#include "bpf/kinds/cpu.h"
#include "bpf/kinds/memory.h"
#include "bpf/kinds/off_cpu.h"
#include "bpf/kinds/off_cpu_sleepers.h"
#include "bpf/kinds/probes.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

INLINE void note_executable(struct task_struct *task, struct file *executable)
{
    if (!executable || READ(task, flags) & PF_KTHREAD || !current_is_watched())
        return;
    struct scratch *s = scratch_claim();
    if (s) {
        remember_executable(s, task, executable);
        s->is_claimed = false;
    }
}

/* Before it can rewrite its arguments. The note also serves in its next execve, and as it ends
 * where no hook comes in time for that. */
INLINE void note_beginning(struct task_struct *task)
{
    if (is_main_thread(task))
        note_executable(task, READ(task, mm, exe_file));
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    inherit_process_note(parent, child);
    if (is_main_thread(child))
        inherit_start_name(parent, child);
    note_beginning(child);
    __u32 mark = streams[STREAM_BURST].mark;
    if (!mark || !is_marked(parent, mark))
        return 0;
    struct task_note *note = task_entry(&notes, child, true);
    if (note)
        note->mark = mark;
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
    note_beginning(current_task());
    struct task_note *note = task_entry(&notes, current_task(), false);
    if (note && note->mark_at_exec)
        note->mark = note->mark_at_exec;
    return 0;
}

/* The last moments at which an exiting task's executable is known. Since Linux 6.16 the first comes
 * before the address space is let go. The second comes when that has been taken apart. */
SEC("tp_btf/sched_process_exit")
int on_task_exit(void)
{
    struct task_struct *task = current_task();
    note_executable(task, READ(task, mm, exe_file));
    return 0;
}

SEC("?tp_btf/exit_mmap")
int on_address_space_end(__u64 *arguments)
{
    struct task_struct *task = current_task();
    if (!READ(task, mm))
        note_executable(task, ((struct mm_struct *)arguments[0])->exe_file);
    return 0;
}

SEC("?tp_btf/sched_process_free")
int on_task_free(__u64 *arguments)
{
    forget_task(&notes, (void *)arguments[0]);
    forget_runtimes_of((void *)arguments[0]);
    return 0;
}

SEC("?tp_btf/module_load")
int on_module_load(void)
{
    modules_loaded++;
    return 0;
}
