/* PHP's frames: a list from the executor's globals. All is read anew in each sample, since without
 * opcache each request's functions take the addresses of the last one's. */
#pragma once

#include "bpf/runtimes/chain.h"

#define PHP_IS_ON RUNTIME_IS_ON(RUNTIME_PHP)
#define PHP_STRING_TYPE_AT 4
#define PHP_TYPE(byte) ((byte)&0xf)
#define PHP_STRING 6
#define PHP_OBJECT 8
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4

/* Where the loop keeps the instruction that it runs. It writes that to the frame only for calls. */
#ifdef TARGET_x86_64
#define PHP_INSTRUCTION_REGISTER 15
#else
#define PHP_INSTRUCTION_REGISTER 28
#endif

GLOBAL(php_add_string, __u64, string, __u32, role)
{
    struct chain *c = PHP_IS_ON ? chain(s) : 0;
    return c && load_object(s, string, c->php.string_length) &&
           PHP_TYPE(LOADED(__u8, PHP_STRING_TYPE_AT)) == PHP_STRING &&
           add_text(s, string + c->php.string_data, LOADED(__u64, c->php.string_length),
                    TEXT_FORM(role, TEXT_UTF_8));
}

INLINE bool php_has_instruction(const struct chain *c, __u64 address)
{
    const struct php_layout *at = &c->php;
    __u64 distance = address - LOADED(__u64, at->function_code);
    return distance < (__u64)LOADED(__u32, at->function_length) * at->instruction_bytes &&
           distance % at->instruction_bytes == 0;
}

/* Of the user's function that is loaded. A frame that has not called yet has an old instruction,
 * and one that an exception leaves has none of its own. */
GLOBAL(php_find_line, __u64, instruction)
{
    struct chain *c = PHP_IS_ON ? chain(s) : 0;
    if (!c)
        return 0;
    __u64 running = s->cursor.regs[PHP_INSTRUCTION_REGISTER];
    bool is_innermost = s->user.depth == c->first_frame;
    if (is_innermost && php_has_instruction(c, running))
        instruction = running;
    c->detail = LOADED(__u32, c->php.function_line);
    c->line = is_innermost ? c->detail : 0;
    if (php_has_instruction(c, instruction))
        READ_NEARBY(s, &c->line, instruction + c->php.instruction_line);
    return 0;
}

/* Gives the loaded function its text, and returns whether it could be read. */
INLINE bool php_name_function(struct scratch *s, struct chain *c, __u64 file)
{
    struct code_text *text = code_text(s);
    __u64 name = LOADED(__u64, c->php.function_name), class = LOADED(__u64, c->php.function_class);
    if (!text)
        return false;
    if (begin_file(c, text, file) && php_add_string(s, file, TEXT_FILE))
        end_file(c, text);
    /* A file that a method includes has that method's class. */
    if (!name)
        return text->end.bytes;
    return (!begin_class(c, text, class) ||
            end_class(c, text,
                      php_add_string(s, nearby_word(s, class + c->php.class_name), TEXT_CLASS))) &&
           php_add_string(s, name, TEXT_FUNCTION);
}

/* Sets c->next to the caller of a generator's frame, and returns whether `yield from` is that call.
 * Only the innermost of such generators is in the list, after which stands a placeholder for the
 * outermost. Each knows the one that waits for it. */
GLOBAL(php_leave_generator, __u64, generator)
{
    struct chain *c = PHP_IS_ON ? chain(s) : 0;
    if (!c)
        return false;
    const struct php_layout *at = &c->php;
    if (!c->placeholder) {
        if (!load_object(s, c->next, at->frame_flags) || LOADED(__u64, at->frame_function) ||
            PHP_TYPE(LOADED(__u8, at->frame_flags)) != PHP_OBJECT)
            return false;
        c->placeholder = c->next;
        c->generator = LOADED(__u64, at->frame_object);
    }
    if (generator == c->generator) {
        c->next = c->placeholder;
        c->placeholder = 0;
        return false;
    }
    __u64 waiter = read_user_word(generator + at->generator_child);
    if ((__u32)read_user_word(generator + at->generator_children) != 1) {
        break_chain(s);
        waiter = c->generator;
    }
    c->next = read_user_word(waiter + at->generator_frame);
    return true;
}

/* Moves on from the frame at c->next, and leaves its function and instruction. Returns whether
 * there was one. */
GLOBAL(php_read_frame)
{
    struct chain *c = PHP_IS_ON ? chain(s) : 0;
    if (!c || !c->next)
        return false;
    const struct php_layout *at = &c->php;
    if (!load_object(s, c->next, at->frame_previous))
        return break_chain(s);
    __u32 flags = LOADED(__u32, at->frame_flags);
    c->function = LOADED(__u64, at->frame_function);
    c->instruction = LOADED(__u64, at->frame_instruction);
    c->next = LOADED(__u64, at->frame_previous);
    c->is_entry = flags & at->is_entry;
    if (c->function && flags & at->is_generator &&
        php_leave_generator(s, LOADED(__u64, at->frame_generator)))
        c->is_entry = false;
    return true;
}

/* Returns whether the chain goes on. */
GLOBAL(php_add_function)
{
    struct chain *c = PHP_IS_ON ? chain(s) : 0;
    if (!c || !c->function)
        return c != 0;
    const struct php_layout *at = &c->php;
    /* An internal function is a smaller structure. */
    bool is_read = load_object(s, c->function, at->function_line);
    if (!is_read)
        load_object(s, c->function, at->function_class);
    __u8 type = LOADED(__u8, 0);
    __u64 file = 0;
    if (type == PHP_INTERNAL_FUNCTION) {
        /* A fiber begins with one that has no name, and during a switch no caller. */
        if (!LOADED(__u64, at->function_name))
            return c->next || break_chain(s);
        c->line = c->detail = c->is_entry = 0;
    } else if (is_read && (type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE)) {
        file = LOADED(__u64, at->function_file);
        php_find_line(s, c->instruction);
    } else {
        return add_chain_frame(s, CHAIN_UNREADABLE(RUNTIME_PHP));
    }
    return add_chain_frame(s, php_name_function(s, c, file) ? 0 : CHAIN_UNREADABLE(RUNTIME_PHP));
}

/* Returns whether the thread has frames. */
GLOBAL(php_start)
{
    struct chain *c = PHP_IS_ON && begin_chain(s, RUNTIME_PHP) ? chain(s) : 0;
    /* There is one list, which is not that of an extension's helper thread. */
    if (!c || !walks_main_thread())
        return false;
    c->placeholder = 0;
    c->next = read_user_word(c->bias + c->php.globals + c->php.globals_frame);
    return c->next != 0;
}
