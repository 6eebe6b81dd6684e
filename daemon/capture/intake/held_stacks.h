/* Samples that met a file before its unwind table was loaded. Each is held with its registers and
 * a copy of its stack, and walked on as the tables arrive. When memory runs out, the oldest ends
 * where it stands, as ENDING_TABLE_NOT_LOADED. Not thread-safe. */
#pragma once

#include "capture/files/files.h"
#include "capture/files/row_pool.h"
#include "capture/sampler/stack_store.h"

typedef struct HeldStacks HeldStacks;

typedef void (*StackHandler)(uint64_t id, enum ending ending, const uint64_t *frames,
                             uint32_t depth, void *context);

HeldStacks *held_stacks_new(const Budget *budget, Files *files, RowPool *rows, StackHandler handle,
                            void *context);
void held_stacks_free(HeldStacks *held);

void held_stacks_add_block(HeldStacks *held, const struct block_message *message);
void held_stacks_add(HeldStacks *held, const struct unfinished_message *message);
/* Tables have arrived. */
void held_stacks_advance(HeldStacks *held);

/* Stacks are numbered as they come. This is the next one's number. */
uint64_t held_stacks_mark(const HeldStacks *held);
bool held_stacks_any_before(const HeldStacks *held, uint64_t mark);
void held_stacks_end_before(HeldStacks *held, uint64_t mark);

size_t held_stacks_bytes(const HeldStacks *held);
