/* Where a process's runtimes are. A walk that fails below an interpreter, or that starts in
 * generated code, never meets the runtime's file. So what any thread's walk has met is noted for
 * the whole process, until its next execve, and a child that is forked starts with its parent's
 * note. */
#pragma once

#include "bpf/core/user_memory.h"

/* A runtime's every global function returns at once unless this holds. The verifier skips the rest
 * then, so the sampler still loads where a kernel refuses one runtime. */
#define RUNTIME_IS_ON(runtime) (runtimes_on >> (runtime)&1)

/* The working memory that runtimes share, or NULL. table.h defines it. */
INLINE void *runtime_scratch(struct scratch *s);

/* NULL unless the runtime is among the sightings. table.h defines it too. */
INLINE struct runtime_facts *facts_of(struct scratch *s, enum runtime runtime);

INLINE struct runtime_layout *layout_of(struct scratch *s, enum runtime runtime)
{
    struct runtime_facts *facts = facts_of(s, runtime);
    return facts ? &facts->layout : 0;
}

/* True at a walk's first call for the runtime, whose working memory holds another walk's bytes. */
INLINE bool begins_runtime(struct scratch *s, enum runtime runtime)
{
    bool is_first = !(s->runtimes_begun >> runtime & 1);
    s->runtimes_begun |= 1 << runtime;
    return is_first;
}

struct process_note {
    __u64 image;                         /* changes with execve */
    __u64 search_at_ns, search_pause_ns; /* when search.h may next look for runtimes */
    __u64 ask_at_ns, asks_paid_ns;       /* when absent_pages.h may next ask */
    struct sighting sightings[RUNTIME_COUNT];
};

TASK_TABLE(process_notes, struct process_note);

INLINE struct process_note *process_note(struct task_struct *task, bool create)
{
    struct process_note *note = task_entry(&process_notes, leader_of(task), create);
    __u64 image = READ(task, self_exec_id);
    if (note && note->image != image) {
        __builtin_memset(note, 0, sizeof(*note));
        note->image = image;
    }
    return note;
}

INLINE __u64 image_of(struct task_struct *task)
{
    return hash_add(
        hash_add(hash_add(hash_seed, READ(task, group_leader, start_time)), READ(task, tgid)),
        READ(task, self_exec_id));
}

/* Only the iterator's own function has a sleeper's task, so it sets this for the walk. */
static struct {
    struct process_note note;
    __u64 image, thread_pointer, is_main_thread;
} sleeper = {0};

INLINE struct process_note *walked_note(bool create)
{
    return walks_sleepers ? &sleeper.note : process_note(current_task(), create);
}

INLINE __u64 walked_thread_pointer(void)
{
    if (walks_sleepers)
        return sleeper.thread_pointer;
    struct task_struct *task = current_task();
    return arch_thread_pointer(task);
}

INLINE bool is_main_thread(struct task_struct *task)
{
    return READ(task, pid) == READ(task, tgid);
}

INLINE bool walks_main_thread(void)
{
    return walks_sleepers ? sleeper.is_main_thread : is_main_thread(current_task());
}

/* In a TASK_TABLE. A sleeper has none. */
INLINE void *walked_thread_entry(void *table, bool create)
{
    return walks_sleepers ? 0 : task_entry(table, current_task(), create);
}

/* Notes the runtimes that this walk has met, and if `recall` adds those that earlier ones did.
 * Sets s->image if there are any. */
GLOBAL(consult_process_note, int, recall)
{
    struct process_note *note = walked_note(s->runtimes_met);
    if (!note)
        return 0;
    s->image = walks_sleepers ? sleeper.image : image_of(current_task());
#pragma unroll
    for (int i = RUNTIME_NONE + 1; i < RUNTIME_COUNT; i++) {
        struct sighting *noted = &note->sightings[i], *met = &s->sightings[i];
        bool is_met = s->runtimes_met >> i & 1;
        if (is_met && (noted->file != met->file || noted->bias != met->bias)) {
            *noted = *met;
        } else if (is_met || (recall && noted->file)) {
            *met = *noted;
            s->runtimes_met |= 1 << i;
        }
    }
    return 0;
}

INLINE void keep_learned(struct scratch *s, enum runtime runtime, __u64 learned)
{
    struct process_note *note = learned != s->sightings[runtime].learned ? walked_note(false) : 0;
    if (note)
        note->sightings[runtime].learned = learned;
}

INLINE void recall_sleeper(struct task_struct *task)
{
    struct process_note *note = process_note(task, false);
    __builtin_memset(&sleeper.note, 0, sizeof(sleeper.note));
    if (note)
        __builtin_memcpy(sleeper.note.sightings, note->sightings, sizeof(note->sightings));
    sleeper.image = image_of(task);
    sleeper.is_main_thread = is_main_thread(task);
    sleeper.thread_pointer = arch_thread_pointer(task);
}

/* After a walk without a miss. */
INLINE void note_sleeper(const struct scratch *s, struct task_struct *task)
{
    struct process_note *note = s->runtimes_met ? process_note(task, true) : 0;
    if (note)
        __builtin_memcpy(note->sightings, sleeper.note.sightings, sizeof(note->sightings));
}

INLINE void inherit_process_note(struct task_struct *parent, struct task_struct *child)
{
    struct process_note *note = child->pid == child->tgid ? process_note(parent, false) : 0;
    struct process_note *copy =
        note && note->image == child->self_exec_id ? task_entry(&process_notes, child, true) : 0;
    if (copy)
        *copy = *note;
}
