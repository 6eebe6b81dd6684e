/* Walks a user stack. */
#pragma once

#include "bpf/runtimes/table.h"

INLINE bool end_walk(struct scratch *s, enum ending ending)
{
    s->user.ending = ending;
    return true;
}

/* The step for code that no runtime knows. */
INLINE enum unwind_result step_plain_code(struct scratch *s)
{
    __u64 frame = mapping_frame(&s->code, unwind_address(&s->cursor));
    __u32 table = s->code.table;
    if (table == TABLE_NOT_LOADED)
        return unwind_fail(&s->cursor, ENDING_TABLE_NOT_LOADED);

    if (!s->hides_frame)
        add_frame(s, frame);
    s->hides_frame = false;
    if (table == TABLE_UNUSABLE)
        return unwind_fail(&s->cursor, arch_is_32_bit(&s->saved) ? ENDING_32_BIT : ENDING_NO_TABLE);

    s->has_generated_code |= table == TABLE_JIT;
    return table == TABLE_JIT ? step_generated_code(s) : step_native_code(s, table, frame);
}

/* Returns whether the walk has ended. */
INLINE bool walk_frame(struct scratch *s)
{
    __u64 address = unwind_address(&s->cursor);
    s->has_left_code = !mapping_holds(&s->code, address) && !find_code(s, address);
    if (s->has_left_code)
        return end_walk(s, s->cursor.failure);

    if (s->code.table != TABLE_NOT_LOADED)
        unwind_note_frame(&s->cursor, has_rows(s->code.table) && !s->hides_frame, s->code.table,
                          address - s->code.bias);
    int result = step_runtime_code(s);
    if (result == UNWIND_DECLINED)
        result = step_plain_code(s);
    if (result == UNWIND_MOVED)
        return false;
    return end_walk(s, result == UNWIND_AT_ROOT ? ENDING_COMPLETE : s->cursor.failure);
}

INLINE bool is_rescued(struct scratch *s)
{
    if ((s->user.ending == ENDING_COMPLETE && !has_ended_in_fiber(s)) || !rescue_walk(s))
        return false;
    s->user.ending = ENDING_TRUNCATED;
    return true;
}

LOOP(walk_frames, MAX_USER_FRAMES, walk_frame(s) && !is_rescued(s))

INLINE void end_at_coroutine(struct scratch *s)
{
    if (s->user.ending <= ENDING_TABLE_NOT_LOADED || !unwind_may_be_at_base(&s->cursor))
        return;
#ifdef TARGET_x86_64
    /* Unlike the daemon, the sampler can see that the last frame has made a call after all. */
    if (s->cursor.last.is_sure && call_before(s, s->cursor.last.pc))
        s->cursor.last.is_sure = false;
#endif
    find_own_stack(s);
    int base = find_base(s);
    s->user.depth -= base == UNWIND_BASE_IS_BEFORE_LAST && s->user.depth;
    if (base != UNWIND_NO_BASE)
        s->user.ending = ENDING_COMPLETE;
}

/* Leaves the frames and the ending in s->user. */
LONG_LOOP_OWNER int walk_user_stack(struct scratch *s)
{
    if (!s)
        return 0;
    arch_dwarf_registers(&s->saved, s->cursor.regs);
    unwind_begin(&s->cursor);
    s->turns = s->has_generated_code = s->runtimes_begun = s->has_recalled = s->hides_frame =
        s->has_lost_sp = 0;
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
    walk_frames(s, max_depth);
    end_at_coroutine(s);
    if (s->user.ending == ENDING_COMPLETE && has_ended_in_fiber(s))
        s->user.ending = ENDING_BROKEN_CHAIN;
    return 0;
}
