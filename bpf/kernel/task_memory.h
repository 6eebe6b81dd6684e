/* Reads the memory of a task other than the current one, from an iterator.
 *
 * Before Linux 5.18 the daemon must do the reading. The iterator writes what it wants to `loan` and
 * returns ITERATE_AGAIN, which ends the daemon's read(). The daemon puts the blocks that it can
 * read in `off_cpu_loans` and sets `is_lent`, and its next read() visits the same task. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/kernel/types.h"
#include "bpf/shared.h"

#define ITERATE_AGAIN 1

struct loan loan;
MAP(off_cpu_loans, ARRAY, __u32, struct block_message, MAX_COPY_BLOCKS, 0);

/* Returns whether the blocks can be read now. `occasion` tells this request from earlier ones. */
INLINE bool borrow_blocks(__u32 tid, __u64 occasion, __u64 from, __u32 count)
{
    if (HAS(TASK_COPY) || (loan.is_lent && loan.tid == tid && loan.occasion == occasion))
        return true;
    loan = (struct loan){occasion, from, tid, count, false};
    return false;
}

/* Whether the task has moved on since it asked. One that wakes often would ask for ever. */
INLINE bool loan_came_late(__u32 tid, __u64 occasion)
{
    return !HAS(TASK_COPY) && loan.is_lent && loan.tid == tid && loan.occasion != occasion;
}

/* Fills in the words at the block's address, which is that of the borrowed one with the index. */
INLINE bool read_task_block(struct block_message *block, struct task_struct *task, __u32 index)
{
    if (HAS(TASK_COPY))
        return !bpf_copy_from_user_task(block->words, STACK_BLOCK_BYTES, (void *)block->address,
                                        task, 0);
    struct block_message *lent = bpf_map_lookup_elem(&off_cpu_loans, &index);
    return lent && lent->address == block->address &&
           !bpf_probe_read_kernel(block->words, STACK_BLOCK_BYTES, lent->words);
}
