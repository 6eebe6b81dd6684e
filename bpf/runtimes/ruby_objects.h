/* Ruby's strings, symbols and classes. Each function leaves its result in c->found. */
#pragma once

#include "bpf/runtimes/chain.h"

#define RUBY_IS_ON RUNTIME_IS_ON(RUNTIME_RUBY)

/* An object begins with its flags. */
#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_CLASS 2
#define RUBY_MODULE 3
#define RUBY_STRING 5
#define RUBY_ARRAY 7
#define RUBY_STRING_HAS_POINTER 0x2000
#define RUBY_ARRAY_IS_EMBEDDED 0x2000
#define RUBY_3_1_EMBEDDED_LENGTH(flags) ((flags) >> 14 & 0x1f)
#define RUBY_3_2_SHAPE(flags) ((flags) >> 32)
/* With the kind of an internal object. */
#define RUBY_INTERNAL_TYPE(flags) ((flags)&0xf01f)
#define RUBY_SPECIAL_VARIABLES 0x201a
#define RUBY_METHOD 0x601a
#define RUBY_CODE 0x701a

/* Arrays of this many symbols, with a name and an object for each, are the elements of another. */
#define RUBY_SYMBOLS_PER_ARRAY 512
#define RUBY_SYMBOL_KIND_BITS 4
#define RUBY_EARLY_SYMBOLS 128
#define RUBY_MAX_CLASS_VARIABLES 128
/* A hash, a name and a value. */
#define RUBY_ENTRY_BYTES 24
/* The layouts are those of x86-64, and in 3.2 two of these come before the shapes. */
#ifdef TARGET_aarch64
#define RUBY_LARGER_MUTEXES_BYTES 16
#else
#define RUBY_LARGER_MUTEXES_BYTES 0
#endif

/* Finds the bytes, and returns one more than their number; 0 if it is no string. */
GLOBAL(ruby_locate_string, __u64, string)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c || !read_nearby(s, &c->object, c->ruby.string_pointer + 8, string))
        return 0;
    const struct ruby_layout *at = &c->ruby;
    __u64 flags = LOADED(__u64, 0), length = LOADED(__u64, at->string_length);
    c->found = LOADED(__u64, at->string_pointer);
    if (!(flags & RUBY_STRING_HAS_POINTER)) {
        c->found = string + at->string_embedded;
        length = at->version == 301 ? RUBY_3_1_EMBEDDED_LENGTH(flags) : length;
    }
    return RUBY_TYPE(flags) == RUBY_STRING ? MIN(length, TEXT_PIECE_BYTES) + 1 : 0;
}

INLINE bool ruby_add_string(struct scratch *s, struct chain *c, __u64 string, enum text_role role)
{
    __u32 length = ruby_locate_string(s, string);
    return length && add_text(s, c->found, length - 1, TEXT_FORM(role, TEXT_UTF_8));
}

/* Returns whether it is an array. */
GLOBAL(ruby_find_element, __u64, array, __u32, index)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c || !read_user(&c->object, c->ruby.array_pointer + 8, array) ||
        RUBY_TYPE(LOADED(__u64, 0)) != RUBY_ARRAY)
        return false;
    __u64 elements = LOADED(__u64, 0) & RUBY_ARRAY_IS_EMBEDDED
                         ? array + c->ruby.array_embedded
                         : LOADED(__u64, c->ruby.array_pointer);
    c->found = read_user_word(elements + 8ULL * index);
    return true;
}

/* Finds the string of the symbol with this serial number. */
INLINE bool ruby_find_name(struct scratch *s, struct chain *c, __u32 serial)
{
    return c->ruby.symbols &&
           ruby_find_element(s, read_user_word(c->bias + c->ruby.symbols + c->ruby.symbols_names),
                             serial / RUBY_SYMBOLS_PER_ARRAY) &&
           ruby_find_element(s, c->found, serial % RUBY_SYMBOLS_PER_ARRAY * 2);
}

INLINE __u32 ruby_serial(const struct chain *c, __u64 id)
{
    return id > c->ruby.last_operator ? id >> RUBY_SYMBOL_KIND_BITS : id;
}

/* Up to 3.2, a class has its name, and a singleton class its object, among its instance variables.
 * In 3.1 they are a table, and in 3.2 an array whose names are a list of shapes. c->found begins as
 * the first entry or shape, and c->names as the table's end or as all the shapes. */
INLINE bool ruby_ends_variables(struct chain *c)
{
    const struct ruby_layout *at = &c->ruby;
    __u64 place = c->found;
    __u32 serial = c->wanted;
    c->found = 0;
    if (at->version == 301) {
        __u64 entry[RUBY_ENTRY_BYTES / 8];
        if (place == c->names || !read_user(entry, sizeof(entry), place))
            return true;
        c->found = ruby_serial(c, entry[1]) == serial ? entry[2] : place + sizeof(entry);
        return ruby_serial(c, entry[1]) == serial;
    }
    if (!read_user(&c->object, at->shape_bytes, place) || !LOADED(__u32, at->shape_count))
        return true;
    if (ruby_serial(c, LOADED(__u64, at->shape_name)) != serial) {
        c->found = c->names + (__u64)LOADED(__u32, at->shape_parent) * at->shape_bytes;
        return false;
    }
    __u64 index = LOADED(__u32, at->shape_count) - 1;
    c->found = read_user_word(read_user_word(c->class + at->class_variables) + 8 * index);
    return true;
}

LOOP_WITH(ruby_search_variables, RUBY_MAX_CLASS_VARIABLES, chain(s),
          !RUBY_IS_ON || ruby_ends_variables(with))

INLINE __u64 ruby_variable(struct scratch *s, struct chain *c, __u64 class, __u32 serial)
{
    const struct ruby_layout *at = &c->ruby;
    if (at->version == 301) {
        __u64 extension = read_user_word(class + at->class_variables);
        __u64 table = read_user_word(extension + at->extension_table);
        c->found = table ? read_user_word(table + at->table_entries) : 0;
        c->names = table ? c->found + read_user_word(table + at->table_end) * RUBY_ENTRY_BYTES : 0;
    } else {
        c->found = c->names + RUBY_3_2_SHAPE(read_user_word(class)) * at->shape_bytes;
    }
    c->class = class;
    c->wanted = serial;
    ruby_search_variables(s, c, RUBY_MAX_CLASS_VARIABLES);
    return c->found;
}

/* Sets c->owner_name to the name of c->owner, or to 0; and whether its methods are a class's own.
 */
GLOBAL(ruby_name_owner)
{
    struct chain *c = RUBY_IS_ON ? chain(s) : 0;
    if (!c)
        return 0;
    const struct ruby_layout *at = &c->ruby;
    __u64 class = c->owner, singleton = at->is_singleton | RUBY_CLASS;
    c->owner_name = 0;
    c->is_singleton = (read_user_word(class) & (at->is_singleton | RUBY_TYPE(~0))) == singleton;
    if (c->is_singleton) {
        class = at->class_attached ? read_user_word(class + at->class_attached)
                                   : ruby_variable(s, c, class, ruby_serial(c, at->attached_name));
        __u64 type = RUBY_TYPE(read_user_word(class));
        if (type != RUBY_CLASS && type != RUBY_MODULE)
            return 0;
    }
    c->owner_name = at->class_path ? read_user_word(class + at->class_path)
                                   : ruby_variable(s, c, class, c->path_name);
    return 0;
}

/* That of the method, which may be 0. Many frames are of the class of the one before. */
INLINE void ruby_add_class(struct scratch *s, struct chain *c, __u64 method)
{
    struct code_text *text = code_text(s);
    __u64 owner = method ? nearby_word(s, method + c->ruby.method_class) : 0;
    if (method && owner != c->owner) {
        c->owner = owner;
        ruby_name_owner(s);
    }
    c->detail = method && c->is_singleton;
    if (text && begin_class(c, text, method ? c->owner_name : 0))
        end_class(c, text, ruby_add_string(s, c, c->owner_name, TEXT_CLASS));
}

/* Returns whether the search ends. */
INLINE bool ruby_is_path_name(struct scratch *s, struct chain *c, __u32 serial)
{
    const union {
        char text[16];
        __u64 words[2];
    } wanted = {"__classpath__"};
    __u64 words[2] = {0};
    if (!ruby_find_name(s, c, serial) ||
        ruby_locate_string(s, c->found) != sizeof("__classpath__") ||
        !read_user(words, sizeof("__classpath__") - 1, c->found) || words[0] != wanted.words[0] ||
        words[1] != wanted.words[1])
        return false;
    return c->path_name = serial;
}

/* Sets c->path_name. It is among the first symbols that Ruby makes as it starts. */
LOOP_WITH(ruby_find_path_name, RUBY_EARLY_SYMBOLS, chain(s),
          !RUBY_IS_ON ||
              ruby_is_path_name(s, with, ((struct chain *)with)->ruby.symbols_at_start + index))
