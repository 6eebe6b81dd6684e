/* Takes the stacks of the current task. A sleeper's are taken in the same steps. */
#pragma once

#include "bpf/core/kernel_stack.h"
#include "bpf/runtimes/absent_pages.h"
#include "bpf/runtimes/search.h"
#include "bpf/stacks/walk.h"

#define PREFETCHED_FRAMES 96

/* In execve the saved registers belong to the old image until the new one has been laid out. */
INLINE bool has_user_stack(struct task_struct *task)
{
    return READ(task, mm) && runs_user_code(task) && READ(task, mm, start_code);
}

/* Returns whether there is a stack to walk. */
INLINE bool begin_user_stack(struct scratch *s, struct task_struct *task)
{
    if (!has_user_stack(task))
        return false;
    s->task = (__u64)task;
    s->region.mm = (__u64)READ(task, mm);
    s->vdso = (__u64)READ(task, mm, context.vdso);
    /* A C library puts a thread's own data at the top of its stack. */
    s->cursor.own_stack.end =
        is_main_thread(task) ? READ(task, mm, start_stack) : arch_thread_pointer(task);
    s->has_generated_code = s->runtimes_met = 0;
    bpf_probe_read_kernel(&s->saved, sizeof(s->saved), task_registers(task));
    return true;
}

/* A stack shares most of its frames with the last one. Loads that nothing waits for miss the caches
 * all at once, where the walk's would do so one after another. */
GLOBAL(prefetch_last_stack)
{
#pragma nounroll
    for (__u64 i = 0; i < PREFETCHED_FRAMES && i < s->user.depth; i++) {
        __u64 frame = s->user_frames[i];
        volatile __u64 *word = 0;
        if (FRAME_TAG(frame) == TAG_FILE)
            word = &known_rule(frame)->proof;
        else if (!(STEP_RUNTIMES >> FRAME_TAG(frame) & 1))
            word = sent_place(sent_token(s, FRAME_CODE(frame)), 0);
        if (word)
            (void)*word;
    }
    return 0;
}

INLINE void walk_with_runtimes(struct scratch *s)
{
    walk_user_stack(s);
    if (may_have_missed_runtime(s) && search_for_runtimes(s))
        walk_user_stack(s);
}

/* A stack that awaits a table has been copied. */
INLINE void send_user_stack(struct scratch *s, struct task_struct *task, bool awaits_table)
{
    if (awaits_table && send_unfinished_stack(s)) {
        s->key.user_stack = s->unfinished.head.id;
    } else {
        /* It ends where it stands, so that the failure is charged to that file. */
        if (awaits_table && s->user.depth < MAX_USER_FRAMES)
            add_frame(s, mapping_frame(&s->code, unwind_address(&s->cursor)));
        s->key.user_stack = send_stack(s, &s->user, MAX_USER_FRAMES);
    }
    note_generated_code(s, task);
}

INLINE void take_user_stack(struct scratch *s)
{
    struct task_struct *task = current_task();
    if (!begin_user_stack(s, task))
        return;
    forget_failed_reads();
    forget_nearby(s);
    prefetch_last_stack(s);
    walk_with_runtimes(s);
    /* The new image is laid out a moment before it gets its registers. */
    if (s->user.ending == ENDING_UNKNOWN_CODE && !s->user.depth &&
        BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        return;

    bool awaits_table = s->user.ending == ENDING_TABLE_NOT_LOADED;
    if (awaits_table)
        copy_unfinished_stack(s);
    add_chain_frames(s);
    send_user_stack(s, task, awaits_table);
    ask_for_absent_pages(s);
}

INLINE void take_stacks(void *context, struct scratch *s, bool in_kernel)
{
    if (in_kernel)
        take_kernel_stack(s, bpf_get_stack(context, s->kernel_frames, MAX_KERNEL_FRAMES * 8, 0));
    take_user_stack(s);
}
