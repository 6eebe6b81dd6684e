/* A walk that meets a file before its rows are loaded is finished by the daemon. The process may be
 * gone by then, so it gets the registers, a bounded copy of the stack, and every piece of code that
 * a word of either points into. */
#pragma once

#include "bpf/native/stack_places.h"

/* Over all the places of one stack. */
#define MAX_COPY_TURNS 256
#define MAX_SCAN_LOOKUPS 256
#define LOWEST_MAPPING 0x10000
#define HIGHEST_MAPPING (1ULL << 56)

/* Whether the address may be in a mapping that has not been looked up yet. */
GLOBAL(is_unscanned, __u64, address)
{
    if (address < LOWEST_MAPPING || address >= HIGHEST_MAPPING || s->lookups >= MAX_SCAN_LOOKUPS)
        return false;
#pragma unroll
    for (int i = 0; i < SCANNED_RANGES; i++)
        if (range_holds(&s->scanned[i], address))
            return false;
    return true;
}

/* Returns whether the region that was found is code, and has a place among the mappings. */
GLOBAL(note_scanned, int, is_code)
{
    const struct mapping *found = &s->region.found;
    s->scanned[s->lookups++ % SCANNED_RANGES] = (struct range){found->start, found->end};
    return is_code && s->unfinished.mapping_count < MAX_UNFINISHED_MAPPINGS;
}

INLINE void scan_word(struct scratch *s, __u64 word)
{
    __u64 address = arch_code_address(word);
    if (!is_unscanned(s, address) || !note_scanned(s, find_region(s, address)))
        return;
    identify_region(s, address);
    note_runtime(s, &s->region.found);
    s->has_generated_code |= s->region.found.file == FILE_NONE;
    s->unfinished.mappings[s->unfinished.mapping_count++ % MAX_UNFINISHED_MAPPINGS] =
        s->region.found;
}

LOOP(scan_registers, ARCH_REG_COUNT,
     (scan_word(s, s->cursor.regs[BELOW(ARCH_REG_COUNT, index)]), false))
LOOP(scan_block, BLOCK_WORDS, (scan_word(s, s->block.words[index % BLOCK_WORDS]), false))

/* Returns whether the copy has ended. */
INLINE bool copy_block(struct scratch *s)
{
    if (!s->copy.blocks_left)
        return !choose_next_place(s);
    s->copy.blocks_left--;
    s->copy.from += STACK_BLOCK_BYTES;
    if (!load_block(s, s->copy.from - STACK_BLOCK_BYTES))
        return false;
    note_links(s, BLOCK_WORDS);
    scan_block(s, BLOCK_WORDS);
    return !send(s, &s->block.head, MESSAGE_STACK_BLOCK, sizeof(s->block), ROOM_FOR_STACK_COPIES,
                 false);
}

LOOP(copy_blocks, MAX_COPY_TURNS, copy_block(s))

GLOBAL(begin_scan)
{
    s->unfinished.mapping_count = 0;
    s->lookups = 0;
    __builtin_memset(s->scanned, 0, sizeof(s->scanned));
    return 0;
}

/* The daemon will store the finished stack under s->unfinished.head.id. */
INLINE void begin_copy(struct scratch *s)
{
    __u64 id = stack_id(hash_add(hash_add(s->hash, bpf_ktime_get_ns()), s->cursor.sp));
    s->block.head.id = s->unfinished.head.id = id;

    /* These may be saved below the part that is copied. */
    __u64 unused;
    unwind_fetch(s, &s->cursor.fp, &unused);
    unwind_fetch(s, &s->cursor.aux, &unused);
    find_own_stack(s);
    s->unfinished.cursor = s->cursor;
    s->copy = (struct stack_copy){.lowest_own = s->cursor.own_stack.end};
    begin_scan(s);

    scan_word(s, unwind_address(&s->cursor));
    scan_registers(s, ARCH_REG_COUNT);
}

GLOBAL(copy_unfinished_stack)
{
    begin_copy(s);
    copy_blocks(s, MAX_COPY_TURNS);
    return 0;
}

/* After copy_unfinished_stack(). */
INLINE bool send_unfinished_stack(struct scratch *s)
{
    __u64 depth = s->user.depth;
    OPAQUE(depth);
    return depth <= MAX_USER_FRAMES &&
           send(s, &s->unfinished.head, MESSAGE_UNFINISHED_STACK,
                sizeof(s->unfinished) + sizeof(s->user) + depth * 8, ROOM_FOR_STACKS, true);
}
