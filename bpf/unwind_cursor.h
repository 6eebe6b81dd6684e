/* Where a stack walk stands. Compiles for BPF and for user space. */
#pragma once

#include "bpf/arch.h"

/* A frame-pointer step that jumps further than this is taken for garbage. */
#define UNWIND_MAX_FRAME_BYTES (1u << 20)
/* A caller's frame that is less far below its callee's is a stale one, not on another stack. */
#define UNWIND_MIN_STACK_BYTES (16u << 10)

/* How a walk ended, the best first. */
enum ending {
    ENDING_COMPLETE,
    ENDING_TRUNCATED,
    /* The reasons for an incomplete stack. daemon/capture/naming/culprit.c explains each. */
    ENDING_TABLE_NOT_LOADED,
    ENDING_NO_TABLE,
    ENDING_NO_RULE,
    ENDING_UNSUPPORTED_RULE,
    ENDING_WRONG_RULE,
    ENDING_UNREADABLE_STACK,
    ENDING_SHORT_COPY,
    ENDING_NOT_LENT,
    ENDING_UNKNOWN_CODE,
    ENDING_BROKEN_CHAIN,
    ENDING_32_BIT,
    ENDING_NOT_WALKED,
    /* No walk's: the stack found no room. */
    ENDING_OVERFLOW,
};

enum unwind_where {
    UNWIND_NOWHERE,
    UNWIND_IN_HAND,   /* `word` is the value */
    UNWIND_IN_MEMORY, /* `word` is its address: most saved registers are never needed */
};

struct unwind_saved {
    __u64 word;
    __u64 where;
};

struct range {
    __u64 start, end;
};

static inline int range_holds(const struct range *range, __u64 address)
{
    return address - range->start < range->end - range->start;
}

/* The frame that a walk has added last. */
struct unwind_frame {
    __u64 pc, sp;
    __u32 table, offset;
    __u64 is_sure; /* it has a table, and its callee's rule left no doubt about its place */
};

struct unwind_cursor {
    __u64 pc, sp;
    struct unwind_saved fp, aux;
    /* The frame was interrupted, not calling: pc is exact, and every register is known, in `regs`
     * or, past a signal frame, in memory at `signal_regs`. */
    __u32 interrupted;
    __u32 failure; /* the enum ending, should the last step have failed or lead to no code */
    __u64 signal_regs;
    /* For native/coroutine.h. */
    __u64 sure_sp; /* where the last step has led, if its rule left no doubt */
    struct unwind_frame last;
    struct range own_stack; /* the thread's; its start is looked up only when needed */
    __u64 regs[ARCH_REG_COUNT];
};

/* Starts a walk from the registers in `regs`. */
static inline void unwind_begin(struct unwind_cursor *cursor)
{
    cursor->pc = cursor->regs[ARCH_REG_PC];
    cursor->sp = cursor->regs[ARCH_REG_SP];
    cursor->fp = (struct unwind_saved){cursor->regs[ARCH_REG_FP], UNWIND_IN_HAND};
    cursor->aux = (struct unwind_saved){cursor->regs[ARCH_REG_AUX], UNWIND_IN_HAND};
    cursor->interrupted = 1;
    cursor->failure = ENDING_UNKNOWN_CODE;
    cursor->signal_regs = cursor->sure_sp = cursor->last.is_sure = 0;
}

/* The address that stands for the frame: for a caller, one inside the call instruction. */
static inline __u64 unwind_address(const struct unwind_cursor *cursor)
{
    return cursor->pc - !cursor->interrupted;
}

/* Before the step out of each frame. */
static inline void unwind_note_frame(struct unwind_cursor *cursor, int has_table, __u32 table,
                                     __u32 offset)
{
    cursor->last = (struct unwind_frame){cursor->pc, cursor->sp, table, offset,
                                         has_table && cursor->sp == cursor->sure_sp};
    cursor->sure_sp = 0;
}
