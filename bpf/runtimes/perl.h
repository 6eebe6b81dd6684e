/* Perl's frames: some of the contexts in a list of stacks. A context has the statement that has
 * entered it, so a frame's file and line come from the one before. */
#pragma once

#include "bpf/runtimes/perl_names.h"
#include "bpf/runtimes/thread_state.h"

/* A context's first byte. */
#define PERL_CONTEXT_KIND(type) ((type)&0xf)
#define PERL_SORT_BLOCK 0
#define PERL_BLOCK 2
#define PERL_CALL 9
#define PERL_WRITE 10
#define PERL_EVAL 11
#define PERL_DEFERRED_BLOCK 13
#define PERL_NO_CONTEXT 16
#define PERL_CALL_IS_FAKE 0x80 /* for code in a regular expression */
#define PERL_EVAL_IS_BLOCK 0xc0

/* Sets c->next to its innermost context. */
INLINE bool perl_enter_stack(struct chain *c, __u64 stack)
{
    const struct perl_layout *at = &c->perl;
    if (!read_user(&c->object, at->stack_top + 8, stack))
        return false;
    c->outer_stack = LOADED(__u64, at->stack_previous);
    c->contexts = LOADED(__u64, at->stack_contexts);
    c->next = c->contexts + (__s64)LOADED(__s32, at->stack_top) * at->context_bytes;
    c->outermost_kind = PERL_NO_CONTEXT;
    return true;
}

/* For code that is in no sub. */
INLINE bool perl_take_file(struct scratch *s, __u64 statement)
{
    return add_chain_frame(s,
                           perl_read_statement(s, statement) ? 0 : CHAIN_UNREADABLE(RUNTIME_PERL));
}

/* Takes the context at c->next, and returns whether there are more. */
GLOBAL(perl_take_frame)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    if (!c)
        return false;
    const struct perl_layout *at = &c->perl;
    __u64 statement = c->statement;
    c->detail = 0;
    c->is_entry = true;
    if (c->next < c->contexts) {
        if (c->outer_stack)
            return perl_enter_stack(c, c->outer_stack) || break_chain(s);
        /* The program is a block. While it is compiled it has no context and no loop. A thread, an
         * END block and a server's handler begin with a call. */
        c->is_entry = c->outermost_kind == PERL_BLOCK;
        if (c->is_entry || (c->outermost_kind == PERL_NO_CONTEXT && s->user.depth > c->first_frame))
            perl_take_file(s, statement);
        return false;
    }

    if (!load_object(s, c->next, at->context_recursion))
        return break_chain(s);
    c->next -= at->context_bytes;
    __u8 type = LOADED(__u8, 0), kind = PERL_CONTEXT_KIND(type);
    c->outermost_kind = kind;
    if (kind == PERL_SORT_BLOCK || kind == PERL_DEFERRED_BLOCK ||
        (kind == PERL_CALL && type & PERL_CALL_IS_FAKE))
        return add_chain_frame(s, CHAIN_NAMELESS(RUNTIME_PERL));
    if (kind != PERL_CALL && kind != PERL_WRITE && (kind != PERL_EVAL || type & PERL_EVAL_IS_BLOCK))
        return true;

    c->is_entry = !LOADED(__u64, at->context_return);
    c->statement = LOADED(__u64, at->context_statement);
    /* Before its first statement and after its last, code is still at its caller's. */
    bool is_outside = statement == c->statement;
    if (kind == PERL_EVAL) {
        c->has_inner_file = true;
        return is_outside ? !c->is_entry || add_chain_frame(s, CHAIN_NAMELESS(RUNTIME_PERL))
                          : perl_take_file(s, statement);
    }
    /* Up to 5.34, one place stands for the statement of every compiler, and is now in the innermost
     * file. A BEGIN block is in the file whose compiler has called it. */
    if (c->has_inner_file && c->is_entry && !read_user_word(c->statement + at->op_function))
        c->statement = statement;
    c->statement_function = c->statement_function ?: read_user_word(statement + at->op_function);
    __u64 sub = LOADED(__u64, at->context_sub);
    if (is_outside && !LOADED(__u32, at->context_recursion)) {
        statement = read_user_word(read_user_word(sub) + at->sub_start);
        statement = perl_is_statement(c, statement) ? statement : 0;
    }
    perl_read_statement(s, statement);
    if (!perl_add_sub(s, sub))
        return add_chain_frame(s, CHAIN_UNREADABLE(RUNTIME_PERL));
    perl_add_package(s, c->found);
    return add_chain_frame(s, 0);
}

/* An interpreter and its stack point to the same values. */
INLINE bool perl_is_interpreter(struct chain *c, __u64 interpreter)
{
    const struct perl_layout *at = &c->perl;
    __u64 stack = PERL_IS_ON ? read_user_word(interpreter + at->state_stack) : 0;
    __u64 values = may_be_pointer(stack) ? read_user_word(stack + at->stack_values) : 0;
    return may_be_pointer(values) && values == read_user_word(interpreter + at->state_values) &&
           (__u8)read_user_word(values + PERL_TYPE_AT) == PERL_ARRAY;
}

THREAD_STATE(perl_find_interpreter, perl_is_interpreter)

/* Returns whether the thread has frames. */
GLOBAL(perl_start)
{
    struct chain *c = PERL_IS_ON && begin_chain(s, RUNTIME_PERL) ? chain(s) : 0;
    if (!c)
        return false;
    c->state = c->bias;
    if (c->perl.is_threaded) {
        __u32 slot = perl_find_interpreter(s, c, s->sightings[RUNTIME_PERL].learned);
        if (!slot)
            return false;
        keep_learned(s, RUNTIME_PERL, slot);
    } else if (!walks_main_thread()) {
        return false;
    }
    c->statement = read_user_word(c->state + c->perl.state_statement);
    c->statement_function = c->has_inner_file = 0;
    __u64 stack = read_user_word(c->state + c->perl.state_stack);
    return stack && perl_enter_stack(c, stack);
}
