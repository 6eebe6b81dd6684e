/* Walks the current task's user stack. */
#pragma once

#include "bpf/core/mappings.h"
#include "bpf/runtimes/frameless.h"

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
    __u32 key = index / ROW_SLAB_UNITS;
    void *slab = bpf_map_lookup_elem(&row_pool, &key);
    key = index % ROW_SLAB_UNITS;
    return slab ? bpf_map_lookup_elem(slab, &key) : 0;
}

#include "bpf/native/unwind.h"

INLINE struct recent_rule *recent_rule(struct scratch *s, __u64 frame)
{
    return &s->rules[(frame * 0x9e3779b97f4a7c15ULL >> 40) % RECENT_RULES];
}

GLOBAL int load_rule(struct scratch *s, __u32 table, __u64 frame)
{
    if (!s)
        return 0;
    const struct unwind_rule *rule = unwind_find_rule(s, table, frame);
    struct recent_rule *recent = recent_rule(s, frame);
    recent->frame = frame;
    if (rule)
        recent->rule = *rule;
    else
        recent->rule = (struct unwind_rule){.kind = UNWIND_NONE};
    return 0;
}

/* Steps out of generated code that was interrupted outside its frame, and returns whether it did.
 */
GLOBAL int leave_frameless_code(struct scratch *s)
{
    if (!s || !FRAMELESS_IS_KNOWN)
        return false;
    struct unwind_cursor *cursor = &s->cursor;
    struct code_window *window = (void *)s->copy;
    if (bpf_probe_read_user(window, sizeof(*window), (void *)cursor->pc - CODE_BEFORE))
        return false;
    __u64 slot = cursor->sp + frameless_depth(window), caller;
    bool is_in_prologue = slot != cursor->sp;
    bool has_set_fp = is_in_prologue && sets_frame_pointer(window->bytes + CODE_BEFORE - 3);
    if (!unwind_read(s, slot, &caller))
        return false;

    __u8 call[VIRTUAL_CALL_BYTES];
    bool is_frameless = is_in_prologue || is_outside_frame(window) ||
                        (!bpf_probe_read_user(call, sizeof(call), (void *)caller - sizeof(call)) &&
                         is_in_hotspot_stub(call, cursor->sp));
    if (!is_frameless || !find_region(s, caller))
        return false;
    unwind_restore(&cursor->fp, slot, has_set_fp ? -8 : UNWIND_SAME);
    cursor->aux.where = UNWIND_NOWHERE;
    cursor->pc = caller;
    cursor->sp = slot + 8;
    cursor->interrupted = false;
    return true;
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
    if (!mapping_holds(&s->code, address) && !find_code(s, address))
        return end_walk(s, ENDING_INCOMPLETE);

    __u64 frame = mapping_frame(&s->code, address);
    __u32 table = s->code.table;
    if (table == TABLE_NOT_LOADED)
        return end_walk(s, ENDING_UNFINISHED);

    s->user_frames[index % MAX_USER_FRAMES] = frame;
    s->user.depth = index + 1;
    s->hash = hash_add(s->hash, frame);
    if (table == TABLE_UNUSABLE)
        return end_walk(s, ENDING_INCOMPLETE);

    int result;
    if (table == TABLE_JIT) {
        s->needs_process = true;
        if (s->cursor.interrupted && leave_frameless_code(s))
            return 0;
        result = unwind_frame_pointer(s, &s->cursor);
    } else {
        struct recent_rule *recent = recent_rule(s, frame);
        if (recent->frame != frame)
            load_rule(s, table, frame);
        result = unwind_step(s, &s->cursor, &recent->rule);
    }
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
    s->code.end = 0;
    s->block.address = 1;
    s->hash = hash_seed;
    s->user.depth = 0;
    s->user.ending = ENDING_TRUNCATED;

    /* There are no rules for 32-bit code: its stack is the leaf alone. */
    if (arch_is_32_bit(&s->saved)) {
        s->vdso = 0;
        forget_process(s);
        find_code(s, s->cursor.pc);
        s->code.table = TABLE_UNUSABLE;
    }
    bpf_loop(max_depth, walk_frame, &s, 0);
    return 0;
}
