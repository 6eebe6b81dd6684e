/* Places unwind tables in the memory that the sampler reads them from. One thread adds and removes
 * tables; others may read them between row_pool_begin_reading and row_pool_end_reading. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct RowPool RowPool;

RowPool *row_pool_new(void *memory, size_t bytes);
void row_pool_free(RowPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowPool, row_pool_free)

/* When the owner's table was last needed; the lowest goes first. */
typedef int64_t (*LastUse)(uint32_t owner, void *context);

/* Finds the place for `bytes` whose tables have been unused the longest, and gives those up,
 * appending their owners to `evicted`. Returns 0 if the pool is too small. */
uint32_t row_pool_reserve(RowPool *pool, uint32_t owner, size_t bytes, LastUse last_use,
                          void *context, GArray *evicted);
/* Call it once the sampler no longer reads the evicted tables. */
void row_pool_write(RowPool *pool, uint32_t place, GBytes *table);

void row_pool_begin_reading(RowPool *pool);
/* The 16 bytes at `index`, or NULL outside the pool. */
const uint32_t *row_pool_unit(const RowPool *pool, uint32_t index);
void row_pool_end_reading(RowPool *pool);

size_t row_pool_used_bytes(const RowPool *pool);
