/* Steps out of a regular expression that PCRE2 has compiled, as PHP and many servers have it do.
 * That code keeps no frame pointer. It is told by a register that points to its arguments, which
 * are a structure in its caller's frame. */
#pragma once

#include "bpf/runtimes/jit_code.h"

#define PCRE_MAX_FRAME_BYTES (128 * 1024)

#ifdef TARGET_x86_64

#define PCRE_MAX_WORDS_TO_ARGUMENTS 8
/* From the return address. */
#define PCRE_SAVED_FP (-40)

/* The arguments come in DI, and go by way of BX to the frame pointer. */
#define PCRE_ARGUMENTS_REGISTER ARCH_REG_FP
#define PCRE_FIRST_REGISTER 5
#define PCRE_SECOND_REGISTER 3

/* The return address is a little below the arguments. */
INLINE bool pcre_return(struct scratch *s, __u64 arguments, bool is_set_up)
{
    __u64 slot = arguments - 8, pc;
    for (int i = 0; i < PCRE_MAX_WORDS_TO_ARGUMENTS; i++, slot -= 8) {
        if (slot < s->cursor.sp || !unwind_read(s, slot, &pc))
            break;
        if (find_region(s, pc) && s->region.file && follows_indirect_call(s, pc)) {
            unwind_restore(&s->cursor.fp, slot, is_set_up ? PCRE_SAVED_FP : UNWIND_SAME);
            return return_to(s, pc, slot + 8);
        }
    }
    return false;
}

#else

#define PCRE_ARGUMENTS_REGISTER 23
#define PCRE_FIRST_REGISTER 0
#define PCRE_SECOND_REGISTER 19

/* The frame ends in a record of its caller's frame, to which only older versions point FP. */
INLINE bool pcre_return(struct scratch *s, MAY_BE_UNUSED __u64 arguments,
                        MAY_BE_UNUSED bool is_set_up)
{
    __u64 fp, saved, pc, sp = s->cursor.sp;
    if (!unwind_fetch(s, &s->cursor.fp, &fp) || !unwind_read(s, sp, &saved) ||
        (fp != saved && fp != sp) || !unwind_read(s, sp + 8, &pc))
        return false;
    unwind_restore(&s->cursor.fp, sp, 0);
    s->has_lost_sp = true;
    return return_to(s, arch_code_address(pc), sp);
}

#endif

GLOBAL(pcre_leave_with, __u64, address, int, is_set_up)
{
    struct {
        __u64 stack, start, subject, end;
    } arguments;
    /* In a real frame, a return address is where `start` is. */
    return RUNTIME_IS_ON(RUNTIME_PERF_MAP) && address - s->cursor.sp < PCRE_MAX_FRAME_BYTES &&
           read_user(&arguments, sizeof(arguments), address) && arguments.stack &&
           arguments.subject && arguments.subject <= arguments.start &&
           arguments.start <= arguments.end && !find_region(s, arguments.start) &&
           pcre_return(s, address, is_set_up);
}

/* Returns whether it did. */
INLINE bool pcre_leave_jit(struct scratch *s)
{
    const __u64 *regs = s->cursor.regs;
    __u64 address = regs[PCRE_ARGUMENTS_REGISTER];
    if (PCRE_ARGUMENTS_REGISTER == ARCH_REG_FP)
        unwind_fetch(s, &s->cursor.fp, &address);
    return pcre_leave_with(s, address, true) ||
           (s->cursor.interrupted && (pcre_leave_with(s, regs[PCRE_FIRST_REGISTER], false) ||
                                      pcre_leave_with(s, regs[PCRE_SECOND_REGISTER], false)));
}
