/* Walks the current task's user stack. */
#pragma once

#include "bpf/mappings.h"

typedef struct scratch UnwindContext;

/* Blocks are aligned, so none straddles a page that may be absent. */
GLOBAL int load_block(struct scratch *s, __u64 address)
{
    if (!s)
        return false;
    bool loaded = !bpf_probe_read_user(s->block.words, STACK_BLOCK_BYTES, (void *)address);
    s->block.address = loaded ? address : 1;
    return loaded;
}

INLINE bool unwind_read(struct scratch *s, __u64 address, __u64 *word)
{
    __u64 block = address & -STACK_BLOCK_BYTES;
    if (address % 8 || (block != s->block.address && !load_block(s, block)))
        return false;
    *word = s->block.words[address % STACK_BLOCK_BYTES / 8];
    return true;
}

INLINE const __u32 *unwind_pool(struct scratch *s, __u32 index)
{
    (void)s;
    return bpf_map_lookup_elem(&row_pool, &index);
}

#include "bpf/unwind.h"

GLOBAL int load_rule(struct scratch *s, __u32 table, __u32 offset)
{
    if (!s)
        return 0;
    const struct unwind_rule *rule = table == TABLE_JIT ? 0 : unwind_find_rule(s, table, offset);
    if (rule)
        s->rule = *rule;
    else
        s->rule.kind = UNWIND_NONE;
    return 0;
}

GLOBAL int step_out(struct scratch *s)
{
    return s ? unwind_step(s, &s->cursor, &s->rule) : UNWIND_FAILED;
}

INLINE long end_walk(struct scratch *s, enum stack_ending ending)
{
    s->user.ending = ending;
    return 1;
}

static long walk_frame(__u32 index, struct scratch **context)
{
    struct scratch *s = *context;
    __u64 address = unwind_address(&s->cursor);
    int recent = find_code(s, address);
    if (recent < 0)
        return end_walk(s, ENDING_INCOMPLETE);

    const struct mapping *mapping = &s->recent[recent & (RECENT_MAPPINGS - 1)];
    __u64 frame = mapping_frame(mapping, address);
    __u32 table = mapping->table;
    if (table == TABLE_NOT_LOADED)
        return end_walk(s, ENDING_UNFINISHED);

    s->user_frames[index % MAX_USER_FRAMES] = frame;
    s->user.depth = index + 1;
    s->hash = hash_add(s->hash, frame);
    s->needs_process |= mapping->file == FILE_NONE;
    if (table == TABLE_UNUSABLE)
        return end_walk(s, ENDING_INCOMPLETE);

    if (frame != s->ruled_frame)
        load_rule(s, table, frame);
    s->ruled_frame = frame;
    int result = step_out(s);
    if (result == UNWIND_MOVED)
        return 0;
    return end_walk(s, result == UNWIND_AT_ROOT ? ENDING_COMPLETE : ENDING_INCOMPLETE);
}

/* Leaves the frames and the ending in s->user. */
GLOBAL int walk_user_stack(struct scratch *s)
{
    if (!s)
        return 0;
    arch_dwarf_registers(&s->saved, s->cursor.regs);
    unwind_begin(&s->cursor);
#pragma unroll
    for (int i = 0; i < RECENT_MAPPINGS; i++)
        s->recent[i].end = 0;
    s->block.address = 1;
    s->ruled_frame = 0;
    s->hash = hash_seed;
    s->user.depth = 0;
    s->user.ending = ENDING_TRUNCATED;

    /* There are no rules for 32-bit code: its stack is the leaf alone. */
    if (arch_is_32_bit(&s->saved)) {
        s->vdso = 0;
        if (find_code(s, s->cursor.pc) >= 0)
            s->recent[(s->next_recent - 1) % RECENT_MAPPINGS].table = TABLE_UNUSABLE;
    }
    bpf_loop(max_depth, walk_frame, &s, 0);
    return 0;
}
