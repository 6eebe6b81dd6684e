/* Messages to the daemon. Most wake nobody: it reads them when it drains, or when the ring fills.
 */
#pragma once

#include "bpf/core/user_memory.h"

/* How many sixteenths of the ring may be in use for a message still to go. The bulky ones give way
 * first, so that a sample can at least be counted for its service. */
enum room {
    ROOM_FOR_STACK_COPIES = 12,
    ROOM_FOR_CODE = 14,
    ROOM_FOR_STACKS = 15,
    ROOM_FOR_NAMES = 16,
};

INLINE bool put_in_ring(struct message *message, __u64 size, enum room room, bool urgent)
{
    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    if (used > ring_bytes / 16 * room || has_missed())
        return false;
    bool wake = urgent || used + size > ring_bytes / 4;
    return !bpf_ringbuf_output(&ring, message, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

INLINE bool send(struct scratch *s, struct message *message, enum message_type type, __u64 size,
                 enum room room, bool urgent)
{
    message->type = type;
    message->sender = bpf_get_smp_processor_id() * SCRATCH_COUNT + s->which;
    message->epoch = s->generation >> 1;
    return put_in_ring(message, size, room, urgent);
}

/* The ids sent in this epoch are a table of tokens, two places for each. One that is pushed out is
 * merely sent again, and a new epoch needs no clearing. */
INLINE __u64 sent_token(const struct scratch *s, __u64 id)
{
    return hash_add(hash_add(hash_seed, s->generation >> 1), id);
}

INLINE __u64 *sent_place(__u64 token, __u32 way)
{
    __u32 index = (token >> 32 ^ way) & sent_mask;
    return bpf_map_lookup_elem(&sent, &index);
}

INLINE bool was_sent(const struct scratch *s, __u64 id)
{
    __u64 token = sent_token(s, id);
    __u64 *first = sent_place(token, 0), *second = sent_place(token, 1);
    return first && second && (*first == token || *second == token);
}

INLINE void mark_sent(const struct scratch *s, __u64 id)
{
    __u64 token = sent_token(s, id);
    __u64 *first = sent_place(token, 0), *second = sent_place(token, 1);
    if (first && second) {
        *second = *first;
        *first = token;
    }
}

INLINE __u64 stack_id(__u64 hash)
{
    return hash < STACK_FIRST ? STACK_FIRST : hash;
}

/* Returns the id of the stack whose frames hash to s->hash, having sent them if they are new. */
INLINE __u64 send_stack(struct scratch *s, struct stack_message *stack, __u64 max_frames)
{
    __u64 id = stack_id(hash_add(s->hash, stack->ending));
    if (was_sent(s, id))
        return id;

    __u64 depth = stack->depth;
    OPAQUE(depth);
    stack->head.id = id;
    if (depth > max_frames ||
        !send(s, &stack->head, MESSAGE_STACK, sizeof(*stack) + depth * 8, ROOM_FOR_STACKS, false))
        return STACK_OVERFLOW;
    mark_sent(s, id);
    return id;
}
