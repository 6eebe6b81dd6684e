#include "control/span.h"

#include "base/error.h"
#include "base/when.h"
#include "history/stored.h"
#include "history/window_file.h"

#define PATIENCE_NS (20 * NS_PER_S)

typedef struct {
    int64_t start_ns, end_ns; /* both 0 for none */
} Extent;

static char *format_extent(Extent extent)
{
    g_autofree char *start = format_moment(extent.start_ns);
    g_autofree char *end = format_moment(extent.end_ns);
    return g_strdup_printf("from %s to %s", start, end);
}

static bool fail_no_data(const Span *span, Extent open, GError **error)
{
    g_autofree char *asked = format_extent((Extent){span->since_ns, span->until_ns});
    HistoryStats stats = history_stats(span->history);
    Extent held = {stats.oldest_ns ?: open.start_ns, MAX(stats.newest_ns, open.end_ns)};
    if (!held.end_ns)
        return fail_as(error, ERROR_NOT_FOUND, "there is no data %s: the history is empty.", asked);

    bool in_gap = span->since_ns > held.start_ns && span->until_ns < held.end_ns;
    g_autofree char *covered = format_extent(held);
    return fail_as(error, ERROR_NOT_FOUND, "there is no data %s. The history runs %s%s.", asked,
                   covered, in_gap ? ", with a gap there" : "");
}

typedef struct {
    WindowVisitor visit;
    void *context;
    bool found;
} Walk;

static bool pass_window(Profile *window, size_t index, size_t count, void *context)
{
    Walk *walk = context;
    walk->found = true;
    return walk->visit(window, index, count, walk->context);
}

bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error)
{
    Walk walk = {.visit = visit, .context = context};
    history_visit(span, pass_window, &walk);
    return walk.found || fail_no_data(span, (Extent){0}, error);
}

typedef struct {
    StoredVisitor visit;
    void *context;
    uint64_t newest_closed;
    bool open_is_due;
    size_t visited;
} LiveWalk;

static bool pass_stored(StoredWindow *window, size_t index, size_t count, void *context)
{
    LiveWalk *walk = context;
    walk->visited = index + 1;
    /* Not told by its start, which is worked out anew from the clock for each copy. */
    if (stored_number(window) > walk->newest_closed)
        walk->open_is_due = false;
    if (walk->visit(window, index, count + walk->open_is_due, walk->context))
        return true;
    walk->open_is_due = false;
    return false;
}

/* Encoded, it is small, and a client may take its time. `kept` is for what it takes then. */
static StoredWindow *encode_open(OpenWindow *open, Lease *work, Lease *kept, GError **error)
{
    size_t before = work->bytes, needed = MAX(before, profile_work_bytes(open->copy));
    if (lease_await(work, MIN(needed, memory_floor(ACCOUNT_WORK)), needed, PATIENCE_NS)) {
        g_autoptr(GBytes) contents = window_encode(open->copy);
        g_clear_pointer(&open->copy, profile_free);
        lease_resize(work, before);
        size_t size = g_bytes_get_size(contents);
        if (lease_await(kept, size, size, PATIENCE_NS))
            return stored_new(contents, open->newest_closed + 1);
    }
    memory_fail_as_busy(error);
    return NULL;
}

bool span_visit_live(const Span *span, OpenWindow open, Lease *work, StoredVisitor visit,
                     void *context, GError **error)
{
    ProfileInfo info = open.copy ? *profile_info(open.copy) : (ProfileInfo){0};
    Extent extent = {info.start_ns, info.start_ns + info.duration_ns};
    bool is_due = open.copy &&
                  span_takes_window(span->since_ns, span->until_ns, extent.start_ns, extent.end_ns);
    g_auto(Lease) kept = {.account = ACCOUNT_WINDOWS};
    g_autoptr(StoredWindow) last = is_due ? encode_open(&open, work, &kept, error) : NULL;
    profile_free(open.copy);
    if (is_due && !last)
        return false;

    LiveWalk walk = {visit, context, open.newest_closed, .open_is_due = is_due};
    history_visit_stored(span, pass_stored, &walk);
    if (walk.open_is_due)
        visit(last, walk.visited, walk.visited + 1, context);
    return walk.visited || walk.open_is_due || fail_no_data(span, extent, error);
}
