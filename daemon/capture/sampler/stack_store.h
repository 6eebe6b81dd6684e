/* Frame arrays by id, in an arena that grows on a lease of ACCOUNT_STACKS. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/unwind_cursor.h"

typedef struct StackStore StackStore;

typedef struct {
    uint64_t id;     /* a hash */
    uint32_t ending; /* an enum ending */
    uint32_t depth;
    uint64_t frames[]; /* leaf first */
} Stack;

StackStore *stack_store_new(size_t max_bytes);
void stack_store_free(StackStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackStore, stack_store_free)

/* Returns whether the stack is new and there was room for it. */
bool stack_store_add(StackStore *store, uint64_t id, enum ending ending, const uint64_t *frames,
                     uint32_t depth);

/* The same for an id that is no hash of the frames. Equal stacks that come this way are kept once.
 */
bool stack_store_add_shared(StackStore *store, uint64_t id, enum ending ending,
                            const uint64_t *frames, uint32_t depth);

/* For an id that is not stored, the one overflow stack, which has no frames. A stack stays where it
 * is until the store is cleared. */
const Stack *stack_store_find(const StackStore *store, uint64_t id);

/* These two, in this order and a while ahead, spare stack_store_find its cache misses. */
void stack_store_fetch_place(const StackStore *store, uint64_t id);
void stack_store_fetch(const StackStore *store, uint64_t id);

size_t stack_store_bytes(const StackStore *store);
/* How large it could grow just now. */
size_t stack_store_capacity(const StackStore *store);

/* Gives the memory back to the system. */
void stack_store_clear(StackStore *store);
