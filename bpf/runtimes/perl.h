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
#define PERL_CALL_IS_IN_REGEXP 0x40
#define PERL_CALL_IS_FAKE 0x80 /* for such code that is part of another sub */
#define PERL_EVAL_IS_BLOCK 0xc0

/* Sets c->next to its innermost context. */
INLINE bool perl_enter_stack(struct scratch *s, struct chain *c, __u64 stack)
{
    const struct perl_layout *at = &c->perl;
    if (!read_user(&c->object, at->stack_top + 8, stack))
        return false;
    c->outer_stack = LOADED(__u64, at->stack_previous);
    c->contexts = LOADED(__u64, at->stack_contexts);
    c->next = c->contexts + (__s64)LOADED(__s32, at->stack_top) * at->context_bytes;
    c->outermost_kind = PERL_NO_CONTEXT;
    c->stack_depth = s->user.depth;
    return true;
}

/* For code that is in no sub. */
INLINE bool perl_take_file(struct scratch *s, struct chain *c, __u64 statement)
{
    bool is_read = perl_read_statement(s, statement);
    c->line = c->is_between_calls ? 0 : c->line;
    c->is_between_calls = false;
    return add_chain_frame(s, is_read ? 0 : CHAIN_UNREADABLE(RUNTIME_PERL));
}

/* Goes on with the outer stack, or ends with the program. Returns whether there is more. */
INLINE bool perl_leave_stack(struct scratch *s, struct chain *c)
{
    if (c->outer_stack)
        return perl_enter_stack(s, c, c->outer_stack) || break_chain(s);
    /* The program is a block. While it is compiled it has no context and no loop. A thread, an END
     * block and a server's handler begin with a call. */
    c->is_entry = c->outermost_kind == PERL_BLOCK;
    if (c->is_entry || (c->outermost_kind == PERL_NO_CONTEXT && s->user.depth > c->first_frame))
        perl_take_file(s, c, c->statement);
    return false;
}

/* For the context of a sub that is loaded, which runs that statement. */
INLINE bool perl_take_call(struct scratch *s, struct chain *c, __u64 statement)
{
    const struct perl_layout *at = &c->perl;
    __u64 sub = LOADED(__u64, at->context_sub);
    bool is_innermost = s->user.depth == c->first_frame;
    /* It is being filled or emptied, so neither statement is sure to be the caller's. */
    if (!sub && is_innermost)
        return c->is_between_calls = true;

    /* Before its first statement and after its last, a sub is still at its caller's. */
    bool is_outside =
        is_innermost && statement == c->statement && !LOADED(__u32, at->context_recursion);
    /* Up to 5.34, one place stands for the statement of every compiler, and is now in the innermost
     * file. A BEGIN block is in the file whose compiler has called it. */
    if (c->has_inner_file && c->is_entry && !read_user_word(c->statement + at->op_function))
        c->statement = statement;
    c->statement_function = c->statement_function ?: read_user_word(statement + at->op_function);
    if (is_outside || c->is_between_calls) {
        statement = read_user_word(read_user_word(sub) + at->sub_start);
        statement = perl_is_statement(c, statement) ? statement : 0;
    }
    perl_read_statement(s, statement);
    c->line = c->is_between_calls ? 0 : c->line;
    c->is_between_calls = false;
    return add_chain_frame(s, perl_add_sub(s, c, sub) ? 0 : CHAIN_UNREADABLE(RUNTIME_PERL));
}

/* Takes the context at c->next, and returns whether there are more. */
GLOBAL(perl_take_frame)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    if (!c)
        return false;
    const struct perl_layout *at = &c->perl;
    c->detail = 0;
    if (c->next < c->contexts)
        return perl_leave_stack(s, c);
    if (!load_object(s, c->next, at->context_recursion))
        return break_chain(s);
    c->next -= at->context_bytes;
    __u8 type = LOADED(__u8, 0), kind = c->outermost_kind = PERL_CONTEXT_KIND(type);

    /* These have a loop, and end in nothing. So a call that comes last has nowhere to return to,
     * though it has no loop of its own. */
    bool is_block = kind == PERL_SORT_BLOCK || kind == PERL_DEFERRED_BLOCK ||
                    (kind == PERL_CALL && type & PERL_CALL_IS_FAKE);
    if ((is_block || (kind == PERL_CALL && type & PERL_CALL_IS_IN_REGEXP)) &&
        s->user.depth > c->stack_depth)
        set_entry_of_last_frame(s, false);
    c->is_entry = is_block || !LOADED(__u64, at->context_return);
    if (is_block)
        return add_chain_frame(s, CHAIN_NAMELESS(RUNTIME_PERL));
    if (kind != PERL_CALL && kind != PERL_WRITE && (kind != PERL_EVAL || type & PERL_EVAL_IS_BLOCK))
        return true;

    __u64 statement = c->statement;
    c->statement = LOADED(__u64, at->context_statement);
    if (kind != PERL_EVAL)
        return perl_take_call(s, c, statement);
    c->has_inner_file = true;
    /* It has not begun. */
    if (statement == c->statement && s->user.depth == c->first_frame)
        return !c->is_entry || add_chain_frame(s, CHAIN_NAMELESS(RUNTIME_PERL));
    return perl_take_file(s, c, statement);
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
    c->statement_function = c->has_inner_file = c->is_between_calls = 0;
    __u64 stack = read_user_word(c->state + c->perl.state_stack);
    return stack && perl_enter_stack(s, c, stack);
}
