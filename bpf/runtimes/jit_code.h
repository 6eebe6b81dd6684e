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

/* add $8,%rsp;  ret */
#define X86_DROP_WORD_AND_RETURN 0xc308c48348ULL
#define X86_DROP_WORD_AND_RETURN_MASK 0xffffffffffULL

INLINE bool return_to(struct scratch *s, __u64 pc, __u64 sp)
{
    s->cursor.pc = pc;
    s->cursor.sp = sp;
    s->cursor.aux.where = UNWIND_NOWHERE;
    s->cursor.failure = ENDING_NO_RULE;
    s->cursor.interrupted = false;
    return true;
}

/* Whether the instruction before an address is a call through a register. */
GLOBAL(follows_indirect_call, __u64, address)
{
    __u8 code[3];
    return read_user(code, sizeof(code), address - sizeof(code)) &&
           ((code[1] == 0xff && code[2] >> 3 == 0xd0 >> 3) ||
            (code[0] == 0xff && code[1] >> 3 == 0x50 >> 3));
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
    if (!find_region(s, word))
        return false;
    c->state = s->region.file ? 0 : slot;
    /* A saved register may point to a function or a label, which follow no call. */
    __u64 before = read_user_word(word - 8);
    return c->state || (__u8)(before >> 24) == X86_CALL || (__u16)(before >> 16) == 0x15ff ||
           follows_indirect_call(s, word);
}

/* The loop's frame pointer is still in its register, unless the code has made a frame, or has saved
 * it first in order to use it as any other. */
GLOBAL(recover_frame_pointer, __u64, innermost_return, __u64, loop_return)
{
    __u64 fp = 0;
    unwind_fetch(s, &s->cursor.fp, &fp);
    if (fp - s->cursor.sp > UNWIND_MAX_FRAME_BYTES)
        unwind_read(s, innermost_return - 8, &fp);
    for (int frames = 0; frames < 2 && fp - s->cursor.sp < loop_return - s->cursor.sp; frames++)
        unwind_read(s, fp, &fp);
    if (fp - loop_return < UNWIND_MAX_FRAME_BYTES)
        s->cursor.fp = (struct unwind_saved){fp, UNWIND_IN_HAND};
    return 0;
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
        recover_frame_pointer(s, c->state, c->next);
    }
    /* The time of generated code is not a helper's. */
    s->hides_frame =
        !is_jit_caller(c, c->found, JIT_CALLERS - 1) && !mapping_holds(&s->code, c->found);
    return return_to(s, c->found, c->next + 8);
}

/* For `python -X perf`, which puts a copy of a tiny function before each call of its loop. */
GLOBAL(leave_trampoline)
{
    __u64 pc;
    return JIT_STEPS_ARE_ON && s->runtimes_met >> RUNTIME_PYTHON & 1 &&
           (read_user_word(s->cursor.pc) & X86_DROP_WORD_AND_RETURN_MASK) ==
               X86_DROP_WORD_AND_RETURN &&
           unwind_read(s, s->cursor.sp + 8, &pc) && return_to(s, pc, s->cursor.sp + 16);
}
