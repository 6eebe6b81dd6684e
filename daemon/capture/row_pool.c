#include "capture/row_pool.h"

#include <string.h>

#define UNIT_BYTES 16
/* Place 0 would read as TABLE_NOT_LOADED. */
#define FIRST_PLACE 1

typedef struct {
    uint32_t start, end; /* in units */
    uint32_t owner;
    int64_t last_use;
} Extent;

struct RowPool {
    uint8_t *memory;
    uint32_t units;
    _Atomic uint32_t used_units;
    GArray *extents; /* in order of place */
    GRWLock contents;
};

RowPool *row_pool_new(void *memory, size_t bytes)
{
    RowPool *pool = g_new0(RowPool, 1);
    pool->memory = memory;
    pool->units = bytes / UNIT_BYTES;
    pool->extents = g_array_new(false, false, sizeof(Extent));
    g_rw_lock_init(&pool->contents);
    return pool;
}

void row_pool_free(RowPool *pool)
{
    if (!pool)
        return;
    g_array_unref(pool->extents);
    g_rw_lock_clear(&pool->contents);
    g_free(pool);
}

/* A place right after an extent, and the extents from `first` on that are in the way. */
typedef struct {
    uint32_t start, first, count;
    int64_t last_use; /* the latest of theirs */
} Candidate;

static bool find_candidate(const RowPool *pool, size_t units, Candidate *best)
{
    const Extent *extents = (const Extent *)pool->extents->data;
    bool found = false;
    for (uint32_t first = 0; first <= pool->extents->len; first++) {
        Candidate next = {first ? extents[first - 1].end : FIRST_PLACE, first, 0, INT64_MIN};
        if (next.start + units > pool->units)
            break;
        for (uint32_t i = first; i < pool->extents->len && extents[i].start < next.start + units;
             i++, next.count++)
            next.last_use = MAX(next.last_use, extents[i].last_use);
        if (!found || next.last_use < best->last_use)
            *best = next;
        found = true;
    }
    return found;
}

uint32_t row_pool_reserve(RowPool *pool, uint32_t owner, size_t bytes, LastUse last_use,
                          void *context, GArray *evicted)
{
    size_t units = (bytes + UNIT_BYTES - 1) / UNIT_BYTES;
    Candidate place = {0};
    if (!find_candidate(pool, units, &place))
        return 0;

    Extent *extents = (Extent *)pool->extents->data;
    if (place.count) {
        for (guint i = 0; i < pool->extents->len; i++)
            extents[i].last_use = last_use(extents[i].owner, context);
        find_candidate(pool, units, &place);
    }
    for (uint32_t i = place.first; i < place.first + place.count; i++) {
        g_array_append_val(evicted, extents[i].owner);
        pool->used_units -= extents[i].end - extents[i].start;
    }
    g_array_remove_range(pool->extents, place.first, place.count);

    Extent extent = {place.start, place.start + units, owner, 0};
    g_array_insert_val(pool->extents, place.first, extent);
    pool->used_units += units;
    return place.start;
}

void row_pool_write(RowPool *pool, uint32_t place, GBytes *table)
{
    g_rw_lock_writer_lock(&pool->contents);
    memcpy(pool->memory + (size_t)place * UNIT_BYTES, g_bytes_get_data(table, NULL),
           g_bytes_get_size(table));
    g_rw_lock_writer_unlock(&pool->contents);
}

void row_pool_begin_reading(RowPool *pool)
{
    g_rw_lock_reader_lock(&pool->contents);
}

const uint32_t *row_pool_unit(const RowPool *pool, uint32_t index)
{
    return index < pool->units ? (const void *)(pool->memory + (size_t)index * UNIT_BYTES) : NULL;
}

void row_pool_end_reading(RowPool *pool)
{
    g_rw_lock_reader_unlock(&pool->contents);
}

size_t row_pool_used_bytes(const RowPool *pool)
{
    return (size_t)pool->used_units * UNIT_BYTES;
}
