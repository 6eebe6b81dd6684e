/* Names a function, from its SharedFunctionInfo: all closures and tiers of it have the same one.
 *
 * That takes some twenty reads, so the result is kept. Its key is read again for each frame: the
 * script's id, which an isolate never gives out twice, and the function's number in that script. */
#pragma once

#include "bpf/runtimes/v8_lines.h"

#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SCOPE_SLOTS 8
#define V8_SCOPE_LOCAL_COUNT 2
#define V8_SCOPE_START 3 /* where the locals begin after it */
#define V8_MAX_LISTED_LOCALS 75

/* A SharedFunctionInfo, from its script on. */
struct v8_shared_tail {
    __u64 script, unused;
    __u32 flags, number;
};

/* A function's ScopeInfo, after its locals. From V8 12.8 the start is elsewhere. */
struct v8_scope_tail {
    __u64 name, slot, inferred_name, start;
};

/* Before V8 12, a debugger or a count of coverage puts a DebugInfo in between. */
INLINE bool v8_load_script(struct v8_scratch *v8, __u64 script)
{
    if (script == v8->script_address)
        return true;
    v8->script_address = 0;
    if (!read_user(&v8->script, sizeof(v8->script), script - 1))
        return false;
    if (v8->script.map != v8->script_map) {
        __u32 type = v8_type(script);
        if (type == v8->layout.script_type)
            v8->script_map = v8->script.map;
        else if (type != v8->layout.debug_info_type ||
                 !read_user(&v8->script, sizeof(v8->script),
                            v8_field(script, V8_DEBUG_INFO_SCRIPT) - 1))
            return false;
    }
    v8->script_address = script;
    v8->script_key = hash_add(hash_add(v8->thread, script), v8->script.id);
    return true;
}

/* Takes it in hand. Returns whether it has a script, as a built-in has not. */
GLOBAL(v8_load_function, __u64, shared)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !v8_is_pointer(shared))
        return false;
    if (shared == v8->shared)
        return true;
    v8->shared = v8->frame = 0;
    struct v8_shared_tail tail;
    if (!READ_NEARBY(s, &tail, shared - 1 + v8->layout.shared_script) ||
        !v8_is_pointer(tail.script) || !v8_load_script(v8, tail.script))
        return false;
    v8->shared = shared;
    v8->is_top_level = !tail.number;
    v8->function_key = v8_key_near(hash_add(hash_add(v8->script_key, shared), tail.number),
                                   v8->script_key, tail.number);
    return true;
}

GLOBAL(v8_is_string, __u64, word)
{
    return V8_IS_ON && v8_type(word) < V8_FIRST_NON_STRING;
}

/* Sets `position`, and `candidate` to the name or 0. A function that runs has a ScopeInfo. */
GLOBAL(v8_read_scope)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || v8_type(v8->shared) != v8->layout.shared_type)
        return false;
    __u64 scope = v8_field(v8->shared, v8->layout.shared_name);
    if (v8_type(scope) != v8->layout.scope_type)
        return false;
    v8->position = v8->candidate = 0;
    if (v8->is_top_level)
        return true;
    __u64 slots = scope - 1 + V8_SCOPE_SLOTS, first = v8->layout.scope_first_local;
    __u64 locals = read_user_word(slots + 8 * V8_SCOPE_LOCAL_COUNT) >> 32;
    __u64 names = locals < V8_MAX_LISTED_LOCALS ? locals : 1;
    struct v8_scope_tail *tail = (void *)v8->block;
    if (!read_user(tail, sizeof(*tail), slots + 8 * (first + names + locals)))
        return false;

    __u64 start = first > V8_SCOPE_START ? read_user_word(slots + 8 * V8_SCOPE_START) : tail->start;
    v8->position = start >> 32;
    v8->candidate = v8_is_string(s, tail->name) && v8_string_length(tail->name) ? tail->name
                    : v8_is_string(s, tail->inferred_name) ? tail->inferred_name
                                                           : 0;
    return true;
}

/* Sends the names, and sets `frame`. */
GLOBAL(v8_send_function)
{
    struct v8_scratch *v8 = v8_if_on(s);
    struct code_text *text = code_text(s);
    if (!v8 || !text)
        return 0;
    text->end = empty_text();
    if ((v8->candidate && !v8_add_string(s, v8, v8->candidate, TEXT_FUNCTION)) ||
        (v8_is_string(s, v8->script.name) && !v8_add_string(s, v8, v8->script.name, TEXT_FILE)))
        return 0;
    /* A line that was not found is tried again in the next sample. */
    if (name_code(s, RUNTIME_V8, v8->line) && v8->line)
        v8_keep(v8->function_key, text->head.id, v8_epoch(s), v8->line);
    v8->frame = text->head.id;
    return 0;
}

/* Sets `line` if it is known, and `frame` if the names have been sent in this epoch. */
INLINE bool v8_recall_function(const struct scratch *s, struct v8_scratch *v8)
{
    bool is_known = v8_recall(v8, v8->function_key);
    v8->line = is_known ? v8->memo.words[2] : 0;
    v8->frame = is_known && v8->memo.words[1] == v8_epoch(s) ? v8->memo.words[0] : 0;
    return v8->frame;
}

/* The frame of the function in hand. The calls stand side by side, since levels are scarce. */
INLINE __u64 v8_function_frame(struct scratch *s, struct v8_scratch *v8)
{
    if (v8->frame || v8_recall_function(s, v8))
        return v8->frame;
    v8->frame = V8_UNREADABLE_FUNCTION;
    if (v8_read_scope(s)) {
        if (!v8->line)
            v8_find_line(s);
        v8_send_function(s);
    }
    return v8->frame;
}
