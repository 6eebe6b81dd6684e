/* Steps out of a regular expression that PCRE2 has compiled, as PHP and many servers have it do.
 * On x86-64 that code has its arguments where the frame pointer should be. They are a structure in
 * its caller's frame, a little above the return address. */
#pragma once

#include "bpf/runtimes/jit_code.h"

#define PCRE_MAX_FRAME_BYTES (128 * 1024)
#define PCRE_MAX_WORDS_TO_ARGUMENTS 8
/* From the return address. */
#define PCRE_SAVED_FP -40

/* Leaves the place of the return address in c->next. Returns whether the search ends. */
INLINE bool returns_to_pcre(struct scratch *s, struct chain *c, __u32 index)
{
    __u64 slot = c->state - 8ULL * (index + 1);
    if (slot < s->cursor.sp || !unwind_read(s, slot, &c->found))
        return true;
    if (!find_region(s, c->found) || !s->region.file)
        return false;
    c->next = follows_indirect_call(s, c->found) ? slot : 0;
    return c->next;
}

/* Returns whether it did. */
GLOBAL(pcre_leave_jit)
{
    struct chain *c = JIT_STEPS_ARE_ON ? chain(s) : 0;
    struct {
        __u64 stack, start, subject, end;
    } arguments;
    /* In a real frame, a return address is where `start` is. */
    if (!c || !unwind_fetch(s, &s->cursor.fp, &c->state) ||
        c->state - s->cursor.sp > PCRE_MAX_FRAME_BYTES ||
        !read_user(&arguments, sizeof(arguments), c->state) || !arguments.stack ||
        !arguments.subject || arguments.subject > arguments.start ||
        arguments.start > arguments.end || find_region(s, arguments.start))
        return false;
    c->next = 0;
    for (__u32 i = 0; i < PCRE_MAX_WORDS_TO_ARGUMENTS; i++)
        if (returns_to_pcre(s, c, i))
            break;
    if (!c->next)
        return false;
    unwind_restore(&s->cursor.fp, c->next, PCRE_SAVED_FP);
    return return_to(s, c->found, c->next + 8);
}
