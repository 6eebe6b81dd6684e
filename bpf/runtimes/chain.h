/* What the walkers of the chain runtimes have in common. Anything that they read may be garbage,
 * which costs the frames that it touches and nothing else. */
#pragma once

#include "bpf/runtimes/chain_shared.h"
#include "bpf/runtimes/code_text.h"
#include "bpf/runtimes/object_start.h"
#include "symbolizer/runtimes/perl/layout.h"
#include "symbolizer/runtimes/php/layout.h"
#include "symbolizer/runtimes/ruby/layout.h"

/* Not every link of a chain is a frame. */
#define MAX_CHAIN_STEPS (4 * MAX_USER_FRAMES)
/* The loop, the inner loop and their helpers. */
#define JIT_CALLERS (2 * RUNTIME_LOOP_PARTS + 1)

struct chain {
    union {
        struct runtime_layout layout;
        struct php_layout php;
        struct ruby_layout ruby;
        struct perl_layout perl;
    };
    __u64 bias;
    __u32 runtime, first_frame;
    __u64 state; /* the thread's */
    __u64 next;  /* link */

    /* The frame in hand. */
    __u32 line, detail, is_entry;
    __u64 file;       /* the object whose name the text begins with */
    __u64 text_class; /* and the one that follows */
    struct text_mark after_file, after_class;
    struct object_start object;
    __u64 found; /* for a global function, which can return only an int */

    union {
        struct {
            __u64 function, instruction;
            __u64 placeholder, generator; /* while the chain passes through `yield from` */
        };
        struct {
            __u64 end, label;
            __u64 owner, owner_name; /* of the last method */
            __u32 is_singleton;
            __u64 class, names; /* in which a variable is looked for */
            __u32 handler_line; /* for the frame whose `rescue` or `ensure` runs */
            __u32 wanted;
            __u32 path_name; /* the symbol __classpath__ */
        };
        struct {
            __u64 outer_stack, contexts, statement, body, name;
            __u64 statement_function; /* what a statement runs */
            __u32 stack_depth;        /* where the frames of this stack begin */
            __u32 has_inner_file, is_between_calls;
            __u32 outermost_kind; /* of the contexts in this stack so far */
        };
    };

    /* Of the native walk, which comes before all that. */
    __u64 fiber;
    struct code_range jit_callers[JIT_CALLERS];
};

/* NULL only to the verifier. table.h defines it. */
INLINE struct chain *chain(struct scratch *s);

/* These two return that the walk does not go on. */
INLINE bool break_chain(struct scratch *s)
{
    s->user.ending = s->user.ending ?: ENDING_BROKEN_CHAIN;
    return false;
}

INLINE bool cut_chain(struct scratch *s)
{
    s->user.ending = s->user.ending ?: ENDING_TRUNCATED;
    return false;
}

INLINE bool has_room_in_chain(struct scratch *s, __u32 first_frame)
{
    return (s->user.depth - first_frame < max_depth && s->user.depth < MAX_USER_FRAMES) ||
           cut_chain(s);
}

INLINE void set_entry_of_last_frame(struct scratch *s, bool is_entry)
{
    __u64 *frame = &s->user_frames[(s->user.depth - 1) % MAX_USER_FRAMES];
    *frame = (*frame & ~FRAME_IS_ENTRY) | (is_entry ? FRAME_IS_ENTRY : 0);
    s->hash = hash_add(s->hash, *frame);
}

/* Returns whether the process has that runtime. */
GLOBAL(begin_chain, __u32, runtime)
{
    runtime = BELOW(RUNTIME_COUNT, runtime);
    const struct runtime_layout *layout = layout_of(s, runtime);
    struct chain *c = layout ? chain(s) : 0;
    if (!c)
        return false;
    c->layout = *layout;
    c->runtime = runtime;
    c->bias = s->sightings[runtime].bias;
    c->first_frame = s->user.depth;
    c->file = 1;
    return true;
}

/* Reads no further than it must, since the object may end where its mapping does. */
GLOBAL(load_object, __u64, address, __u32, last_field)
{
    struct chain *c = chain(s);
    return c && read_nearby(s, &c->object, (__u8)last_field + 8, address);
}

#define LOADED(type, offset) FIELD(type, &c->object, offset)

/* Starts a frame's text. Returns whether the file's name must be added, and then end_file() called.
 * Most frames are in the file of the one before. */
INLINE bool begin_file(struct chain *c, struct code_text *text, __u64 file)
{
    bool is_new = file != c->file;
    text->end = is_new ? empty_text() : c->after_file;
    c->after_file = text->end;
    c->text_class = is_new ? 1 : c->text_class;
    c->file = file;
    return is_new && file;
}

INLINE void end_file(struct chain *c, const struct code_text *text)
{
    c->after_file = text->end;
}

/* The same for the class, or 0, which must come next in every text that has a function. */
INLINE bool begin_class(struct chain *c, struct code_text *text, __u64 class)
{
    bool is_new = class != c->text_class || !takes_shortcuts;
    if (is_new)
        c->after_class = text->end;
    text->end = c->after_class;
    c->text_class = class;
    return is_new && class;
}

/* Returns `is_read`. */
INLINE bool end_class(struct chain *c, const struct code_text *text, bool is_read)
{
    c->after_class = text->end;
    c->text_class = is_read ? c->text_class : 1;
    return is_read;
}

/* Adds the frame in hand, as its text names it or else as `textless`. Returns whether it had room.
 */
GLOBAL(add_chain_frame, __u64, textless)
{
    struct chain *c = chain(s);
    struct code_text *text = code_text(s);
    if (!c || !text || !has_room_in_chain(s, c->first_frame))
        return false;
    if (!textless)
        name_code(s, c->runtime, CHAIN_NUMBER(c->line, c->detail));
    add_frame(s, (textless ?: text->head.id | (c->line & FRAME_PLACE_MASK)) |
                     (c->is_entry ? FRAME_IS_ENTRY : 0));
    return true;
}
