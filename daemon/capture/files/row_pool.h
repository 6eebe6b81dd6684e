/* Places unwind tables in the memory that the sampler reads them from. That memory is a row of
 * slabs, of which only those with a table in them exist, on a lease of ACCOUNT_ROWS. Thread-safe.
 */
#pragma once

#include "base/lease.h"
#include "base/units.h"
#include "bpf/shared.h"

/* A table that has not been needed for this long gives way to anything that could use its memory.
 */
#define ROWS_IDLE_AFTER_NS (60 * NS_PER_S)

typedef struct RowPool RowPool;

/* What the pool needs of the sampler. A table has an owner, which is its file. */
typedef struct {
    /* When the table was last needed, on the monotonic clock; INT64_MAX if it must stay. */
    int64_t (*last_use)(uint32_t owner, void *context);
    /* Tells where the table is, or TABLE_NOT_LOADED. */
    void (*publish)(uint32_t owner, uint32_t place, void *context);
    /* Returns once no table that has been taken back is being read. */
    void (*wait)(void *context);
    /* Puts that many new slabs at `memory`, all or none. */
    bool (*add_slabs)(uint32_t first, uint32_t count, void *memory, void *context);
    /* The pool unmaps it. */
    void (*remove_slab)(uint32_t slab, void *context);
    void *context;
} RowPoolUser;

RowPool *row_pool_new(size_t max_bytes, const RowPoolUser *user);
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
