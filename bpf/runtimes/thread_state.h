/* Finds a runtime's thread-local pointer to a thread's state. A stripped file does not tell where
 * that is, and each libc and processor has its own way to say. But the variables of the libraries
 * that a program starts with, and glibc's first keys, lie near the thread pointer, at the same
 * place in every thread. So the words there are tried, the nearest first.
 *
 *     THREAD_STATE(name, is_state)   defines name(s, c, slot)
 *
 * `is_state(c, word)` must be sure. `slot` is what the function has returned before, or 0. It sets
 * c->state and returns its slot; or 0. A copy on the thread's stack is further than the variable.
 */
#pragma once

#include "bpf/runtimes/chain.h"

#define THREAD_SLOTS 2048
#define SLOTS_IN_A_RUN 64
#define LOWEST_POINTER 0x10000
#define HIGHEST_POINTER (1ULL << 48)

/* Slots count from 1, in runs that are by turns below and above the thread pointer. */
INLINE __u64 slot_address(__u32 slot)
{
    __u32 run = (slot - 1) / SLOTS_IN_A_RUN;
    __s64 words = run / 2 * SLOTS_IN_A_RUN + (slot - 1) % SLOTS_IN_A_RUN;
    return walked_thread_pointer() + 8 * (run % 2 ? words : ~words);
}

INLINE bool may_be_pointer(__u64 word)
{
    return word % 8 == 0 && word >= LOWEST_POINTER && word < HIGHEST_POINTER;
}

#define THREAD_STATE(name, is_state)                                                               \
    INLINE bool name##_is_in(struct scratch *s, struct chain *c, __u32 slot)                       \
    {                                                                                              \
        return unwind_read(s, slot_address(slot), &c->state) && may_be_pointer(c->state) &&        \
               is_state(c, c->state) && (c->found = slot);                                         \
    }                                                                                              \
    LOOP_WITH(name##_search, THREAD_SLOTS, chain(s), name##_is_in(s, with, index + 1))             \
    INLINE __u32 name(struct scratch *s, struct chain *c, __u32 slot)                              \
    {                                                                                              \
        c->state = slot ? read_user_word(slot_address(slot)) : 0;                                  \
        if (slot && (!c->state || is_state(c, c->state)))                                          \
            return c->state ? slot : 0;                                                            \
        c->found = 0;                                                                              \
        name##_search(s, c, slot ? MIN(slot, THREAD_SLOTS) : THREAD_SLOTS);                        \
        return c->found;                                                                           \
    }
