/* A read of user memory is a call into the kernel, which costs about the same for a word and for a
 * block. A runtime's frames lie side by side, and so do an object's parts. So a sample keeps the
 * last few blocks that it has read. Nothing is kept for the next, so nothing can be stale. */
#pragma once

#include "bpf/core/user_memory.h"

#define NEARBY_CHUNK_BYTES 32

/* A sleeper's memory is lent in blocks already, and the old dialect's verifiers have no room. */
#ifdef OLD_DIALECT
#define KEEPS_NEARBY false
#else
#define KEEPS_NEARBY (takes_shortcuts && !walks_sleepers)
#endif

INLINE void forget_nearby(struct scratch *s)
{
    if (!KEEPS_NEARBY || !s->nearby.loads)
        return;
    __builtin_memset(s->nearby.addresses, 0, sizeof(s->nearby.addresses));
    s->nearby.loads = 0;
}

/* The copy of those bytes; or NULL if they are in two blocks, or in none that can be read. */
INLINE const __u8 *find_nearby(struct scratch *s, __u64 bytes, __u64 address)
{
    struct nearby *nearby = &s->nearby;
    __u64 block = address & -NEARBY_BLOCK_BYTES;
    if (!KEEPS_NEARBY || address - block + bytes > NEARBY_BLOCK_BYTES)
        return 0;
    __u8 *hint = &nearby->hints[(block / NEARBY_BLOCK_BYTES + (block >> 16)) % NEARBY_HINTS];
    __u64 place = *hint % NEARBY_BLOCKS;
    if (nearby->addresses[place] != block + 1) {
        *hint = place = ++nearby->loads % NEARBY_BLOCKS;
        nearby->addresses[place] = block + 1;
        bool is_read =
            !bpf_probe_read_user(nearby->blocks[place], NEARBY_BLOCK_BYTES, (void *)block);
        /* Read again, which spares the stack. */
        place = nearby->loads % NEARBY_BLOCKS;
        if (!is_read) {
            nearby->addresses[place] = 0;
            return 0;
        }
    }
    /* Else the compiler joins it to the place with an OR, whose bounds Linux 6.1 loses. */
    __u64 offset = address % NEARBY_BLOCK_BYTES;
    OPAQUE(offset);
    return nearby->blocks[place] + offset;
}

/* As read_user(), for a variable. */
#define READ_NEARBY(s, to, address)                                                                \
    ({                                                                                             \
        __u64 wanted = (address);                                                                  \
        const void *copy = find_nearby(s, sizeof(*(to)), wanted);                                  \
        copy ? (*(to) = *(const __typeof__(*(to)) *)copy, true)                                    \
             : read_user(to, sizeof(*(to)), wanted);                                               \
    })

INLINE __u64 nearby_word(struct scratch *s, __u64 address)
{
    __u64 word;
    READ_NEARBY(s, &word, address);
    return word;
}

/* As read_user(), but it may go on to a multiple of NEARBY_CHUNK_BYTES. */
INLINE bool read_nearby(struct scratch *s, void *to, __u64 bytes, __u64 address)
{
    struct chunk {
        __u64 words[NEARBY_CHUNK_BYTES / 8];
    };
    const struct chunk *copy =
        bytes <= MAX_NEARBY_BYTES ? (const void *)find_nearby(s, bytes, address) : 0;
    if (!copy)
        return read_user(to, bytes, address);
    /* So that the verifier keeps no account of `bytes` for each length of the copy. */
    __u64 left = plain_address(s, (void *)bytes);
#pragma nounroll
    for (__u64 i = 0; i < MAX_NEARBY_BYTES / sizeof(*copy) && i * sizeof(*copy) < left; i++)
        ((struct chunk *)to)[i] = copy[i];
    return true;
}
