#include "control/span.h"

#include "base/error.h"
#include "base/when.h"
#include "history/window_file.h"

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
    history_visit(span->history, span->since_ns, span->until_ns, pass_window, &walk);
    return walk.found || fail_no_data(span, (Extent){0}, error);
}

typedef struct {
    EncodedVisitor visit;
    void *context;
    uint64_t newest_closed;
    bool open_is_due;
    size_t visited;
} LiveWalk;

static bool pass_encoded(GBytes *window, uint64_t number, size_t index, size_t count, void *context)
{
    LiveWalk *walk = context;
    walk->visited = index + 1;
    /* Not told by its start, which is worked out anew from the clock for each copy. */
    if (number > walk->newest_closed)
        walk->open_is_due = false;
    if (walk->visit(window, number, index, count + walk->open_is_due, walk->context))
        return true;
    walk->open_is_due = false;
    return false;
}

bool span_visit_live(const Span *span, OpenWindow open, EncodedVisitor visit, void *context,
                     GError **error)
{
    ProfileInfo info = open.copy ? *profile_info(open.copy) : (ProfileInfo){0};
    Extent extent = {info.start_ns, info.start_ns + info.duration_ns};
    bool is_due = open.copy && extent.end_ns > span->since_ns && extent.start_ns < span->until_ns;
    /* Encoded first, because it is small that way, and a client may take its time. */
    g_autoptr(GBytes) last = is_due ? window_encode(open.copy) : NULL;
    profile_free(open.copy);

    LiveWalk walk = {visit, context, open.newest_closed, .open_is_due = is_due};
    history_visit_encoded(span->history, span->since_ns, span->until_ns, pass_encoded, &walk);
    if (walk.open_is_due)
        visit(last, open.newest_closed + 1, walk.visited, walk.visited + 1, context);
    return walk.visited || walk.open_is_due || fail_no_data(span, extent, error);
}
