/* Pages that become resident as anonymous memory. See docs/internals/memory.md.
 *
 * A page's stack is taken as the kernel allocates it. What it is for shows only later, so it is
 * counted when it is freed, or when the daemon finds it in use. */
#pragma once

#include "bpf/kernel/pages.h"
#include "bpf/kinds/open_events.h"
#include "bpf/stacks/sample.h"

INLINE struct open_key page_key(__u64 page)
{
    return (struct open_key){.place = page};
}

INLINE __u64 draw_page(enum stream stream, __u64 bytes)
{
    return open_tables[stream].is_on && streams[stream].spells[KIND_FAULTED] &&
                   is_marked(current_task(), streams[stream].mark)
               ? draw_bytes(stream, bytes)
               : 0;
}

/* They free a page once its contents are in another, which cannot be followed. */
INLINE bool is_being_moved(void)
{
    return is_kernel_thread(current_task(), "khugepag") ||
           is_kernel_thread(current_task(), "kcompact");
}

INLINE bool is_exit_of(const struct open_event *event)
{
    struct task_struct *task = current_task();
    return is_kernel_thread(task, "oom_reap") ||
           (READ(task, flags) & PF_EXITING && visible_id(leader_of(task)) == event->key.pid);
}

/* A page that is freed after the burst's end was resident at that end. */
NOINLINE int close_page(__u32 stream, __u64 page, int is_freed)
{
    struct open_event event;
    if (!take_sample(stream, page_key(page), &event) ||
        (is_freed && page_use(page) != PAGE_IS_ANONYMOUS))
        return 0;
    count_event(&event.key, KIND_FAULTED, (struct count){1, event.bytes, 0});
    if (stream != STREAM_BURST)
        return 0;
    bool is_moved = is_being_moved();
    atomic_add(&open_tables[STREAM_BURST].moved_bytes, is_moved ? event.bytes : 0);
    if (is_moved || !open_tables[STREAM_BURST].is_on || (event.outlasts_exit && is_exit_of(&event)))
        count_event(&event.key, KIND_RESIDENT, (struct count){1, event.bytes, 0});
    return 0;
}

GLOBAL(open_page, __u32, stream, __u64, page, __u64, bytes)
{
    struct open_event event = {s->key, bpf_ktime_get_ns(), .bytes = bytes};
    event.key.stream = stream;
    event.key.kind = KIND_FAULTED;
    if (stream == STREAM_BURST)
        claim_event(&event);
    if (put_sample(stream, page_key(page), &event))
        return 0;
    count_event(&event.key, KIND_FAULTED, (struct count){1, bytes, 0});
    if (stream == STREAM_BURST)
        count_unfollowed(&event.key, KIND_RESIDENT, (struct count){1, bytes, 0});
    return 0;
}

/* The hook that frees cannot run inside itself, so it misses a page now and then. */
INLINE void follow_page(struct scratch *s, enum stream stream, __u64 page, __u64 bytes)
{
    if (!bytes)
        return;
    close_page(stream, page, false);
    open_page(s, stream, page, bytes);
}

NOINLINE int count_lost_page(__u64 continuous, __u64 burst)
{
    count_unplaced(STREAM_CONTINUOUS, KIND_FAULTED, continuous > 0, continuous);
    count_unplaced(STREAM_BURST, KIND_FAULTED, burst > 0, burst);
    count_unplaced(STREAM_BURST, KIND_RESIDENT, burst > 0, burst);
    return 0;
}

SEC("tp_btf/mm_page_alloc")
int memory_alloc(__u64 *arguments)
{
    /* An attempt that has failed comes here too. */
    if (!may_become_anonymous(arguments[2]) || !page_address((void *)arguments[0]) ||
        !current_is_watched())
        return 0;
    __u64 bytes = 1ULL << (page_shift + (__u8)arguments[1]) % 64;
    __u64 continuous = draw_page(STREAM_CONTINUOUS, bytes), burst = draw_page(STREAM_BURST, bytes);
    struct task_struct *task = current_task();
    if (!(continuous | burst) || READ(task, flags) & PF_KTHREAD)
        return 0;
    struct scratch *s = scratch_claim();
    if (!s)
        return count_lost_page(continuous, burst);

    identify(s, task);
    int verdict = find_verdict(s);
    if (!(verdict & VERDICT_EXCLUDED)) {
        if (verdict & VERDICT_PENDING)
            s->key.user_stack = STACK_SKIPPED;
        else
            take_user_stack(s);
        __u64 page = page_address((void *)arguments[0]);
        follow_page(s, STREAM_CONTINUOUS, page, continuous);
        follow_page(s, STREAM_BURST, page, burst);
    }
    s->is_claimed = false;
    return 0;
}

SEC("tp_btf/mm_page_free")
int memory_free(__u64 *arguments)
{
    __u64 page = page_address((void *)arguments[0]);
#pragma unroll
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (open_tables[stream].samples_at[PLACE_CLASS(page)] &&
            streams[stream].spells[KIND_FAULTED] && find_event(stream, page_key(page)))
            close_page(stream, page, true);
    return 0;
}

/* The daemon runs it. Returns an enum page_use. */
SEC("raw_tp")
int memory_judge(__u64 *arguments)
{
    return page_use(arguments[0]);
}
