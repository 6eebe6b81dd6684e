/* Words that several CPUs change. The old dialect has only an addition without a result. */
#pragma once

#include <stdbool.h>

#include "bpf/kernel/dialect.h"

/* Spelled out, since newer compilers choose the form with a result even where it is not used. */
INLINE void atomic_add(__u64 *word, __u64 more)
{
    __asm__ volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(word), "r"(more) : "memory");
}

#ifndef OLD_DIALECT

/* A number that no other caller gets, or 0. */
INLINE __u64 next_number(__u64 *counter)
{
    return __sync_fetch_and_add(counter, 1) + 1;
}

/* Returns what the word held. `name` is the same for all callers with this word. One that meets
 * another may change nothing, and then gets its own value back. */
INLINE __u64 exchange(__u64 *word, __u64 value, __u64 name)
{
    (void)name;
    return __sync_lock_test_and_set(word, value);
}

#else

/* The names of the words that are being exchanged. Only one CPU can add a key. */
MAP(exchanges, HASH, __u64, __u8, 1024, 0);

/* If the counter has moved by one, nobody else moved it. */
INLINE __u64 next_number(__u64 *counter)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        __u64 number = *(volatile __u64 *)counter + 1;
        atomic_add(counter, 1);
        if (*(volatile __u64 *)counter == number)
            return number;
    }
    return 0;
}

INLINE __u64 exchange(__u64 *word, __u64 value, __u64 name)
{
    if (bpf_map_update_elem(&exchanges, &name, &name, BPF_NOEXIST))
        return value;
    __u64 before = *word;
    *word = value;
    bpf_map_delete_elem(&exchanges, &name);
    return before;
}

#endif
