#include "capture/files/row_pool.h"

#include <string.h>

#include "base/pages.h"

#define UNIT_BYTES 16
/* Place 0 would read as TABLE_NOT_LOADED. */
#define FIRST_PLACE 1
/* A table that has not been needed for this long gives way before the pool grows. */
#define COLD_AFTER_NS (600 * NS_PER_S)

typedef struct {
    uint32_t start, end; /* in units */
    uint32_t owner;
    int64_t last_use;
} Extent;

struct RowPool {
    Sampler *sampler;
    Files *files;
    uint8_t *memory;
    uint32_t units, slab_count;
    _Atomic uint32_t used_units;
    GRWLock contents;

    GMutex lock;     /* over the rest; taken first */
    GArray *extents; /* in order of place */
    bool *has_slab;
    Lease lease;
};

#define LOCK(pool) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(pool)->lock)

RowPool *row_pool_new(size_t max_bytes, Sampler *sampler, Files *files)
{
    RowPool *pool = g_new0(RowPool, 1);
    pool->sampler = sampler;
    pool->files = files;
    pool->units = max_bytes / UNIT_BYTES;
    pool->slab_count = ROW_SLABS_FOR(pool->units);
    pool->memory = pages_reserve(pool->slab_count * ROW_SLAB_BYTES);
    pool->extents = g_array_new(false, false, sizeof(Extent));
    pool->has_slab = g_new0(bool, pool->slab_count);
    pool->lease.account = ACCOUNT_ROWS;
    g_rw_lock_init(&pool->contents);
    return pool;
}

void row_pool_free(RowPool *pool)
{
    if (!pool)
        return;
    pages_free(pool->memory, pool->slab_count * ROW_SLAB_BYTES);
    lease_end(&pool->lease);
    g_array_unref(pool->extents);
    g_free(pool->has_slab);
    g_rw_lock_clear(&pool->contents);
    g_free(pool);
}

static Extent *extent_at(const RowPool *pool, guint index)
{
    return &g_array_index(pool->extents, Extent, index);
}

static void ask_last_uses(RowPool *pool)
{
    for (guint i = 0; i < pool->extents->len; i++)
        extent_at(pool, i)->last_use = files_last_use(pool->files, extent_at(pool, i)->owner);
}

/* A run of units, and the extents from `first` on that are in the way. */
typedef struct {
    uint32_t start, end, first, count;
    int64_t last_use; /* the latest of theirs */
} Run;

/* No extent before `first` may reach into the run. */
static Run survey(const RowPool *pool, uint32_t start, uint32_t end, uint32_t first)
{
    Run run = {start, end, first, 0, INT64_MIN};
    for (guint i = first; i < pool->extents->len && extent_at(pool, i)->start < end; i++) {
        run.last_use = MAX(run.last_use, extent_at(pool, i)->last_use);
        run.count++;
    }
    return run;
}

static Run survey_slab(const RowPool *pool, uint32_t slab)
{
    uint32_t start = slab * ROW_SLAB_UNITS, first = 0;
    while (first < pool->extents->len && extent_at(pool, first)->end <= start)
        first++;
    return survey(pool, start, start + ROW_SLAB_UNITS, first);
}

static uint32_t missing_slabs(const RowPool *pool, const Run *run)
{
    uint32_t missing = 0;
    for (uint32_t slab = run->start / ROW_SLAB_UNITS; slab < ROW_SLABS_FOR(run->end); slab++)
        missing += !pool->has_slab[slab];
    return missing;
}

/* Of the runs that start right after an extent, the one that costs the least. */
static Run choose_run(const RowPool *pool, size_t units)
{
    int64_t cost_of_growing = monotonic_ns() - COLD_AFTER_NS;
    Run best = {.last_use = INT64_MAX};
    for (uint32_t first = 0; first <= pool->extents->len; first++) {
        uint32_t start = first ? extent_at(pool, first - 1)->end : FIRST_PLACE;
        if (start + units > pool->units)
            break;
        Run next = survey(pool, start, start + units, first);
        if (missing_slabs(pool, &next))
            next.last_use = MAX(next.last_use, cost_of_growing);
        if (next.last_use < best.last_use)
            best = next;
    }
    return best;
}

static void evict(RowPool *pool, const Run *run)
{
    for (uint32_t i = run->first; i < run->first + run->count; i++) {
        const Extent *extent = extent_at(pool, i);
        files_set_table(pool->files, extent->owner, TABLE_NOT_LOADED);
        pool->used_units -= extent->end - extent->start;
    }
    g_array_remove_range(pool->extents, run->first, run->count);
    if (run->count)
        sampler_wait(pool->sampler);
}

static void remove_empty_slabs(RowPool *pool)
{
    for (uint32_t slab = 0; slab < pool->slab_count; slab++) {
        if (!pool->has_slab[slab] || survey_slab(pool, slab).count)
            continue;
        sampler_remove_slab(pool->sampler, slab);
        g_rw_lock_writer_lock(&pool->contents);
        pages_renew(pool->memory + slab * ROW_SLAB_BYTES, ROW_SLAB_BYTES);
        g_rw_lock_writer_unlock(&pool->contents);
        pool->has_slab[slab] = false;
        lease_resize(&pool->lease, pool->lease.bytes - ROW_SLAB_BYTES);
    }
}

static bool add_slabs(RowPool *pool, uint32_t first, uint32_t count, Lease *job)
{
    size_t bytes = count * ROW_SLAB_BYTES;
    if (job->bytes < bytes ||
        !sampler_add_slabs(pool->sampler, first, count, pool->memory + first * ROW_SLAB_BYTES))
        return false;
    lease_hand_over(job, &pool->lease, pool->lease.bytes + bytes);
    memset(pool->has_slab + first, true, count);
    return true;
}

static bool add_missing_slabs(RowPool *pool, const Run *run, Lease *job)
{
    uint32_t end = ROW_SLABS_FOR(run->end);
    for (uint32_t first = run->start / ROW_SLAB_UNITS, count; first < end; first += count + 1) {
        for (count = 0; first + count < end && !pool->has_slab[first + count];)
            count++;
        if (count && !add_slabs(pool, first, count, job))
            return false;
    }
    return true;
}

static void fill(RowPool *pool, const Run *run, uint32_t owner, GBytes *table)
{
    g_rw_lock_writer_lock(&pool->contents);
    memcpy(pool->memory + (size_t)run->start * UNIT_BYTES, g_bytes_get_data(table, NULL),
           g_bytes_get_size(table));
    g_rw_lock_writer_unlock(&pool->contents);

    Extent extent = {run->start, run->end, owner, monotonic_ns()};
    g_array_insert_val(pool->extents, run->first, extent);
    pool->used_units += run->end - run->start;
    files_set_table(pool->files, owner, run->start);
}

RowPoolOutcome row_pool_add(RowPool *pool, uint32_t owner, GBytes *table, Lease *job)
{
    LOCK(pool);
    size_t units = (g_bytes_get_size(table) + UNIT_BYTES - 1) / UNIT_BYTES;
    Run run = choose_run(pool, units);
    if (run.last_use != INT64_MIN) {
        ask_last_uses(pool);
        run = choose_run(pool, units);
    }
    bool has_room = run.last_use != INT64_MAX && add_missing_slabs(pool, &run, job);
    if (has_room) {
        evict(pool, &run);
        fill(pool, &run, owner, table);
    }
    if (run.count || !has_room)
        remove_empty_slabs(pool);
    return has_room ? ROWS_ADDED : run.last_use == INT64_MAX ? ROWS_TOO_LARGE : ROWS_NO_SLAB;
}

/* Only a whole slab frees any memory, so this takes the one that has been unused the longest. */
bool row_pool_trim(size_t bytes G_GNUC_UNUSED, bool is_urgent, void *context)
{
    RowPool *pool = context;
    LOCK(pool);
    ask_last_uses(pool);
    Run oldest = {.last_use = is_urgent ? INT64_MAX : monotonic_ns() - ROWS_IDLE_AFTER_NS};
    for (uint32_t slab = 0; slab < pool->slab_count; slab++) {
        Run run = pool->has_slab[slab] ? survey_slab(pool, slab) : oldest;
        if (run.last_use < oldest.last_use)
            oldest = run;
    }
    evict(pool, &oldest);
    remove_empty_slabs(pool);
    return oldest.count;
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
