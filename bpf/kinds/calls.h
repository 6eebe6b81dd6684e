/* Pairs each entry of a timed function with its return. See docs/internals/probes.md.
 *
 * Both have the same stack pointer and return address, so a call is an open event under its place
 * on the stack. One that finds its place taken shows that the earlier call has left unseen, unless
 * that has just jumped to it. Then the two are links of a chain, and return together. A
 * function that may vanish, in code without probes, is also seen to end where its caller resumes.
 *
 * A thread's or a goroutine's nest adds up the time in its calls, and in its probes. What the
 * first has gained during a call is not the call's own, and the second is no part of its length. */
#pragma once

#include "bpf/kinds/open_events.h"
#include "bpf/kinds/probes_shared.h"
#include "bpf/native/step.h"
#include "bpf/runtimes/process_note.h"

#define MAX_LINKS 8

/* What becomes of a hit, unless it opens the link of that number. */
enum {
    CALL_NEEDS_NOTHING = MAX_LINKS,
    CALL_LACKS_RETURN,
    CALL_LACKS_ENTRY,
};

struct vanished_call vanished_calls[VANISHED_CALLS] = {0};

/* A goroutine's calls keep their distance from the top of its stack. */
INLINE struct open_key locate_call(__u32 site)
{
    struct open_key at = {image_of(current_task()), USER_REGISTER(sp)};
    if (site & SITE_IS_GO) {
        __u64 goroutine = USER_REGISTER(ARCH_GOROUTINE);
        at.owner = hash_add(at.owner, goroutine);
        at.place = user_word(goroutine + GO_G_STACK_TOP) - at.place;
    }
    return at;
}

INLINE struct open_key link_key(struct open_key first, __u32 link)
{
    return (struct open_key){first.owner + link, first.place};
}

INLINE struct open_key nest_key(__u64 nest)
{
    return (struct open_key){nest, ~0ULL};
}

INLINE __u64 nest_of(__u32 site, struct open_key at)
{
    return site & SITE_IS_GO ? at.owner : hash_add(at.owner, task_address(current_task()));
}

/* Coroutines take turns on one thread, so their calls need not nest. */
INLINE __u64 less_by(__u64 length, __s64 part)
{
    return length - MIN((__u64)MAX(part, 0), length);
}

/* Makes `length` the call's true one, and returns how much of that is its own. */
INLINE __u64 leave_nest(const struct open_event *call, __u64 *length)
{
    struct open_event *nest = find_event(STREAM_BURST, nest_key(call->nest));
    if (!nest)
        return *length;
    *length = 1 + less_by(*length - 1, nest->probes_ns - call->probes_ns);
    __u64 own = less_by(*length, nest->nested_ns - call->nested_ns);
    nest->nested_ns = call->nested_ns + *length;
    if (call->owns_nest)
        delete_event(STREAM_BURST, nest_key(call->nest));
    return own;
}

NOINLINE int charge_nest(__u32 site, __u64 cost_ns)
{
    struct open_event *nest = find_event(STREAM_BURST, nest_key(nest_of(site, locate_call(site))));
    if (nest)
        nest->probes_ns += cost_ns;
    return 0;
}

/* `now` is 0 for a call whose return was not seen. */
NOINLINE int close_link(__u64 owner, __u64 place, __u64 now)
{
    struct open_event call;
    if (!take_event(STREAM_BURST, (struct open_key){owner, place}, &call))
        return 0;
    __u64 length = now > call.began_ns ? now - call.began_ns : now != 0;
    __u64 own = now ? leave_nest(&call, &length) : 0;
    if (now)
        call.key.detail = length_range(length);
    count_event(&call.key, KIND_CALLS, (struct count){1, length, length});
    call.key.detail = 0;
    if (now)
        count_event(&call.key, KIND_SELF_TIME, (struct count){1, own, 0});
    return 0;
}

INLINE void close_chain(struct open_key first, __u32 links, __u64 now)
{
    for (__u32 link = MAX_LINKS; link-- > 0;)
        if (link < links)
            close_link(first.owner + link, first.place, now);
}

NOINLINE int enter_function(__u32 site)
{
    struct open_key at = locate_call(site);
    struct open_event *first = find_event(STREAM_BURST, at);
    if (!first)
        return 0;
    if (first->jumps_to != SITE_FUNCTION(site) || first->return_address != user_return_address()) {
        if (first->may_vanish)
            vanished_calls[BELOW(VANISHED_CALLS,
                                 (hash_add(0, first->return_address) >> 32) % VANISHED_CALLS)] =
                (struct vanished_call){first->key.pid, first->return_address};
        close_chain(at, first->links, 0);
        return 0;
    }
    first->jumps_to = 0;
    first->may_vanish |= (site & SITE_MAY_VANISH) != 0;
    /* A loop starts at its first instruction, or Go has grown the stack for it. */
    if (first->last_function == SITE_FUNCTION(site))
        return CALL_NEEDS_NOTHING;
    first->last_function = SITE_FUNCTION(site);
    return first->links < MAX_LINKS ? first->links++ : CALL_LACKS_RETURN;
}

NOINLINE int leave_function(__u32 site, __u64 now)
{
    struct open_key at = locate_call(site);
    const struct open_event *first = find_event(STREAM_BURST, at);
    bool is_paired = first && first->return_address == user_return_address();
    if (first)
        close_chain(at, first->links, is_paired ? now : 0);
    return is_paired || !SITE_FUNCTION(site) ? CALL_NEEDS_NOTHING : CALL_LACKS_ENTRY;
}

/* Other ways may lead here too, but they seldom leave the return address as a return does. */
NOINLINE int resume_caller(__u64 pc, __u64 now)
{
    struct open_key at = locate_call(0);
    at.place -= ARCH_CALL_PUSHES ? sizeof(pc) : 0;
    const struct open_event *first = find_event(STREAM_BURST, at);
    if (first && first->may_vanish && first->return_address == pc &&
        (ARCH_CALL_PUSHES ? user_word(at.place) : user_return_address()) == pc)
        close_chain(at, first->links, now);
    return 0;
}

NOINLINE int note_jump(__u32 site)
{
    struct open_event *first = find_event(STREAM_BURST, locate_call(site));
    if (first)
        first->jumps_to = SITE_TARGET(site);
    return 0;
}

INLINE void enter_nest(struct open_event *call)
{
    const struct open_event *nest = find_event(STREAM_BURST, nest_key(call->nest));
    if (nest) {
        call->nested_ns = nest->nested_ns;
        call->probes_ns = nest->probes_ns;
    } else {
        call->owns_nest = put_event(STREAM_BURST, nest_key(call->nest), call);
    }
}

/* After the walk. A call that finds no room is counted as it returns. */
GLOBAL(open_link, __u32, site, __u32, link, __u64, now)
{
    struct open_key at = locate_call(site);
    struct open_event call = {
        .began_ns = now,
        .image = image_of(current_task()),
        .return_address = user_return_address(),
        .nest = nest_of(site, at),
        .may_vanish = (site & SITE_MAY_VANISH) != 0,
        .links = 1,
        .last_function = SITE_FUNCTION(site),
    };
    enter_nest(&call);
    call.key = s->key;
    call.key.kind = KIND_CALLS;
    call.key.detail = CALL_WITHOUT_RETURN;
    claim_event(&call);
    if (put_event(STREAM_BURST, link_key(at, link), &call))
        return true;
    if (call.owns_nest)
        delete_event(STREAM_BURST, nest_key(call.nest));
    return false;
}

GLOBAL(count_unpaired, __u32, detail)
{
    identify_thread(&s->key, current_task());
    s->key.kind = KIND_CALLS;
    s->key.detail = detail;
    return count_sample(s, 1, 0, 0);
}
