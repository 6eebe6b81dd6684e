/* Finds the runtime of a process that has so far been sampled in generated code alone. The frames
 * that entered that code are near the top of the stack, and point into the runtime's file. */
#pragma once

#include "bpf/native/first_sight.h"
#include "bpf/runtimes/table.h"

/* The pauses grow, since at first the daemon may have yet to read the file. */
#define FIRST_SEARCH_PAUSE_NS 4000000ULL
#define MAX_SEARCH_PAUSE_NS 10000000000ULL

INLINE bool may_have_missed_runtime(const struct scratch *s)
{
    return s->has_generated_code && !knows_step_runtime(s);
}

INLINE bool search_block(struct scratch *s, __u32 index)
{
    if (load_block(s, s->copy.from - (__u64)index * STACK_BLOCK_BYTES))
        scan_block(s, BLOCK_WORDS);
    return knows_step_runtime(s);
}

LOOP(search_blocks, MAX_COPY_BLOCKS, search_block(s, index))

/* Returns whether it has found one, so that the walk is worth repeating. */
GLOBAL(search_for_runtimes)
{
    struct process_note *note = walked_note(true);
    if (!note || bpf_ktime_get_ns() < note->search_at_ns)
        return false;
    __u64 sp = s->cursor.regs[ARCH_REG_SP], top = stack_top(s, sp);
    s->copy.from = (top - 1) & -STACK_BLOCK_BYTES;
    begin_scan(s);
    search_blocks(s, MIN(top - sp, MAX_COPY_BYTES) / STACK_BLOCK_BYTES + 1);
    note->search_pause_ns =
        MIN(MAX(note->search_pause_ns / 4 * 5, FIRST_SEARCH_PAUSE_NS), MAX_SEARCH_PAUSE_NS);
    note->search_at_ns = bpf_ktime_get_ns() + note->search_pause_ns;
    return knows_step_runtime(s);
}
