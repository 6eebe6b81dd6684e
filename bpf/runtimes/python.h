/* Adds the frames of a CPython interpreter to the user stack whose walk has met its file. Anything
 * that is read may be garbage, which costs the frames that it touches and nothing else. */
#pragma once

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

/* What a thread's last sample found. */
struct python_note {
    __u64 image; /* changes with execve */
    struct python_sighting sighting;
    __u64 thread;
};

MAP(python_builds, HASH, __u32, struct python_build, MAX_PYTHON_BUILDS, 0);
MAP(python_notes, TASK_STORAGE, int, struct python_note, 0, BPF_F_NO_PREALLOC);

struct python_walk {
    struct scratch *s;
    struct python_scratch *p;
};

/* Reads the state at p->thread. If it is this thread's, and runs code, sets p->frame. A state that
 * has not started yet carries the id of the thread that made it. */
GLOBAL int is_own_thread(struct python_scratch *p)
{
    if (!p)
        return false;
    const struct python_layout *at = &p->layout;
    if (!read_object(p, p->thread,
                     later(later(at->thread_next, at->thread_id), at->thread_frame)) ||
        p->self - FIELD(__u64, &p->object, at->thread_id) >= MAX_PTHREAD_BYTES)
        return false;
    p->frame = FIELD(__u64, &p->object, at->thread_frame);
    if (at->minor == 11 || at->minor == 12)
        p->frame = read_pointer(p->frame + at->cframe_frame);
    return p->frame != 0;
}

static long search_step(__u32 index, struct python_walk *walk)
{
    struct python_scratch *p = walk->p;
    const struct python_layout *at = &p->layout;
    p->steps = index;
    if (p->thread) {
        if (is_own_thread(p))
            return 1;
        p->thread = FIELD(__u64, &p->object, at->thread_next);
        return 0;
    }
    if (!p->interpreter)
        return 1;
    p->thread = read_pointer(p->interpreter + at->interpreter_threads);
    p->interpreter = read_pointer(p->interpreter + at->interpreter_next);
    return 0;
}

/* The thread-local pointer to a thread's state is NULL while it has released the GIL, so the
 * interpreters' lists are searched. Sets p->frame, to 0 if the thread runs no Python code. */
INLINE void find_thread(struct python_walk *walk, struct python_note *note, __u64 runtime)
{
    struct python_scratch *p = walk->p;
    p->frame = 0;
    p->thread = note ? note->thread : 0;
    if (p->thread && is_own_thread(p))
        return;

    p->thread = 0;
    p->interpreter = read_pointer(runtime + p->layout.runtime_interpreters);
    bpf_loop(MAX_THREAD_STEPS, search_step, walk, 0);
    if (note)
        note->thread = p->frame && p->steps >= LONG_SEARCH_STEPS ? p->thread : 0;
}

/* The low bits of the frame in p->object. One that has not begun is before its first instruction.
 */
GLOBAL int place_in_code(struct python_scratch *p, __u64 code)
{
    if (!p)
        return 0;
    const struct python_layout *at = &p->layout;
    bool is_entry = at->minor < 11 || (at->minor == 11 && FIELD(__u8, &p->object, at->frame_owner));
    __s64 index = FIELD(__s32, &p->object, at->frame_instruction);
    if (at->minor > 10)
        index = FIELD(__u64, &p->object, at->frame_instruction) - code - at->code_instructions;
    index = MAX(index, 0);
    index = at->minor == 10 ? (__u64)index : (__u64)index / INSTRUCTION_BYTES;
    return MIN(index, PYTHON_INSTRUCTION_MASK) | (is_entry ? PYTHON_ENTRY_FRAME : 0);
}

INLINE __u64 *user_frame(struct scratch *s, __u32 index)
{
    return &s->user_frames[index % MAX_USER_FRAMES];
}

/* Takes the frame at p->frame, and moves on to its caller. Returns whether there is more to do. */
INLINE bool take_python_frame(struct scratch *s, struct python_scratch *p)
{
    const struct python_layout *at = &p->layout;
    if (!read_object(p, p->frame,
                     later(later(at->frame_previous, at->frame_code),
                           later(at->frame_instruction, at->frame_owner))))
        return false;
    p->frame = FIELD(__u64, &p->object, at->frame_previous);

    __u8 owner = FIELD(__u8, &p->object, at->frame_owner);
    if (at->minor >= 12 && owner >= FIRST_C_OWNER) {
        if (s->user.depth > p->first_frame)
            *user_frame(s, s->user.depth - 1) |= PYTHON_ENTRY_FRAME;
        s->hash = hash_add(s->hash, PYTHON_ENTRY_FRAME);
        return p->frame != 0;
    }
    if (s->user.depth - p->first_frame >= max_depth || s->user.depth >= MAX_USER_FRAMES) {
        s->user.ending = MAX(s->user.ending, ENDING_TRUNCATED);
        return false;
    }

    __u64 code = FIELD(__u64, &p->object, at->frame_code) & ~REFERENCE_TAG_BITS;
    __u64 frame = (__u32)place_in_code(p, code);
    identify_code(s, p, code);
    frame = p->code_id == PYTHON_UNREADABLE_CODE ? frame & PYTHON_ENTRY_FRAME : frame;
    *user_frame(s, s->user.depth++) = frame | p->code_id;
    s->hash = hash_add(s->hash, frame | p->code_id);
    return p->frame != 0;
}

static long walk_python_frame(__u32 index, struct python_walk *walk)
{
    (void)index;
    return !take_python_frame(walk->s, walk->p);
}

/* A walk that fails below the interpreter, in code without unwind information, never meets its
 * file. The thread's last sample knows where that is. */
INLINE struct python_note *recall_interpreter(struct scratch *s, struct task_struct *task)
{
    struct python_note *note = bpf_task_storage_get(
        &python_notes, task, 0, s->python.file ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
    if (!note)
        return 0;
    if (note->image != task->self_exec_id)
        *note = (struct python_note){.image = task->self_exec_id};
    if (s->python.file)
        note->sighting = s->python;
    s->python = note->sighting;
    return note;
}

GLOBAL int walk_python_stack(struct scratch *s)
{
    if (!s)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct python_note *note = recall_interpreter(s, task);
    __u32 which = s->which, file = s->python.file;
    const struct python_build *build = file ? bpf_map_lookup_elem(&python_builds, &file) : 0;
    if (!build)
        return 0;
    struct python_scratch *p = bpf_map_lookup_elem(&python_scratches, &which);
    if (!p)
        return 0;

    /* No object is at address 1. */
    p->code_type = p->code_object = p->name.located = p->file.located = 1;
    p->layout = build->layout;
    p->self = arch_thread_pointer(task);
    p->first_frame = s->user.depth;
    struct python_walk walk = {s, p};
    find_thread(&walk, note, s->python.bias + build->runtime);
    if (p->frame)
        bpf_loop(2 * max_depth + 1, walk_python_frame, &walk, 0);
    return 0;
}

INLINE void add_python_frames(struct scratch *s)
{
    if (s->python.file || s->user.ending != ENDING_COMPLETE)
        walk_python_stack(s);
}
