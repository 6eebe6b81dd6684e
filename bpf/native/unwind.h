/* The unwind step, written once for the sampler and for the daemon, which finishes the samples that
 * met a file before its rows were loaded.
 *
 * The including file first defines UnwindContext and these, then includes this header:
 *
 *   bool unwind_read(UnwindContext *, __u64 address, __u64 *word)     a word of the stack
 *   const __u32 *unwind_pool(UnwindContext *, __u32 index)            16 bytes of tables, or NULL
 */
#pragma once

#include <stdbool.h>

#include "bpf/unwind_cursor.h"
#include "symbolizer/unwind_row.h"

#define UNWIND_INLINE static inline __attribute__((always_inline))

enum unwind_result {
    UNWIND_MOVED,
    UNWIND_AT_ROOT,
    UNWIND_FAILED,
    UNWIND_DECLINED, /* by a runtime whose frame it is not */
};

UNWIND_INLINE enum unwind_result unwind_fail(struct unwind_cursor *cursor, enum ending failure)
{
    cursor->failure = failure;
    return UNWIND_FAILED;
}

/* A word that does not exist reads as 0. `table` counts 16-byte units from the pool's start. */
UNWIND_INLINE __u32 unwind_word(UnwindContext *context, __u32 table, __u32 index)
{
    const __u32 *unit = unwind_pool(context, table + index / 4);
    return unit ? unit[index % 4] : 0;
}

/* The rule for a file offset, or NULL outside the table. */
UNWIND_INLINE const struct unwind_rule *unwind_find_rule(UnwindContext *context, __u32 table,
                                                         __u32 offset)
{
    const struct unwind_header *header = (const void *)unwind_pool(context, table);
    if (!header)
        return 0;
    __u32 page = (offset >> UNWIND_PAGE_BITS) - header->first_page;
    if (page >= header->page_count)
        return 0;

    /* Count the rows that start at or before the offset. The last may lie in an earlier page. */
    __u32 low = unwind_word(context, table, sizeof(*header) / 4 + page);
    __u32 high = unwind_word(context, table, sizeof(*header) / 4 + page + 1);
    for (int i = 0; i <= UNWIND_PAGE_BITS && low < high; i++) {
        __u32 middle = low + (high - low) / 2;
        __u32 row = unwind_word(context, table, header->rows_at + middle);
        if ((row & UNWIND_PAGE_MASK) <= (offset & UNWIND_PAGE_MASK))
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return 0;

    __u32 rule = unwind_word(context, table, header->rows_at + low - 1) >> UNWIND_PAGE_BITS;
    return (const void *)unwind_pool(context, table + header->rules_at / 4 + rule);
}

UNWIND_INLINE bool unwind_fetch(UnwindContext *context, struct unwind_saved *saved, __u64 *value)
{
    if (saved->where == UNWIND_IN_MEMORY)
        saved->where =
            unwind_read(context, saved->word, &saved->word) ? UNWIND_IN_HAND : UNWIND_NOWHERE;
    *value = saved->word;
    return saved->where == UNWIND_IN_HAND;
}

UNWIND_INLINE bool unwind_register(UnwindContext *context, struct unwind_cursor *cursor, __u64 reg,
                                   __u64 *value)
{
    if (reg == ARCH_REG_SP) {
        *value = cursor->sp;
        return true;
    }
    if (reg == ARCH_REG_FP || reg == ARCH_REG_AUX)
        return unwind_fetch(context, reg == ARCH_REG_FP ? &cursor->fp : &cursor->aux, value);

    /* The verifier must see the bound on the very register that indexes the array. */
    __asm__ volatile("" : "+r"(reg));
    if (!cursor->interrupted || reg >= ARCH_REG_COUNT)
        return false;
    *value = cursor->regs[reg];
    return !cursor->signal_regs ||
           unwind_read(context, cursor->signal_regs + 8 * arch_signal_slot(reg), value);
}

UNWIND_INLINE void unwind_restore(struct unwind_saved *saved, __u64 base, __s16 offset)
{
    if (offset == UNWIND_SAME)
        return;
    saved->word = base + offset;
    saved->where = offset == UNWIND_LOST ? UNWIND_NOWHERE : UNWIND_IN_MEMORY;
}

UNWIND_INLINE enum unwind_result unwind_signal(UnwindContext *context, struct unwind_cursor *cursor,
                                               __u64 regs)
{
    if (!unwind_read(context, regs + 8 * arch_signal_slot(ARCH_REG_PC), &cursor->pc) ||
        !unwind_read(context, regs + 8 * arch_signal_slot(ARCH_REG_SP), &cursor->sp))
        return unwind_fail(cursor, ENDING_UNREADABLE_STACK);
    unwind_restore(&cursor->fp, regs, 8 * arch_signal_slot(ARCH_REG_FP));
    unwind_restore(&cursor->aux, regs, 8 * arch_signal_slot(ARCH_REG_AUX));
    cursor->signal_regs = regs;
    cursor->interrupted = true;
    return UNWIND_MOVED;
}

/* For code without a rule. The caller must check that the step lands in executable code. */
UNWIND_INLINE enum unwind_result unwind_frame_pointer(UnwindContext *context,
                                                      struct unwind_cursor *cursor)
{
    __u64 fp;
    cursor->failure = ENDING_NO_RULE;
    if (!unwind_fetch(context, &cursor->fp, &fp) || fp % 8 || fp < cursor->sp ||
        fp - cursor->sp > UNWIND_MAX_FRAME_BYTES || !unwind_read(context, fp + 8, &cursor->pc))
        return UNWIND_FAILED;

    cursor->pc = arch_code_address(cursor->pc);
    cursor->sp = fp + 16;
    unwind_restore(&cursor->fp, fp, 0);
    cursor->aux.where = UNWIND_NOWHERE;
    cursor->interrupted = false;
    return UNWIND_MOVED;
}

/* Offsets in the structures of Go's runtime. The last is needed only up to Go 1.20. */
#define GO_G_STACK_TOP 8
#define GO_G_THREAD 48
#define GO_G_SAVED_SP 56
#define GO_G_SELF 72
#define GO_THREAD_OWN_G 0
#define GO_THREAD_GOROUTINE 192

/* Go keeps the running `g` in a register. Code that is not Go's may have used that register, so
 * what the chain leads to must point at itself, as a goroutine does. */
UNWIND_INLINE bool unwind_go_system_stack(UnwindContext *context, struct unwind_cursor *cursor,
                                          const struct unwind_rule *rule, __u64 *sp)
{
    __u64 g, self;
    return unwind_register(context, cursor, rule->cfa_reg, &g) &&
           unwind_read(context, g + GO_G_THREAD, &g) &&
           unwind_read(context, g + GO_THREAD_GOROUTINE, &g) &&
           unwind_read(context, g + GO_G_SELF, &self) && self == g &&
           unwind_read(context, g + GO_G_SAVED_SP, sp);
}

/* Finds a `g` for unwind_go_system_stack(), which needs only one of the right thread. */
UNWIND_INLINE void unwind_go_vdso_call(UnwindContext *context, struct unwind_cursor *cursor)
{
    __u64 thread, g;
    if (unwind_fetch(context, &cursor->aux, &thread) &&
        unwind_read(context, thread + GO_THREAD_OWN_G, &g))
        cursor->regs[ARCH_REG_GO] = g;
}

/* A callback may move the goroutine's stack, so Go saves a depth in it, not an address. */
UNWIND_INLINE bool unwind_go_c_call(UnwindContext *context, __u64 saved, __u64 *sp)
{
    __u64 depth, g;
    if (!unwind_read(context, saved, &depth) || !unwind_read(context, saved + 8, &g) ||
        !unwind_read(context, g + GO_G_STACK_TOP, sp))
        return false;
    *sp -= depth;
    return true;
}

/* Any base but SP and FP may lead to another stack, however near. */
UNWIND_INLINE bool unwind_is_stale(const struct unwind_cursor *cursor,
                                   const struct unwind_rule *rule, __u64 cfa)
{
    return cursor->sp - cfa - 1 < UNWIND_MIN_STACK_BYTES &&
           !(rule->flags & (UNWIND_NEW_STACK | UNWIND_CFA_DEREF)) &&
           (rule->cfa_reg == ARCH_REG_SP || rule->cfa_reg == ARCH_REG_FP);
}

/* Wrong rules are mostly those of assembly that pushes without saying so. Such a rule has no frame,
 * or leads to an SP at which the ABI allows no call. */
UNWIND_INLINE bool unwind_leaves_no_doubt(const struct unwind_cursor *cursor,
                                          const struct unwind_rule *rule, __u64 cfa)
{
    __u64 frame_bytes = cfa - cursor->sp;
    return !(rule->flags & UNWIND_MARKS_ROOTS) && frame_bytes < UNWIND_MAX_FRAME_BYTES &&
           frame_bytes > 8 && cfa % 16 == 0;
}

/* Moves the cursor from a frame to its caller. */
UNWIND_INLINE enum unwind_result unwind_step(UnwindContext *context, struct unwind_cursor *cursor,
                                             const struct unwind_rule *rule)
{
    if (rule->kind == UNWIND_ROOT || (rule->flags & UNWIND_AFTER_CLONE && !cursor->signal_regs &&
                                      !cursor->regs[ARCH_REG_RESULT]))
        return UNWIND_AT_ROOT;
    if (rule->kind == UNWIND_NONE)
        return unwind_frame_pointer(context, cursor);
    if (rule->kind == UNWIND_OPAQUE)
        return unwind_fail(cursor, ENDING_NO_RULE);

    __u64 cfa, pc;
    cursor->failure = ENDING_WRONG_RULE;
    if (rule->flags & UNWIND_GO_VDSO_CALL && !cursor->interrupted)
        unwind_go_vdso_call(context, cursor);
    if (rule->flags & UNWIND_KEPT_REG)
        cursor->interrupted = true;
    if (rule->kind == UNWIND_UNSUPPORTED ||
        !(rule->kind == UNWIND_GO_SYSTEM_STACK
              ? unwind_go_system_stack(context, cursor, rule, &cfa)
              : unwind_register(context, cursor, rule->cfa_reg, &cfa)))
        return unwind_fail(cursor, ENDING_UNSUPPORTED_RULE);
    cfa += rule->cfa_offset;
    if (rule->kind == UNWIND_SIGNAL)
        return unwind_signal(context, cursor, cfa);
    if (rule->kind == UNWIND_PLT && (__s16)(cursor->pc % 16) >= rule->cfa_addend)
        cfa += 8;
    if (rule->flags & UNWIND_CFA_DEREF) {
        __u64 from = rule->flags & UNWIND_CFA_DISTANCE ? cfa - rule->cfa_offset : 0;
        if (!(rule->kind == UNWIND_GO_C_CALL ? unwind_go_c_call(context, cfa, &cfa)
                                             : unwind_read(context, cfa, &cfa)) ||
            (rule->flags & UNWIND_CFA_DEREF_TWICE && !unwind_read(context, cfa, &cfa)))
            return unwind_fail(cursor, ENDING_UNREADABLE_STACK);
        cfa += from + rule->cfa_addend;
    }
    if (unwind_is_stale(cursor, rule, cfa))
        return UNWIND_FAILED;

    __u64 base = rule->flags & UNWIND_LARGE_FRAME ? cfa - rule->cfa_offset : cfa;
    if (rule->flags & UNWIND_RA_IN_REG ? !unwind_register(context, cursor, rule->ra_reg, &pc)
                                       : !unwind_read(context, base + rule->ra_offset, &pc))
        return unwind_fail(cursor, rule->flags & UNWIND_RA_IN_REG ? ENDING_UNSUPPORTED_RULE
                                                                  : ENDING_UNREADABLE_STACK);

    if (rule->flags & UNWIND_SAVED_FROM_FP && !unwind_fetch(context, &cursor->fp, &base))
        return unwind_fail(cursor, ENDING_UNSUPPORTED_RULE);
    unwind_restore(&cursor->fp, base, rule->fp_offset);
    unwind_restore(&cursor->aux, base, rule->aux_offset);
    cursor->sure_sp = unwind_leaves_no_doubt(cursor, rule, cfa) ? cfa : 0;
    cursor->pc = arch_code_address(pc);
    cursor->sp = cfa;
    cursor->interrupted = false;
    return UNWIND_MOVED;
}
