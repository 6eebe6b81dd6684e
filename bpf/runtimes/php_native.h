/* The two places where PHP's native stack has no unwind information: its JIT's code and its fibers.
 */
#pragma once

#include "bpf/runtimes/jit_code.h"
#include "bpf/runtimes/php.h"

/* From the top of a fiber's stack to its outermost frame. */
#define PHP_FIBER_BASE_BYTES 256
/* In the registers that a switch of fibers saves: where the return address may first be, in words,
 * and how far it is from their end. The frame pointer is just before it. */
#ifdef TARGET_x86_64
#define PHP_FIRST_SAVED_PC 7
#define PHP_SAVED_PC_TO_END 8
#else
#define PHP_FIRST_SAVED_PC 19
#define PHP_SAVED_PC_TO_END 24
#endif
#define PHP_SAVED_PC_PLACES 3

/* The JIT's code is the end of opcache's shared memory, unlike any mapping of a code generator's
 * own. The loop jumps to it, so the frame is the loop's. After finish_stub(). */
GLOBAL(php_leave_jit)
{
    const struct php_layout *at = PHP_IS_ON ? (void *)layout_of(s, RUNTIME_PHP) : 0;
    if (!at || !at->jit_place || s->code.bias == s->code.start)
        return false;
    s->has_lost_sp = true;
    s->cursor.sp += s->stub_bytes;
    s->cursor.pc = s->sightings[RUNTIME_PHP].bias + at->jit_place;
    s->cursor.interrupted = false;
    return true;
}

/* From the outermost frame of a fiber to the code that has resumed it, as PHP's own list goes. */
GLOBAL(php_leave_fiber)
{
    const struct php_layout *at = PHP_IS_ON ? (void *)layout_of(s, RUNTIME_PHP) : 0;
    struct chain *c = chain(s);
    if (!at || !c || !at->globals_fiber)
        return false;
    if (begins_runtime(s, RUNTIME_PHP))
        c->fiber = read_user_word(s->sightings[RUNTIME_PHP].bias + at->globals + at->globals_fiber);
    struct {
        __u64 bottom, bytes;
    } stack;
    if (!c->fiber ||
        !read_user(&stack, sizeof(stack), read_user_word(c->fiber + at->fiber_stack)) ||
        stack.bottom + stack.bytes - s->cursor.sp >= PHP_FIBER_BASE_BYTES)
        return false;

    __u64 caller = read_user_word(c->fiber + at->fiber_caller);
    __u64 slot = read_user_word(caller + at->context_registers) + 8 * PHP_FIRST_SAVED_PC;
    c->fiber = caller - at->fiber_context;
    for (int i = 0; i < PHP_SAVED_PC_PLACES; i++, slot += 8) {
        __u64 pc = arch_code_address(read_user_word(slot));
        if (find_region(s, pc)) {
            return_to(s, pc, slot + PHP_SAVED_PC_TO_END);
            unwind_restore(&s->cursor.fp, slot, -8);
            return true;
        }
    }
    return false;
}
