/* Steps out of the code that a chain runtime has generated, where that keeps no frame pointer. The
 * interpreter's loop has called it, so its return address is the first on the stack that points
 * there. Code that something else has called must not be mistaken for it: that would skip frames.
 */
#pragma once

#include "bpf/runtimes/chain.h"
#include "bpf/runtimes/perf_map_frameless.h"

#define JIT_STEPS_ARE_ON (FRAMELESS_IS_KNOWN && RUNTIME_IS_ON(RUNTIME_PERF_MAP))
#define MAX_JIT_FRAME_WORDS 96
/* What is entered from the loop saves registers, and may call more of its kind. */
#define MAX_ENTRY_FRAME_WORDS 16

/* add $N,%rsp, with a byte or with four */
#define X86_ADD_BYTE_TO_SP 0xc48348
#define X86_ADD_TO_SP 0xc48148

INLINE bool return_to(struct scratch *s, __u64 pc, __u64 sp)
{
    s->cursor.pc = pc;
    s->cursor.sp = sp;
    s->cursor.aux.where = UNWIND_NOWHERE;
    s->cursor.failure = ENDING_NO_RULE;
    s->cursor.interrupted = false;
    return true;
}

enum call {
    NO_CALL,
    DIRECT_CALL,
    CALL_THROUGH_REGISTER,
};

/* What the instruction before an address looks like. */
GLOBAL(call_before, __u64, address)
{
    __u8 code[6];
    if (!read_user(code, sizeof(code), address - sizeof(code)))
        return NO_CALL;
    if ((code[4] == 0xff && code[5] >> 3 == 0xd0 >> 3) ||
        (code[3] == 0xff && code[4] >> 3 == 0x50 >> 3))
        return CALL_THROUGH_REGISTER;
    return code[1] == X86_CALL || (code[0] == 0xff && code[1] == 0x15) ? DIRECT_CALL : NO_CALL;
}

INLINE bool follows_indirect_call(struct scratch *s, __u64 address)
{
    return call_before(s, address) == CALL_THROUGH_REGISTER;
}

/* A JIT takes the right to run its code away while it adds to it. Sets s->code, and returns whether
 * the walk has failed at a return address in such memory. */
GLOBAL(find_code_being_written)
{
    __u64 pc = s->cursor.pc;
    if (!JIT_STEPS_ARE_ON || find_region(s, pc) || !s->region.is_readable || !call_before(s, pc))
        return false;
    s->code = s->region.found;
    /* It has been merged with the rest of its file. */
    s->code.bias -= s->region.file != 0;
    return true;
}

/* Among the first so many. */
INLINE bool is_jit_caller(const struct chain *c, __u64 address, int count)
{
    __u64 is_inside = 0;
#pragma unroll
    for (int i = 0; i < count; i++) {
        const struct code_range *part = &c->jit_callers[i];
        __u64 distance = address - c->bias - part->start;
        OPAQUE(distance);
        is_inside |= (distance - (part->end - part->start)) & ~distance;
    }
    return is_inside >> 63;
}

/* Leaves the place of a return address into the loop in c->next. Returns whether the search ends.
 */
INLINE bool returns_to_loop(struct scratch *s, struct chain *c, __u32 index)
{
    __u64 slot = s->cursor.sp + 8ULL * index;
    if (!unwind_read(s, slot, &c->found))
        return true;
    if (!is_jit_caller(c, c->found, JIT_CALLERS) || !follows_indirect_call(s, c->found))
        return false;
    c->next = slot;
    return true;
}

LOOP_WITH(find_return_to_loop, MAX_JIT_FRAME_WORDS, chain(s),
          !JIT_STEPS_ARE_ON || returns_to_loop(s, with, index))

/* Goes down from that place. If all that is between is generated code's, sets c->state to the
 * place of the innermost return address that it has met. */
INLINE bool ends_entry_frame(struct scratch *s, struct chain *c, __u32 index)
{
    __u64 slot = c->next - 8ULL * (index + 1), word;
    c->state = slot < s->cursor.sp ? c->next : 0;
    if (c->state || !unwind_read(s, slot, &word))
        return true;
    /* A saved register may point to a function or a label, which follow no call. */
    if (!find_region(s, word) || !call_before(s, word))
        return false;
    c->state = s->region.file ? 0 : slot;
    return true;
}

/* Takes it for the loop's frame pointer if it leads to a frame above the generated code's. */
GLOBAL(try_frame_pointer, __u64, fp, __u64, loop_return)
{
    __u64 caller;
    for (int frames = 0; frames < 2 && fp - s->cursor.sp < loop_return - s->cursor.sp; frames++)
        if (!unwind_read(s, fp, &fp))
            return false;
    if (fp - loop_return > UNWIND_MAX_FRAME_BYTES || !unwind_read(s, fp + 8, &caller) ||
        !call_before(s, caller))
        return false;
    s->cursor.fp = (struct unwind_saved){fp, UNWIND_IN_HAND};
    return true;
}

/* That is still in its register, unless the code has made a frame, or has saved it first in order
 * to use it as any other. */
INLINE void recover_frame_pointer(struct scratch *s, const struct chain *c)
{
    __u64 fp;
    if (!(unwind_fetch(s, &s->cursor.fp, &fp) && try_frame_pointer(s, fp, c->next)) &&
        c->state > s->cursor.sp && unwind_read(s, c->state - 8, &fp))
        try_frame_pointer(s, fp, c->next);
}

/* Ruby's newer JIT has real frames, whose unused words may be old return addresses. Sets c->next.
 */
INLINE bool finds_own_frame(struct scratch *s, struct chain *c)
{
    __u64 fp;
    if (!unwind_fetch(s, &s->cursor.fp, &fp) || fp - s->cursor.sp > 8 * MAX_JIT_FRAME_WORDS ||
        !unwind_read(s, fp + 8, &c->found))
        return false;
    if (!mapping_holds(&s->code, c->found) &&
        !(is_jit_caller(c, c->found, JIT_CALLERS) && follows_indirect_call(s, c->found)))
        return false;
    c->next = fp + 8;
    unwind_restore(&s->cursor.fp, fp, 0);
    return true;
}

/* Returns whether it did. On arm64 such code has frame pointers. */
GLOBAL(leave_jit_code, __u32, runtime)
{
    runtime = BELOW(RUNTIME_COUNT, runtime);
    const struct runtime_facts *facts = JIT_STEPS_ARE_ON ? facts_of(s, runtime) : 0;
    struct chain *c = chain(s);
    if (!facts || !c)
        return false;
    __builtin_memcpy(c->jit_callers, facts->loop, sizeof(facts->loop));
    __builtin_memcpy(c->jit_callers + RUNTIME_LOOP_PARTS, facts->inner_loop, sizeof(facts->loop));
    c->jit_callers[JIT_CALLERS - 1] = facts->loop_helpers;
    c->bias = s->sightings[runtime].bias;
    c->next = c->state = 0;

    if (runtime != RUNTIME_RUBY || !finds_own_frame(s, c)) {
        find_return_to_loop(s, c, MAX_JIT_FRAME_WORDS);
        for (__u32 i = 0; c->next && i < MAX_ENTRY_FRAME_WORDS; i++)
            if (ends_entry_frame(s, c, i))
                break;
        if (!c->state)
            return false;
        recover_frame_pointer(s, c);
    }
    /* The time of generated code is not a helper's. */
    s->hides_frame =
        !is_jit_caller(c, c->found, JIT_CALLERS - 1) && !mapping_holds(&s->code, c->found);
    return return_to(s, c->found, c->next + 8);
}

/* Sets s->stub_bytes to what the cursor's next instruction drops from the stack. If a return
 * follows, takes that and returns true. */
GLOBAL(finish_stub)
{
    __u64 code = JIT_STEPS_ARE_ON ? read_user_word(s->cursor.pc) : 0, pc;
    s->stub_bytes = 0;
    bool is_short = (code & 0xffffff) == X86_ADD_BYTE_TO_SP;
    if (!is_short && (code & 0xffffff) != X86_ADD_TO_SP)
        return false;
    s->stub_bytes = is_short ? (__u8)(code >> 24) : (__u32)(code >> 24);
    __u64 sp = s->cursor.sp + s->stub_bytes;
    return (__u8)(code >> (is_short ? 32 : 56)) == X86_RETURN && unwind_read(s, sp, &pc) &&
           return_to(s, pc, sp + 8);
}
