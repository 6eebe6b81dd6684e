/* Places unwind tables in the memory that the sampler reads them from. That memory is a row of
 * slabs, of which only those with a table in them exist, on a lease of ACCOUNT_ROWS. Thread-safe.
 */
#pragma once

#include "capture/files/files.h"

typedef struct RowPool RowPool;

/* A table's owner is its file, which is told where the table is, or that it is gone. */
RowPool *row_pool_new(size_t max_bytes, Sampler *sampler, Files *files);
void row_pool_free(RowPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowPool, row_pool_free)

/* The most that adding a table of this size can take. */
static inline size_t row_pool_price(size_t bytes)
{
    return bytes + 2 * ROW_SLAB_BYTES;
}

typedef enum {
    ROWS_ADDED,
    ROWS_TOO_LARGE, /* for the pool */
    ROWS_NO_SLAB,   /* the kernel refused one, and may not the next time */
} RowPoolOutcome;

/* Publishes the table. It goes into a gap, else in place of tables that have long been unused, else
 * into new slabs, which `job` pays for, and only then in place of those unused the longest. */
RowPoolOutcome row_pool_add(RowPool *pool, uint32_t owner, GBytes *table, Lease *job);
/* A CacheTrimmer. */
bool row_pool_trim(size_t bytes, bool is_urgent, void *pool);

void row_pool_begin_reading(RowPool *pool);
/* The 16 bytes at `index`, or NULL outside the pool. */
const uint32_t *row_pool_unit(const RowPool *pool, uint32_t index);
void row_pool_end_reading(RowPool *pool);

size_t row_pool_used_bytes(const RowPool *pool);
