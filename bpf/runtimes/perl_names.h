/* The names of Perl's subs, packages and files. */
#pragma once

#include "bpf/runtimes/chain.h"

#define PERL_IS_ON RUNTIME_IS_ON(RUNTIME_PERL)

/* A value is the address of its body, a count, and flags that begin with its type. */
#define PERL_TYPE_AT 12
#define PERL_GLOB 9
#define PERL_ARRAY 11
#define PERL_HASH 12
#define PERL_SUB 13
#define PERL_FORMAT 14

/* A name is a hash, a length, the bytes, a NUL, and flags. */
#define PERL_NAME_LENGTH_AT 4
#define PERL_NAME_DATA_AT 8
#define PERL_NAME_IS_UTF_8 1
/* Without threads, a file's name is that of a glob, after "_<". */
#define PERL_FILE_PREFIX_BYTES 2

/* Loads the body of a value of either type, and returns whether it is one. */
GLOBAL(perl_load_body, __u64, value, __u32, types, __u32, last_field)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    if (!c || !read_nearby(s, &c->object, 24, value) ||
        !(types >> LOADED(__u8, PERL_TYPE_AT) % 32 & 1))
        return false;
    c->found = LOADED(__u64, c->perl.hash_buckets);
    c->body = LOADED(__u64, 0);
    return read_nearby(s, &c->object, (__u8)last_field + 8, c->body);
}

INLINE bool perl_add_name(struct scratch *s, __u64 name, enum text_role role)
{
    __u32 length = nearby_word(s, name) >> 8 * PERL_NAME_LENGTH_AT;
    __u8 flags;
    return length && READ_NEARBY(s, &flags, name + PERL_NAME_DATA_AT + length + 1) &&
           add_text(s, name + PERL_NAME_DATA_AT, length,
                    TEXT_FORM(role, flags & PERL_NAME_IS_UTF_8 ? TEXT_UTF_8 : TEXT_LATIN_1));
}

INLINE bool perl_is_statement(const struct chain *c, __u64 op)
{
    return op && read_user_word(op + c->perl.op_function) == c->statement_function;
}

/* Begins the text with a statement's file, and sets c->line. Returns whether it has one. */
GLOBAL(perl_read_statement, __u64, statement)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    struct code_text *text = code_text(s);
    if (!c || !text)
        return false;
    const struct perl_layout *at = &c->perl;
    load_object(s, statement, at->statement_file);
    c->line = LOADED(__u32, at->statement_line);
    __u64 file = LOADED(__u64, at->statement_file);
    if (!begin_file(c, text, file))
        return text->end.bytes != 0;
    if (!at->is_threaded) {
        if (!perl_load_body(s, file, 1 << PERL_GLOB, at->glob_name))
            return false;
        file = LOADED(__u64, at->glob_name) + PERL_NAME_DATA_AT + PERL_FILE_PREFIX_BYTES;
    }
    __u32 length = c_string_length(s, file);
    if (!length || !add_text(s, file, length, TEXT_FORM(TEXT_FILE, TEXT_UTF_8)))
        return false;
    end_file(c, text);
    return true;
}

/* A package that has been deleted has no name, and one that has been aliased has several. */
GLOBAL(perl_add_package, __u64, package)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    if (!c || !package || !perl_load_body(s, package, 1 << PERL_HASH, c->perl.hash_last))
        return false;
    const struct perl_layout *at = &c->perl;
    __u64 extras = at->hash_extras ? c->body + at->hash_extras
                                   : c->found + 8 * (LOADED(__u64, at->hash_last) + 1);
    if (!load_object(s, extras, at->extras_name_count))
        return false;
    __u64 name = LOADED(__u64, at->extras_name);
    if (LOADED(__u32, at->extras_name_count))
        name = read_user_word(name);
    return name && perl_add_name(s, name, TEXT_CLASS);
}

/* Sets c->name, and finds the package. A lexical sub, and most outside of main, have no glob. */
GLOBAL(perl_read_sub, __u64, sub)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    if (!c || !perl_load_body(s, sub, 1 << PERL_SUB | 1 << PERL_FORMAT, c->perl.sub_flags))
        return false;
    const struct perl_layout *at = &c->perl;
    __u64 name = LOADED(__u64, at->sub_glob), package = LOADED(__u64, at->sub_package);
    __u32 flags = LOADED(__u32, at->sub_flags);
    __u64 start = LOADED(__u64, at->sub_start);
    if (flags & at->is_anonymous && perl_is_statement(c, start))
        read_user(&c->detail, sizeof(c->detail), start + at->statement_line);
    if (!(flags & at->is_named)) {
        if (!perl_load_body(s, name, 1 << PERL_GLOB, at->glob_package))
            return false;
        name = LOADED(__u64, at->glob_name);
        package = LOADED(__u64, at->glob_package);
    }
    c->found = package;
    c->name = name;
    return true;
}

GLOBAL(perl_add_sub_name)
{
    struct chain *c = PERL_IS_ON ? chain(s) : 0;
    return c && perl_add_name(s, c->name, TEXT_FUNCTION);
}

INLINE bool perl_add_sub(struct scratch *s, struct chain *c, __u64 sub)
{
    struct code_text *text = code_text(s);
    if (!text || !perl_read_sub(s, sub))
        return false;
    if (begin_class(c, text, c->found))
        end_class(c, text, perl_add_package(s, c->found));
    return perl_add_sub_name(s);
}
