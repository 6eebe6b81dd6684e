/* Ruby's frames: an array at the end of the stack of the fiber that the thread runs. The collector
 * frees and moves code and names, so all is read anew in each sample. */
#pragma once

#include "bpf/runtimes/ruby_objects.h"
#include "bpf/runtimes/thread_state.h"

/* In the flags of a frame's scope. */
#define RUBY_FRAME_KIND(flags) ((flags)&0x7fff0001)
#define RUBY_FILE 0x44440001
#define RUBY_C_METHOD 0x55550001
#define RUBY_C_BLOCK 0x66660001
#define RUBY_HANDLER 0x78880001
#define RUBY_DUMMY 0x79990001
#define RUBY_IS_ENTRY 0x20
#define RUBY_IS_METHOD_SCOPE 0x2
#define RUBY_SCOPE_TAG_BITS 3
#define RUBY_MAX_NESTED_BLOCKS 16

/* The words that end at a scope's address. */
struct ruby_scope {
    __u64 method, outer, flags;
};

INLINE bool ruby_read_scope(struct scratch *s, struct ruby_scope *scope, __u64 address)
{
    return READ_NEARBY(s, scope, address - (sizeof(*scope) - 8));
}

/* Finds the method that a scope is in, and returns whether there is one. */
GLOBAL(ruby_find_method, __u64, address)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c)
        return false;
    struct ruby_scope scope;
    for (int i = 0; i < RUBY_MAX_NESTED_BLOCKS; i++) {
        if (!ruby_read_scope(s, &scope, address) || scope.flags & RUBY_IS_METHOD_SCOPE)
            break;
        address = scope.outer & ~RUBY_SCOPE_TAG_BITS;
    }
    c->found = scope.flags & RUBY_IS_METHOD_SCOPE ? scope.method : 0;
    __u64 type = c->found ? RUBY_INTERNAL_TYPE(nearby_word(s, c->found)) : 0;
    if (type == RUBY_SPECIAL_VARIABLES) {
        c->found = read_user_word(c->found + c->ruby.specials_method);
        type = c->found ? RUBY_INTERNAL_TYPE(read_user_word(c->found)) : 0;
    }
    return type == RUBY_METHOD;
}

INLINE __u64 count_bits(__u64 word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* How many entries of a line table begin at or before a position. The index has that number for the
 * first 54 positions, nine to a word. Then it has a bit for each, in blocks of 512 with the count
 * so far and with a count of 9 bits for each word but the first. */
INLINE __u64 ruby_rank(struct scratch *s, __u64 index, __u64 position)
{
    if (position < 54)
        return nearby_word(s, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
    position -= 54;
    __u64 block = index + 48 + position / 512 * 80, word = position % 512 / 64;
    __u64 rank = (__u32)read_user_word(block);
    rank += word ? read_user_word(block + 8) >> (word - 1) * 9 & 0x1ff : 0;
    return rank + count_bits(read_user_word(block + 16 + 8 * word) << (63 - position % 64));
}

/* In the body that is loaded. The instruction is the one after that which runs. */
GLOBAL(ruby_find_line, __u64, instruction)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c)
        return 0;
    const struct ruby_layout *at = &c->ruby;
    __u64 position = (instruction - LOADED(__u64, at->body_instructions)) / 8;
    __u32 entries = LOADED(__u32, at->body_line_count);
    if (position > LOADED(__u32, at->body_length))
        return 0;
    __u64 rank =
        entries > 1 ? ruby_rank(s, LOADED(__u64, at->body_line_index), position - !!position) : 1;
    if (rank - 1 < entries)
        READ_NEARBY(s, &c->line, LOADED(__u64, at->body_lines) + (rank - 1) * at->line_bytes);
    return 0;
}

/* Sets c->line and begins the text, and finds the label. Returns whether it could be read. */
GLOBAL(ruby_read_code, __u64, code, __u64, instruction)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    struct code_text *text = code_text(s);
    if (!c || !text || !load_object(s, code, c->ruby.code_body) ||
        RUBY_INTERNAL_TYPE(LOADED(__u64, 0)) != RUBY_CODE ||
        !load_object(s, LOADED(__u64, c->ruby.code_body), c->ruby.body_line_index))
        return false;
    ruby_find_line(s, instruction);
    __u64 label = LOADED(__u64, c->ruby.body_label), file = LOADED(__u64, c->ruby.body_file);
    /* A file's name, or a pair of that and its real path. */
    if (begin_file(c, text, file) &&
        ruby_add_string(s, c, ruby_find_element(s, file, 0) ? c->found : file, TEXT_FILE))
        end_file(c, text);
    c->found = label;
    return true;
}

/* The same for a method that is written in C. */
GLOBAL(ruby_read_c_method, __u64, method)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    struct code_text *text = code_text(s);
    if (!c || !text || !method)
        return false;
    begin_file(c, text, 0);
    __u64 definition = read_user_word(method + c->ruby.method_definition);
    return ruby_find_name(s, c,
                          ruby_serial(c, read_user_word(definition + c->ruby.definition_name)));
}

/* Takes the frame at c->next, and returns whether there are more. */
GLOBAL(ruby_take_frame)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c || c->next >= c->end)
        return false;
    const struct ruby_layout *at = &c->ruby;
    if (!load_object(s, c->next, at->frame_scope))
        return break_chain(s);
    c->next += at->frame_bytes;
    __u64 flags = nearby_word(s, LOADED(__u64, at->frame_scope));
    __u64 kind = RUBY_FRAME_KIND(flags);
    /* An extension's Init function runs under a file's frame without an instruction. */
    if (kind == RUBY_C_BLOCK || kind == RUBY_DUMMY || (kind == RUBY_C_METHOD && !at->symbols) ||
        (kind == RUBY_FILE && !LOADED(__u64, at->frame_instruction)))
        return true;

    c->is_entry = flags & RUBY_IS_ENTRY;
    c->line = c->detail = 0;
    __u64 method = ruby_find_method(s, LOADED(__u64, at->frame_scope)) ? c->found : 0;
    bool is_named = (kind == RUBY_C_METHOD ? ruby_read_c_method(s, method)
                                           : ruby_read_code(s, LOADED(__u64, at->frame_code),
                                                            LOADED(__u64, at->frame_instruction)));
    c->label = c->found;
    c->line = c->handler_line ?: c->line;
    c->handler_line = kind == RUBY_HANDLER ? c->line : 0;
    if (kind == RUBY_HANDLER && !c->is_entry)
        return true;
    if (is_named)
        ruby_add_class(s, c, method);
    is_named = is_named && ruby_add_string(s, c, c->label, TEXT_FUNCTION);
    return add_chain_frame(s, is_named ? 0 : CHAIN_UNREADABLE(RUNTIME_RUBY));
}

/* A thread points back to the context of the fiber that it runs. */
INLINE bool ruby_is_context(struct chain *c, __u64 context)
{
    const struct ruby_layout *at = &c->ruby;
    __u64 thread = RUBY_IS_ON ? read_user_word(context + at->context_thread) : 0;
    if (!may_be_pointer(thread) || read_user_word(thread + at->thread_context) != context ||
        !read_user(&c->object, at->context_thread, context))
        return false;
    c->next = LOADED(__u64, at->context_frame);
    c->end = LOADED(__u64, at->context_stack) + 8 * LOADED(__u64, at->context_stack_words);
    return c->next > LOADED(__u64, at->context_stack) && c->next < c->end &&
           (c->end - c->next) % at->frame_bytes == 0;
}

THREAD_STATE(ruby_find_context, ruby_is_context)

/* Returns whether the thread has frames. What it has learned is a symbol and a slot. */
GLOBAL(ruby_start)
{
    struct chain *c = RUBY_IS_ON && begin_chain(s, RUNTIME_RUBY) ? chain(s) : 0;
    __u64 learned = s->sightings[RUNTIME_RUBY].learned;
    __u32 slot = c ? ruby_find_context(s, c, (__u32)learned) : 0;
    if (!slot)
        return false;
    const struct ruby_layout *at = &c->ruby;
    /* The outermost is no frame. */
    c->end -= at->frame_bytes;

    c->owner = c->owner_name = c->is_singleton = c->handler_line = 0;
    c->path_name = learned >> 32;
    if (!c->path_name && !at->class_path)
        ruby_find_path_name(s, c, RUBY_EARLY_SYMBOLS);
    if (at->machine_shapes) {
        __u64 thread = read_user_word(c->state + at->context_thread);
        c->names = read_user_word(read_user_word(thread + at->thread_machine) + at->machine_shapes +
                                  RUBY_LARGER_MUTEXES_BYTES);
    }
    keep_learned(s, RUNTIME_RUBY, (__u64)c->path_name << 32 | slot);
    return true;
}
