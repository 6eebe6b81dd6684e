/* Which program a task runs: its executable, and the name that it was started by.
 *
 * That name is read once for each image, as execve ends or else at the first sample, and kept in
 * the note of the process's first thread. A child that is forked starts with its parent's. */
#pragma once

#include "bpf/core/paths.h"
#include "bpf/core/recent.h"
#include "bpf/core/user_memory.h"

#define MAX_START_REGIONS 2048

/* Returns whether the reading ends. */
INLINE bool take_start_byte(struct scratch *s)
{
    char byte;
    s->start_is_read = read_user(&byte, 1, s->start.at);
    return !s->start_is_read || start_take(&s->start, byte);
}

LOOP(take_start_bytes, START_MAX_TURNS, take_start_byte(s))

GLOBAL(begin_start_name, __u64, address_space)
{
    struct mm_struct *mm = (void *)address_space;
    start_begin(&s->start, BPF_CORE_READ(mm, arg_start), BPF_CORE_READ(mm, arg_end),
                BPF_CORE_READ(mm, env_end));
    return 0;
}

/* After find_region() has found code. Returns whether that proves the name. */
GLOBAL(meet_start_code)
{
    struct mm_struct *mm = (void *)s->region.mm;
    struct file *file = (void *)s->region.file;
    union start_name *name = &s->start.word.name;
    if (!file || file == BPF_CORE_READ(mm, exe_file))
        return false;
    __builtin_memset(name, 0, sizeof(*name));
    bpf_probe_read_kernel_str(name, sizeof(*name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
    return start_meet_code(&s->start, name);
}

/* Downwards, since the program is the first thing that a loader maps. Returns whether that ends. */
INLINE bool take_start_region(struct scratch *s)
{
    bool is_proven = find_region(s, s->start.at - 1) && meet_start_code(s);
    s->start.at = s->region.found.start;
    return is_proven || !s->start.at;
}

LOOP(take_start_regions, MAX_START_REGIONS, take_start_region(s))

/* Into s->start. Returns whether the memory could be read. */
GLOBAL(read_start_name, __u64, address_space)
{
    begin_start_name(s, address_space);
    take_start_bytes(s, START_MAX_TURNS);
    return s->start_is_read;
}

GLOBAL(prove_start_name, __u64, address_space)
{
    if (!start_needs_proof(&s->start))
        return 0;
    __u64 sampled = s->region.mm;
    s->region.mm = address_space;
    s->start.at = s->start.arguments;
    take_start_regions(s, MAX_START_REGIONS);
    start_judge(&s->start, !s->start.at);
    s->region.mm = sampled;
    return 0;
}

INLINE __u32 image_number(struct task_struct *task)
{
    return READ(task, self_exec_id) + 1;
}

/* execve changes the executable some time before it has laid out the new image. */
INLINE bool is_between_images(struct task_struct *task)
{
    return READ(task, mm) && !READ(task, mm, start_code);
}

/* Brings the process's note up to date, if the task's memory is in reach. */
INLINE void learn_start_name(struct scratch *s, struct task_struct *task, struct start_note *start)
{
    if (start->image == image_number(task) || !READ(task, mm) || is_between_images(task) ||
        !read_start_name(s, plain_address(s, READ(task, mm))))
        return;
    prove_start_name(s, plain_address(s, READ(task, mm)));
    /* A program that runs itself again through /proc/self/exe stays who it was. */
    __u32 file = hash_add(0, plain_address(s, READ(task, mm, exe_file, f_inode)));
    if (!s->start.is_by_handle || start->file != file)
        start->name = s->start.name;
    start->file = file;
    __asm__ volatile("" ::: "memory");
    start->image = image_number(task);
}

INLINE struct start_note *start_note(struct task_struct *task, bool create)
{
    struct task_note *note = task_entry(&notes, leader_of(task), create);
    return note ? &note->start : 0;
}

INLINE void inherit_start_name(struct task_struct *parent, struct task_struct *child)
{
    struct start_note *start = start_note(parent, false);
    struct task_note *note = start && start->image ? task_entry(&notes, child, true) : 0;
    if (note)
        note->start = *start;
}

/* Into s->start.name. The walk of the sleepers learns it beforehand. */
INLINE void recall_start_name(struct scratch *s, struct task_struct *task)
{
    struct start_note *start = start_note(task, true);
    if (start && !walks_sleepers)
        learn_start_name(s, task, start);
    if (start && start->image == image_number(task)) {
        s->start.name = start->name;
    } else {
        __builtin_memset(&s->start.name, 0, sizeof(s->start.name));
        forget_process(s);
    }
}

/* The id goes with the names, so hard links to one file are different executables. */
INLINE __u64 announce_executable(struct scratch *s, struct task_struct *task, struct file *file)
{
    recall_start_name(s, task);
    /* Or the compiler keeps the name on the stack. */
    __asm__ volatile("" ::: "memory");
    __u64 id = hash_add(hash_add(hash_seed, READ(file, f_path.dentry, d_name.hash)),
                        READ(file, f_inode, i_ino));
#pragma unroll
    for (int i = 0; i < START_NAME_BYTES / 8; i++)
        id = hash_add(id, s->start.name.words[i]);
    if (!was_sent(s, id)) {
        note_root(s, task);
        s->path.started_as = s->start.name;
        if (send_executable_path(s, plain_address(s, file), id))
            mark_sent(s, id);
        else
            forget_process(s);
    }
    return id;
}

INLINE __u64 remember_executable(struct scratch *s, struct task_struct *task, struct file *file)
{
    __u64 id = announce_executable(s, task, file);
    struct task_note *note = task_entry(&notes, task, true);
    if (note)
        note->last_executable = id;
    return id;
}

/* Or 0. A note from when the process began may be so old that the daemon has forgotten the id. */
INLINE __u64 noted_executable(struct task_struct *task)
{
    struct task_note *note = task_entry(&notes, task, false);
    return note ? note->last_executable : 0;
}

/* An exiting task spends much of its time after it has let go of its address space. Until it is
 * switched out, the CPU still runs on that address space, which has no users left. */
INLINE __u64 identify_executable(struct scratch *s, struct task_struct *task)
{
    if (READ(task, flags) & PF_KTHREAD)
        return EXECUTABLE_KERNEL;
    if (is_between_images(task)) {
        __u64 before = noted_executable(task);
        forget_process(s);
        if (before && was_sent(s, before))
            return before;
    }
    struct file *file = READ(task, mm, exe_file);
    if (!file)
        file = READ(task, group_leader, mm, exe_file);
    if (file)
        return announce_executable(s, task, file);

    __u64 noted = noted_executable(task);
    if (noted && (HAS(EXIT_MMAP) || was_sent(s, noted)))
        return noted;
    file = READ(task, active_mm, exe_file);
    if (file && !READ(task, active_mm, mm_users.counter))
        return remember_executable(s, task, file);
    return noted ?: EXECUTABLE_UNKNOWN;
}
