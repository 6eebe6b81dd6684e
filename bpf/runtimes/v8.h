/* V8, a step runtime. See docs/internals/v8.md.
 *
 * Its code is generated, or is a built-in: one of a long stretch in the file, which includes the
 * interpreter. All of it keeps a frame pointer. Below the saved one stands a frame's type, doubled;
 * or else a context and the function. So a name comes from the frame, and not from the address. */
#pragma once

#include "bpf/runtimes/perf_map.h"
#include "bpf/runtimes/v8_code.h"
#include "bpf/runtimes/v8_early.h"

#define V8_FRAME_HEAD_BYTES 16
#define V8_ENTRY_FRAME 1
#define V8_CONSTRUCT_ENTRY_FRAME 2

/* The register with the function that is being entered; how far into baseline code it calls for its
 * frame; and the registers that the entry from C++ saves above its frame pointer. */
#ifdef TARGET_x86_64
#define V8_REG_FUNCTION 5
#define V8_FRAMELESS_OFFSETS 16
#define V8_ENTRY_SAVED_BYTES 0
#else
#define V8_REG_FUNCTION 1
#define V8_REG_LINK 30
#define V8_FRAMELESS_OFFSETS 12
#define V8_ENTRY_SAVED_BYTES 144
#endif

enum v8_sort {
    V8_FOREIGN, /* not a frame of V8's */
    V8_SCRIPTED,
    V8_TYPED,
    V8_OTHER, /* a built-in function's, or one that is being built */
};

GLOBAL(v8_begin)
{
    struct v8_scratch *v8 = v8_if_on(s);
    const struct v8_layout *layout = (void *)layout_of(s, RUNTIME_V8);
    if (!v8)
        return 0;
    v8->layout = layout ? *layout : (struct v8_layout){0};
    struct task_struct *task = (void *)s->task;
    v8->thread = hash_add(s->image, BPF_CORE_READ(task, start_time));
    v8->shared = v8->script_address = v8->links_end = v8->is_amid = 0;
    v8->script_map = 1;
    v8->blocks_left = V8_BLOCKS_IN_SAMPLE;
    return 0;
}

/* Returns the enum v8_sort of the frame at the frame pointer. Sets `outer` or `frame_type`. */
GLOBAL(v8_read_frame)
{
    struct v8_scratch *v8 = v8_if_on(s);
    __u64 fp, context, function;
    if (!v8 || !unwind_fetch(s, &s->cursor.fp, &fp) || fp - s->cursor.sp > UNWIND_MAX_FRAME_BYTES)
        return V8_FOREIGN;
    v8->outer = v8->frame_type = v8->inlining = v8->stream = v8->is_frameless = 0;
    if (fp - s->cursor.sp < V8_FRAME_HEAD_BYTES)
        return V8_OTHER;
    if (!unwind_read(s, fp - 16, &function) || !unwind_read(s, fp - 8, &context))
        return V8_FOREIGN;
    if (!v8_is_pointer(context)) {
        v8->frame_type = context / 2;
        return V8_TYPED;
    }
    v8->outer =
        v8_is_pointer(function) ? nearby_word(s, function - 1 + v8->layout.function_shared) : 0;
    return v8_load_function(s, v8->outer) ? V8_SCRIPTED : V8_OTHER;
}

GLOBAL(v8_leave_frame)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || unwind_frame_pointer(s, &s->cursor) != UNWIND_MOVED)
        return UNWIND_FAILED;
    if (V8_ENTRY_SAVED_BYTES &&
        (v8->frame_type == V8_ENTRY_FRAME || v8->frame_type == V8_CONSTRUCT_ENTRY_FRAME))
        s->cursor.sp += V8_ENTRY_SAVED_BYTES;
    return UNWIND_MOVED;
}

/* Sets `candidate` to where code that has no frame would return. */
GLOBAL(v8_guess_return_address)
{
    struct v8_scratch *v8 = v8_if_on(s);
    struct unwind_cursor *cursor = &s->cursor;
    __u64 word = 0;
    if (!v8)
        return 0;
#ifdef TARGET_x86_64
    if (unwind_read(s, cursor->sp, &word) && word == cursor->fp.word)
        unwind_read(s, cursor->sp + 8, &word);
#else
    unwind_register(s, cursor, V8_REG_LINK, &word);
#endif
    v8->candidate = arch_code_address(word);
    return 0;
}

/* From code that has no frame to the frame at the frame pointer. The return address may be in any
 * register; then the cursor keeps its own, which will have no inlined functions. */
INLINE enum unwind_result v8_leave_frameless(struct scratch *s, struct v8_scratch *v8)
{
    v8_guess_return_address(s);
    bool is_code = mapping_holds(&s->code, v8->candidate) || find_code(s, v8->candidate);
    bool is_v8 = s->code.table == TABLE_JIT ||
                 (s->code.runtime == RUNTIME_V8 && v8_is_builtin(v8, &s->code, v8->candidate));
    s->cursor.pc = is_code && is_v8 ? v8->candidate : s->cursor.pc + 1;
    s->cursor.interrupted = false;
    return UNWIND_MOVED;
}

/* For a leaf in generated code, after v8_find_code(). Returns whether it is in the prologue or the
 * epilogue of a function, which is `outer` then. */
GLOBAL(v8_is_between_frames)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !v8->stream)
        return false;
    __u64 shared = v8->code_shared, function;
    if (!shared && v8_offset_in_code(v8, s->cursor.pc) < V8_FRAMELESS_OFFSETS &&
        unwind_register(s, &s->cursor, V8_REG_FUNCTION, &function))
        shared = v8_field(function, v8->layout.function_shared);
    if (shared == v8->outer || !v8_load_function(s, shared))
        return false;
    v8->outer = shared;
    v8->is_frameless = s->cursor.fp.word - s->cursor.sp >= V8_FRAME_HEAD_BYTES;
    return true;
}

/* Returns the enum v8_sort of the code at the cursor, which is generated, and sets `inlining`. */
INLINE int v8_examine_code(struct scratch *s, struct v8_scratch *v8, int sort)
{
    if (!s->cursor.interrupted && (sort != V8_SCRIPTED || v8_recall_call(s)))
        return sort;
    v8_find_code(s, unwind_address(&s->cursor));
    if (s->cursor.interrupted && v8_is_between_frames(s))
        return V8_SCRIPTED;
    /* A tick tends to land just after the instruction that took the time. */
    if (sort == V8_SCRIPTED && v8->code_shared == v8->outer &&
        v8_find_inlining(s, s->cursor.pc - 1) && !s->cursor.interrupted && v8_find_translation(s))
        v8_list_translation(s);
    if (!s->cursor.interrupted)
        v8_keep_call(s, v8);
    else if (v8->inlining)
        v8_confirm_inlining(s, v8);
    return sort;
}

/* Generated code that is no function's: a regular expression, or the copy that V8 makes of its
 * built-ins where it cannot map them twice. The rest, WebAssembly too, is left to a perf map. */
GLOBAL(v8_add_stub, int, sort)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8)
        return false;
    bool is_typed =
        sort == V8_TYPED && v8->frame_type < 64 && v8->layout.own_frame_types >> v8->frame_type & 1;
    if (is_typed ? v8->frame_type == v8->layout.regexp_frame_type
                 : v8->stream && !v8->layout.regexp_frame_type)
        add_frame(s, V8_REGEXP);
    else if (is_typed || v8_type(v8->outer) == v8->layout.shared_type)
        add_frame(s, V8_COPIED_BUILTIN);
    else
        return false;
    return true;
}

/* Adds the next function of the frame at the cursor, from the innermost. */
INLINE void v8_add_function(struct scratch *s, struct v8_scratch *v8)
{
    v8->is_amid = v8->inlining != 0;
    bool is_read = v8->is_amid ? v8_load_inlined(s)
                               : v8->outer == v8->shared || v8_load_function(s, v8->outer);
    __u64 frame = is_read ? v8_function_frame(s, v8) : V8_UNREADABLE_FUNCTION;
    add_frame(s, frame | (v8->is_amid ? FRAME_IS_INLINED : 0));
}

INLINE enum unwind_result v8_step(struct scratch *s)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8)
        return UNWIND_DECLINED;
    if (begins_runtime(s, RUNTIME_V8))
        v8_begin(s);
    __u64 address = unwind_address(&s->cursor);
    bool is_generated = s->code.table == TABLE_JIT;
    if (!is_generated && !v8_is_builtin(v8, &s->code, address)) {
        if (s->code.table != TABLE_NOT_LOADED || !v8_can_do_without_table(s, v8))
            return UNWIND_DECLINED;
        add_frame(s, mapping_frame(&s->code, address));
        v8->frame_type = 0;
        return s->cursor.interrupted && leave_frameless_code(s) ? UNWIND_MOVED : v8_leave_frame(s);
    }

    int sort = v8->is_amid ? V8_SCRIPTED : v8_read_frame(s);
    if (sort != V8_FOREIGN && is_generated && !v8->is_amid)
        sort = v8_examine_code(s, v8, sort);
    if (sort == V8_FOREIGN)
        return UNWIND_DECLINED;

    if (sort == V8_SCRIPTED && (is_generated || !s->cursor.interrupted)) {
        v8_add_function(s, v8);
        if (v8->is_amid)
            return UNWIND_MOVED;
    } else if (is_generated) {
        if (!v8_add_stub(s, sort))
            return UNWIND_DECLINED;
        if (s->cursor.interrupted && leave_frameless_code(s))
            return UNWIND_MOVED;
    } else if (sort == V8_SCRIPTED || !s->cursor.interrupted || s->code.table == TABLE_NOT_LOADED) {
        add_frame(s, mapping_frame(&s->code, address));
        v8->is_frameless = sort == V8_SCRIPTED;
    } else {
        /* The file's table knows whether this built-in has a frame. */
        return UNWIND_DECLINED;
    }
    return v8->is_frameless ? v8_leave_frameless(s, v8) : v8_leave_frame(s);
}
