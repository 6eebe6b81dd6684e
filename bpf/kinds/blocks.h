/* Blocks from an allocator, as its probes see them. See docs/internals/probes.md.
 *
 * An allocation is sampled as it is called, and counted as it returns. Its block is then an open
 * event until it is freed. Only the outermost of an allocator's calls counts. */
#pragma once

#include "bpf/kinds/open_events.h"
#include "bpf/kinds/probe_costs.h"
#include "bpf/runtimes/process_note.h"

#define MAX_NESTING_BYTES 4096
#define LOWEST_ADDRESS 65536

/* No block is at a task's address. */
INLINE struct open_key allocation_key(void)
{
    struct task_struct *task = current_task();
    return (struct open_key){~image_of(task), task_address(task)};
}

INLINE struct open_key block_key(__u64 block)
{
    return (struct open_key){image_of(current_task()), block};
}

NOINLINE int free_block(__u64 block)
{
    if (block && delete_event(STREAM_BURST, block_key(block)))
        note_samples(STREAM_BURST, block, -1);
    return 0;
}

INLINE __u64 requested_bytes(enum signature signature)
{
    __u64 first = USER_REGISTER(ARCH_ARGUMENT_0), second = USER_REGISTER(ARCH_ARGUMENT_1),
          third = USER_REGISTER(ARCH_ARGUMENT_2);
    switch (signature) {
    case TAKES_SIZE:
        return first;
    case TAKES_COUNT_SIZE:
        return first * second;
    case TAKES_PLACE_ALIGNMENT_SIZE:
        return third;
    case TAKES_BLOCK_COUNT_SIZE:
        return second * third;
    default:
        return second;
    }
}

/* An earlier call may also have left unseen, as by an exception. */
INLINE bool is_inside(const struct open_event *call, __u64 sp)
{
    return call && call->sp - sp - 1 < MAX_NESTING_BYTES &&
           (!ARCH_CALL_PUSHES || user_word(call->sp) == call->return_address);
}

/* Returns whether it is sampled. */
NOINLINE int begin_allocation(__u32 signature)
{
    if (signature >= TAKES_BLOCK)
        free_block(USER_REGISTER(ARCH_ARGUMENT_0));
    __u64 sp = USER_REGISTER(sp);
    const struct open_event *earlier =
        signature == TAKES_BLOCK ? 0 : find_event(STREAM_BURST, allocation_key());
    if (signature == TAKES_BLOCK || is_inside(earlier, sp))
        return false;
    /* With the same return, it has jumped here. */
    struct probe_costs *costs =
        earlier && earlier->return_address != user_return_address() ? own_probe_costs() : 0;
    if (costs)
        costs->unseen_returns++;

    __u64 size = requested_bytes(signature);
    struct open_event call = {
        .key = {.user_stack = STACK_OVERFLOW, .stream = STREAM_BURST},
        .began_ns = bpf_ktime_get_ns(),
        .image = image_of(current_task()),
        .return_address = user_return_address(),
        .bytes = size ? draw_bytes(STREAM_BURST, size) : 0,
        .sp = sp,
        .place = USER_REGISTER(ARCH_ARGUMENT_0),
        .signature = signature,
    };
    if (call.bytes)
        call.objects = (call.bytes + bpf_get_prandom_u32() % size) / size;
    if (put_event(STREAM_BURST, allocation_key(), &call))
        return call.bytes != 0;
    count_unplaced(STREAM_BURST, KIND_ALLOCATED, call.objects, call.bytes);
    count_unplaced(STREAM_BURST, KIND_IN_USE, call.objects, call.bytes);
    return false;
}

/* After the walk. */
GLOBAL(name_allocation)
{
    struct open_event *call = find_event(STREAM_BURST, allocation_key());
    if (call) {
        call->key = s->key;
        call->key.kind = KIND_ALLOCATED;
    }
    return 0;
}

/* At a jump, whether it is to memset with zeros, or to memcpy from the old block. */
INLINE bool jumps_to_fill(const struct open_event *call)
{
    __u64 block = USER_REGISTER(ARCH_ARGUMENT_0), from = USER_REGISTER(ARCH_ARGUMENT_1);
    return fills_its_block(call->signature) && block >= LOWEST_ADDRESS && block != call->bytes &&
           (call->signature == TAKES_COUNT_SIZE ? !(__u32)from : from == call->place);
}

NOINLINE int end_allocation(__u32 site)
{
    struct open_event event;
    const struct open_event *call = find_event(STREAM_BURST, allocation_key());
    if (!call || call->sp != USER_REGISTER(sp) || (site & SITE_JUMPS && !jumps_to_fill(call)) ||
        !take_event(STREAM_BURST, allocation_key(), &event) || !event.bytes)
        return 0;
    __u64 block = site & SITE_JUMPS ? USER_REGISTER(ARCH_ARGUMENT_0) : USER_REGISTER(ARCH_RESULT);
    if (event.signature == TAKES_PLACE_ALIGNMENT_SIZE)
        block = (__u32)block ? 0 : user_word(event.place);
    if (!block)
        return 0;

    claim_event(&event);
    event.began_ns = bpf_ktime_get_ns();
    event.key.kind = KIND_IN_USE;
    free_block(block);
    bool is_followed = put_sample(STREAM_BURST, block_key(block), &event);
    count_event(&event.key, KIND_ALLOCATED, (struct count){event.objects, event.bytes, 0});
    if (!is_followed)
        count_unfollowed(&event.key, KIND_IN_USE, (struct count){event.objects, event.bytes, 0});
    return 0;
}
