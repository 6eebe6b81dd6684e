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

INLINE bool pcre_find_arguments(struct scratch *s, __u64 *address)
{
    return unwind_fetch(s, &s->cursor.fp, address);
}

/* The return address is a little below the arguments. */
INLINE bool pcre_return(struct scratch *s, __u64 arguments)
{
    __u64 slot = arguments - 8, pc;
    for (int i = 0; i < PCRE_MAX_WORDS_TO_ARGUMENTS; i++, slot -= 8) {
        if (slot < s->cursor.sp || !unwind_read(s, slot, &pc))
            break;
        if (find_region(s, pc) && s->region.file && follows_indirect_call(s, pc)) {
            unwind_restore(&s->cursor.fp, slot, PCRE_SAVED_FP);
            return return_to(s, pc, slot + 8);
        }
    }
    return false;
}

#else

#define PCRE_ARGUMENTS_REGISTER 23

INLINE bool pcre_find_arguments(struct scratch *s, __u64 *address)
{
    *address = s->cursor.regs[PCRE_ARGUMENTS_REGISTER];
    return true;
}

/* The frame ends in its caller's frame pointer, which it leaves alone, and the return address. */
INLINE bool pcre_return(struct scratch *s, MAY_BE_UNUSED __u64 arguments)
{
    __u64 fp, saved, pc;
    if (!unwind_fetch(s, &s->cursor.fp, &fp) || !unwind_read(s, s->cursor.sp, &saved) ||
        saved != fp || !unwind_read(s, s->cursor.sp + 8, &pc))
        return false;
    s->has_lost_sp = true;
    return return_to(s, arch_code_address(pc), s->cursor.sp);
}

#endif

/* Returns whether it did. */
GLOBAL(pcre_leave_jit)
{
    __u64 address;
    struct {
        __u64 stack, start, subject, end;
    } arguments;
    /* In a real frame, a return address is where `start` is. */
    return RUNTIME_IS_ON(RUNTIME_PERF_MAP) && pcre_find_arguments(s, &address) &&
           address - s->cursor.sp < PCRE_MAX_FRAME_BYTES &&
           read_user(&arguments, sizeof(arguments), address) && arguments.stack &&
           arguments.subject && arguments.subject <= arguments.start &&
           arguments.start <= arguments.end && !find_region(s, arguments.start) &&
           pcre_return(s, address);
}
