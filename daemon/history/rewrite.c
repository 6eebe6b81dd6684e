#include "history/rewrite.h"

#include <malloc.h>

#include "history/stored.h"
#include "profile/order.h"

/* There is another chance after the next window. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* Large steps, so that all the thinnings of a file together cost little more than the first. */
#define THINNING_KEEPS 0.4

/* However much memory there is. It keeps each merge short. */
#define MAX_MERGED_BYTES (24 * MIB)

static size_t max_merged_bytes(void)
{
    return MIN(MAX_MERGED_BYTES, window_max_work_bytes());
}

void rewrite_clear(Rewrite *rewrite)
{
    g_bytes_unref(rewrite->contents);
    lease_end(&rewrite->lease);
}

static bool reserve(Rewrite *rewrite, size_t bytes)
{
    bytes = MAX(rewrite->lease.bytes, MIN(bytes, window_max_work_bytes()));
    return lease_await(&rewrite->lease, bytes, bytes, PATIENCE_NS);
}

/* A profile that is only held takes at most half of its work bytes. */
static size_t peak_of_adding(size_t sum_work, size_t source_work)
{
    return sum_work / 2 + source_work;
}

/* The result's size is a guess, since neighbours have an unknown part in common. */
static bool may_add(size_t sum_work, size_t source_work)
{
    size_t result_work = sum_work + (source_work - PROFILE_LEAST_WORK_BYTES) / 3 * 2;
    return MAX(result_work, peak_of_adding(sum_work, source_work)) <= max_merged_bytes();
}

static unsigned level_after(Step step)
{
    return step == STEP_THIN ? LEVEL_THINNED : step == STEP_STRIP ? LEVEL_STRIPPED : LEVEL_MERGED;
}

static bool only_merges(const Rewrite *rewrite)
{
    return rewrite->step != STEP_THIN && rewrite->sources->level >= level_after(rewrite->step);
}

static size_t work_bytes_of(History *history, const WindowName *name)
{
    g_autoptr(StoredWindow) stored = stored_open(history, name);
    return stored ? stored_facts(stored)->work_bytes : PROFILE_LEAST_WORK_BYTES;
}

static Profile *load_source(Rewrite *rewrite, StoredWindow *stored, const WindowName *name)
{
    rewrite->effort += stored_read_bytes(stored);
    g_autoptr(Profile) window = stored_load(stored);
    bool strips = window && rewrite->step != STEP_MERGE && name->level < LEVEL_STRIPPED;
    return strips ? profile_without_lines(window) : g_steal_pointer(&window);
}

/* Stops before the first source that would not fit. */
static Profile *sum_sources(Rewrite *rewrite, History *history)
{
    g_autoptr(Profile) sum = NULL;
    for (guint i = 0; i < rewrite->count; i++) {
        g_autoptr(StoredWindow) stored = stored_open(history, &rewrite->sources[i]);
        if (!stored)
            return NULL;
        size_t sum_work = sum ? profile_work_bytes(sum) : 0;
        if (sum && !may_add(sum_work, stored_facts(stored)->work_bytes)) {
            rewrite->count = i;
            break;
        }
        if (!reserve(rewrite, peak_of_adding(sum_work, stored_facts(stored)->work_bytes)))
            return NULL;
        g_autoptr(Profile) window = load_source(rewrite, stored, &rewrite->sources[i]);
        if (!window)
            return NULL;
        if (sum)
            profile_merge(sum, window);
        else
            sum = g_steal_pointer(&window);
    }
    return reserve(rewrite, profile_work_bytes(sum)) ? g_steal_pointer(&sum) : NULL;
}

static WindowName name_result(const Rewrite *rewrite)
{
    WindowName result = rewrite->sources[0];
    for (const WindowName *name = rewrite->sources; name < rewrite->sources + rewrite->count;
         name++) {
        result.last = name->last;
        result.level = MIN(result.level, name->level);
        result.start_ns = MIN(result.start_ns, name->start_ns);
        result.end_ns = MAX(result.end_ns, name->end_ns);
    }
    result.level = MAX(result.level, level_after(rewrite->step));
    return result;
}

/* NULL if several sources have made a file that takes too much memory. A single one is accepted,
 * since it is no worse than it was. */
static GBytes *encode_sum(const Rewrite *rewrite, Profile *sum)
{
    if (rewrite->count > 1 && profile_work_bytes(sum) > max_merged_bytes())
        return NULL;
    profile_sort_stacks(sum);
    g_autoptr(GBytes) contents = window_encode_to_keep(sum);
    return rewrite->count == 1 || window_is_within_limits(contents) ? g_steal_pointer(&contents)
                                                                    : NULL;
}

static bool thin(Profile **profile)
{
    g_autoptr(Profile) whole = *profile;
    *profile = window_thinned(whole, THINNING_KEEPS);
    return *profile != NULL;
}

static RewriteOutcome make_contents(Rewrite *rewrite, History *history)
{
    if (rewrite->count > 1 && only_merges(rewrite) &&
        !may_add(work_bytes_of(history, &rewrite->sources[0]),
                 work_bytes_of(history, &rewrite->sources[1])))
        return REWRITE_POINTLESS;

    for (; rewrite->count > 1 || !only_merges(rewrite); rewrite->count--) {
        g_autoptr(Profile) sum = sum_sources(rewrite, history);
        if (!sum)
            return REWRITE_PUT_OFF;
        if ((rewrite->count == 1 && only_merges(rewrite)) ||
            (rewrite->step == STEP_THIN && !thin(&sum)))
            break;
        rewrite->contents = encode_sum(rewrite, sum);
        rewrite->name = name_result(rewrite);
        if (rewrite->contents)
            return REWRITE_DONE;
    }
    return REWRITE_POINTLESS;
}

/* Only the result stays leased, since writing it may wait for the disk. */
Rewrite rewrite_run(History *history, Step step, const WindowName *sources, guint count)
{
    Rewrite rewrite = {step, sources, count, .lease.account = ACCOUNT_WORK};
    rewrite.outcome = make_contents(&rewrite, history);
    if (rewrite.effort)
        malloc_trim(0);
    lease_resize(&rewrite.lease, rewrite.contents ? g_bytes_get_size(rewrite.contents) : 0);
    return rewrite;
}
