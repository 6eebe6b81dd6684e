/* The sampler's one door to the runtimes. See docs/internals/adding-a-runtime.md. */
#pragma once

#include "bpf/runtimes/hotspot.h"
#include "bpf/runtimes/jit_code.h"
#include "bpf/runtimes/pcre.h"
#include "bpf/runtimes/perf_map.h"
#include "bpf/runtimes/perl.h"
#include "bpf/runtimes/php.h"
#include "bpf/runtimes/php_native.h"
#include "bpf/runtimes/python.h"
#include "bpf/runtimes/ruby.h"
#include "bpf/runtimes/v8.h"

/* A process can have each frame take its walker's loops to their limits, with interrupts off. */
#define MAX_WALK_TURNS 16384
#define STEP_RUNTIMES (1 << RUNTIME_HOTSPOT | 1 << RUNTIME_V8)
#define PLAIN_CHAINS (1 << RUNTIME_PHP | 1 << RUNTIME_RUBY | 1 << RUNTIME_PERL) /* of chain.h */
#define CHAIN_JITS (1 << RUNTIME_PHP | 1 << RUNTIME_RUBY | 1 << RUNTIME_PYTHON)

/* Python is walked after the others, so they share their working memory. */
union runtime_scratch {
    struct {
        struct hotspot_scratch hotspot;
        struct v8_scratch v8;
        struct chain chain;
        struct code_text text;
    };
    struct python_scratch python;
};

/* One beside each scratch that walks the current task: a tick can interrupt the other. */
MAP(runtime_scratches, PERCPU_ARRAY, __u32, union runtime_scratch, SCRATCH_TASK + 1, 0);
MAP(sleepers_scratch, ARRAY, __u32, union runtime_scratch, 1, 0);
MAP(runtime_layouts, HASH, __u32, struct runtime_facts, MAX_RUNTIME_FILES, 0);

INLINE void *runtime_scratch(struct scratch *s)
{
    __u32 which = walks_sleepers ? 0 : s->which;
    return walks_sleepers ? bpf_map_lookup_elem(&sleepers_scratch, &which)
                          : bpf_map_lookup_elem(&runtime_scratches, &which);
}

#define SCRATCH_PART(type, member)                                                                 \
    INLINE struct type *type(struct scratch *s)                                                    \
    {                                                                                              \
        union runtime_scratch *all = runtime_scratch(s);                                           \
        return all ? &all->member : 0;                                                             \
    }
SCRATCH_PART(chain, chain)
SCRATCH_PART(code_text, text)
SCRATCH_PART(hotspot_scratch, hotspot)
SCRATCH_PART(v8_scratch, v8)

INLINE void forget_runtimes_of(struct task_struct *task)
{
    forget_task(&process_notes, task);
    forget_task(&python_threads, task);
}

INLINE struct runtime_facts *facts_of(struct scratch *s, enum runtime runtime)
{
    __u32 file = s->sightings[runtime].file;
    return s->runtimes_met >> runtime & 1 ? bpf_map_lookup_elem(&runtime_layouts, &file) : 0;
}

/* Code that an interpreter or a regular expression has generated gets no frame of its own. Returns
 * whether the cursor has left such code. */
INLINE bool leave_known_jit(struct scratch *s)
{
    if (s->runtimes_met >> RUNTIME_PHP & 1 &&
        (finish_stub(s) || php_leave_jit(s) || leave_jit_code(s, RUNTIME_PHP)))
        return true;
    if (s->runtimes_met & CHAIN_JITS &&
        (leave_jit_code(s, RUNTIME_RUBY) || leave_jit_code(s, RUNTIME_PYTHON)))
        return true;
    return pcre_leave_jit(s);
}

/* The step runtimes. The one whose frame is at the cursor adds it, and moves the cursor; or adds
 * an inlined frame, and leaves the cursor for the next turn. */
INLINE enum unwind_result step_runtime_code(struct scratch *s)
{
    if (s->code.table != TABLE_JIT && s->code.runtime != RUNTIME_V8)
        return UNWIND_DECLINED;
    if (s->turns > MAX_WALK_TURNS)
        return unwind_fail(&s->cursor, ENDING_TRUNCATED);
    if (!s->has_recalled)
        consult_process_note(s, true);
    s->has_recalled = true;
    enum unwind_result result = UNWIND_DECLINED;
    if (s->runtimes_met >> RUNTIME_HOTSPOT & 1 && s->code.table == TABLE_JIT)
        result = hotspot_step(s);
    if (s->runtimes_met >> RUNTIME_V8 & 1 && result == UNWIND_DECLINED)
        result = v8_step(s);
    if (result == UNWIND_DECLINED && s->code.table == TABLE_JIT && leave_known_jit(s))
        result = UNWIND_MOVED;
    return result;
}

/* For a walk that is complete. PHP's frames go on in whatever has resumed a fiber. */
INLINE bool has_ended_in_fiber(const struct scratch *s)
{
    return s->runtimes_met >> RUNTIME_PHP & 1 &&
           s->cursor.own_stack.end - s->cursor.sp > UNWIND_MAX_FRAME_BYTES;
}

/* Where a walk has failed, or ended in a fiber. Returns whether it goes on. */
INLINE bool rescue_walk(struct scratch *s)
{
    if (!(s->runtimes_met & CHAIN_JITS))
        return false;
    if (!find_code_being_written(s))
        return php_leave_fiber(s);
    bool has_left = leave_known_jit(s);
    s->code.end = 0;
    return has_left;
}

INLINE bool knows_step_runtime(const struct scratch *s)
{
    return s->runtimes_met & STEP_RUNTIMES;
}

/* Moves the cursor out of generated code that no runtime has claimed. */
INLINE enum unwind_result step_generated_code(struct scratch *s)
{
    /* `python -X perf` has a stub without a frame pointer before each call of its loop. */
    if (s->runtimes_met >> RUNTIME_PYTHON & 1 && finish_stub(s))
        return UNWIND_MOVED;
    return perf_map_step(s);
}

/* Returns whether the chain goes on. */
INLINE bool take_chain_frame(struct scratch *s, const struct chain *c)
{
    return c->runtime == RUNTIME_PHP    ? php_read_frame(s) && php_add_function(s)
           : c->runtime == RUNTIME_RUBY ? ruby_take_frame(s)
                                        : perl_take_frame(s);
}

LOOP_WITH(take_chain_frames, MAX_CHAIN_STEPS, chain(s),
          !take_chain_frame(s, with) || (index == MAX_CHAIN_STEPS - 1 && !cut_chain(s)))

LONG_LOOP_OWNER int walk_chain(struct scratch *s, struct chain *c)
{
    if (s && c && (php_start(s) || ruby_start(s) || perl_start(s)))
        take_chain_frames(s, c, MAX_CHAIN_STEPS);
    return 0;
}

/* The chain runtimes: adds their frames after those of the native walk. */
INLINE void add_chain_frames(struct scratch *s)
{
    bool may_have_missed = s->user.ending != ENDING_COMPLETE;
    if (s->runtimes_met || may_have_missed)
        consult_process_note(s, may_have_missed);
    union runtime_scratch *own = s->runtimes_met ? runtime_scratch(s) : 0;
    if (!own)
        return;
    if (s->runtimes_met & PLAIN_CHAINS)
        walk_chain(s, &own->chain);
    python_walk(s, &own->python, layout_of(s, RUNTIME_PYTHON));
}

/* Adds to s->key what it takes to name the frames in generated code. */
INLINE void note_generated_code(struct scratch *s, struct task_struct *task)
{
    if (s->has_generated_code) {
        identify_process(&s->key, task);
        perf_map_date_sample(s);
    }
}

/* For a key whose thread has stood still in its code for some ticks of the kernel's clock. */
INLINE void note_lasting_code(struct count_key *key)
{
    perf_map_settle_date(key);
}
