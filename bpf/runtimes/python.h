/* Adds the frames of a CPython interpreter to the user stack whose walk has met its file. Anything
 * that is read may be garbage, which costs the frames that it touches and nothing else. */
#pragma once

#include "bpf/runtimes/chain.h"
#include "bpf/runtimes/python_code.h"

#define MAX_THREAD_STEPS 4096
/* A thread that is found sooner than this is searched for every time, which also notices when it
 * has moved to another subinterpreter. */
#define LONG_SEARCH_STEPS 16
/* From pthread_self() to the thread pointer: 0 on x86-64, the size of the structure on arm64. */
#define MAX_PTHREAD_BYTES 4096
/* From 3.12 on, each eval loop starts with a frame that has no code, and an owner from here on. */
#define FIRST_C_OWNER 3
#define REFERENCE_TAG_BITS 3
#define INSTRUCTION_BYTES 2

/* The state of a thread that took long to find. */
TASK_TABLE(python_threads, __u64);

/* Reads the state at p->thread. If it is this thread's, and runs code, sets p->frame. A state that
 * has not started yet carries the id of the thread that made it. */
WITH_POINTERS int is_own_thread(struct scratch *s, struct python_scratch *p)
{
    if (!PYTHON_IS_ON || !s || !p)
        return false;
    const struct python_layout *at = &p->layout;
    if (!read_object(s, p, p->thread,
                     later(later(at->thread_next, at->thread_id), at->thread_frame)) ||
        p->self - FIELD(__u64, &p->object, at->thread_id) >= MAX_PTHREAD_BYTES)
        return false;
    p->frame = FIELD(__u64, &p->object, at->thread_frame);
    if (at->minor == 11 || at->minor == 12)
        p->frame = read_user_word(p->frame + at->cframe_frame);
    return p->frame != 0;
}

/* Returns whether the search has ended. */
INLINE bool search_step(struct scratch *s, struct python_scratch *p, __u32 index)
{
    const struct python_layout *at = &p->layout;
    p->steps = index;
    if (p->thread) {
        if (is_own_thread(s, p))
            return true;
        p->thread = FIELD(__u64, &p->object, at->thread_next);
        return false;
    }
    if (!p->interpreter)
        return true;
    p->thread = read_user_word(p->interpreter + at->interpreter_threads);
    p->interpreter = read_user_word(p->interpreter + at->interpreter_next);
    return false;
}

LOOP_WITH(search_threads, MAX_THREAD_STEPS, runtime_scratch(s),
          !PYTHON_IS_ON || search_step(s, with, index))

/* The thread-local pointer to a thread's state is NULL while it has released the GIL, so the
 * interpreters' lists are searched. Sets p->frame, to 0 if the thread runs no Python code. */
INLINE void find_thread(struct scratch *s, struct python_scratch *p, __u64 runtime)
{
    p->frame = 0;
    __u64 *known = walked_thread_entry(&python_threads, false);
    p->thread = known ? *known : 0;
    if (p->thread && is_own_thread(s, p))
        return;

    p->thread = 0;
    p->interpreter = read_user_word(runtime + p->layout.runtime_interpreters);
    search_threads(s, p, MAX_THREAD_STEPS);
    bool is_far = p->frame && p->steps >= LONG_SEARCH_STEPS;
    if (is_far && !known)
        known = walked_thread_entry(&python_threads, true);
    if (known)
        *known = is_far ? p->thread : 0;
}

/* The low bits of the frame in p->object. One that has not begun is before its first instruction.
 */
WITH_POINTERS int place_in_code(struct python_scratch *p, __u64 code)
{
    if (!PYTHON_IS_ON || !p)
        return 0;
    const struct python_layout *at = &p->layout;
    bool is_entry = at->minor < 11 || (at->minor == 11 && FIELD(__u8, &p->object, at->frame_owner));
    __s64 index = FIELD(__s32, &p->object, at->frame_instruction);
    __u64 instructions = code + at->code_instructions;
    __u32 copy = at->code_copies ? FIELD(__u32, &p->object, at->frame_copy) : 0;
    if (copy)
        instructions = read_user_word(read_user_word(code + at->code_copies) + 8 * (1ULL + copy));
    if (at->minor > 10)
        index = FIELD(__u64, &p->object, at->frame_instruction) - instructions;
    index = MAX(index, 0);
    index = at->minor == 10 ? (__u64)index : (__u64)index / INSTRUCTION_BYTES;
    return MIN(index, FRAME_PLACE_MASK) | (is_entry ? FRAME_IS_ENTRY : 0);
}

/* Takes the frame at p->frame, and moves on to its caller. Returns whether there is more to do. */
INLINE bool take_python_frame(struct scratch *s, struct python_scratch *p)
{
    const struct python_layout *at = &p->layout;
    if (!read_object(s, p, p->frame,
                     later(later(at->frame_previous, at->frame_code),
                           later(at->frame_instruction, at->frame_owner))))
        return break_chain(s);
    p->frame = FIELD(__u64, &p->object, at->frame_previous);

    __u8 owner = FIELD(__u8, &p->object, at->frame_owner);
    if (at->minor >= 12 && owner >= FIRST_C_OWNER) {
        if (s->user.depth > p->first_frame)
            set_entry_of_last_frame(s, true);
        return p->frame != 0;
    }
    if (!has_room_in_chain(s, p->first_frame))
        return false;

    __u64 code = FIELD(__u64, &p->object, at->frame_code) & ~REFERENCE_TAG_BITS;
    __u64 frame = (__u32)place_in_code(p, code);
    identify_code(s, p, code);
    frame = p->code_id == PYTHON_UNREADABLE_CODE ? frame & FRAME_IS_ENTRY : frame;
    add_frame(s, frame | p->code_id);
    return p->frame != 0;
}

LOOP_WITH(take_python_frames, 2 * MAX_USER_FRAMES + 1, runtime_scratch(s),
          !PYTHON_IS_ON || !take_python_frame(s, with))

LONG_LOOP_OWNER int python_walk(struct scratch *s, struct python_scratch *p,
                                struct runtime_layout *layout)
{
    if (!PYTHON_IS_ON || !s || !p || !layout)
        return 0;
    const struct python_build *build = (void *)layout;

    /* No object is at address 1. */
    p->code_object = p->name.located = p->file.located = 1;
    /* The type's name is in a page of the file, which a child lacks until it touches it. */
    p->code_type = s->sightings[RUNTIME_PYTHON].learned ?: 1;
    p->layout = build->layout;
    p->self = walked_thread_pointer();
    p->first_frame = s->user.depth;
    find_thread(s, p, s->sightings[RUNTIME_PYTHON].bias + build->runtime);
    if (p->frame)
        take_python_frames(s, p, 2 * max_depth + 1);
    keep_learned(s, RUNTIME_PYTHON, p->code_type);
    return 0;
}
