/* Where a coroutine begins. Few libraries mark that place, so a walk fails there: the first
 * function has nothing for a return address, or a function that it is to fall into. On a thread's
 * own stack the same means a wrong rule. Written once for the sampler and the daemon, like
 * unwind.h. */
#pragma once

#include "bpf/native/unwind.h"

enum unwind_base {
    UNWIND_NO_BASE,
    UNWIND_BASE_IS_LAST,
    UNWIND_BASE_IS_BEFORE_LAST, /* the last frame was never called */
};

/* Whether the walk might have failed at a coroutine's first function. */
UNWIND_INLINE bool unwind_may_be_at_base(const struct unwind_cursor *cursor)
{
    return cursor->last.is_sure || cursor->sp == cursor->sure_sp;
}

/* After a failed walk, with `own_stack` set. `has_left_code` if its last step led to no code. */
UNWIND_INLINE enum unwind_base
unwind_find_base(UnwindContext *context, const struct unwind_cursor *cursor, bool has_left_code)
{
    if (range_holds(&cursor->own_stack, cursor->last.sp))
        return UNWIND_NO_BASE;
    const struct unwind_rule *rule =
        cursor->last.is_sure
            ? unwind_find_rule(context, cursor->last.table, cursor->last.offset + 1)
            : 0;
    /* No call returns to where a function has no frame. */
    if (rule && (rule->kind == UNWIND_CALL || rule->kind == UNWIND_PLT) &&
        rule->cfa_reg == ARCH_REG_SP && rule->cfa_offset <= 8 && !(rule->flags & UNWIND_CFA_DEREF))
        return UNWIND_BASE_IS_BEFORE_LAST;
    return has_left_code && cursor->sp == cursor->sure_sp ? UNWIND_BASE_IS_LAST : UNWIND_NO_BASE;
}
