#include "control/span.h"

#include "base/error.h"
#include "base/when.h"
#include "history/window_file.h"

typedef struct {
    WindowVisitor visit;
    EncodedVisitor visit_encoded;
    void *context;

    int64_t open_start_ns, open_end_ns; /* 0 where there is no open window */
    bool open_is_due;
    size_t visited;
} Walk;

static Walk walk_begin(const Span *span, void *context)
{
    Walk walk = {.context = context};
    if (span->open) {
        walk.open_start_ns = profile_info(span->open)->start_ns;
        walk.open_end_ns = walk.open_start_ns + profile_info(span->open)->duration_ns;
        walk.open_is_due = walk.open_end_ns > span->since_ns && walk.open_start_ns < span->until_ns;
    }
    return walk;
}

/* Notes a closed window. Returns how many there are in all, with the open one. */
static size_t walk_pass(Walk *walk, int64_t start_ns, size_t index, size_t closed_count)
{
    walk->visited = index + 1;
    walk->open_is_due &= start_ns != walk->open_start_ns;
    return closed_count + walk->open_is_due;
}

static char *format_span(int64_t since_ns, int64_t until_ns)
{
    g_autofree char *since = format_moment(since_ns);
    g_autofree char *until = format_moment(until_ns);
    return g_strdup_printf("from %s to %s", since, until);
}

static bool walk_found_data(const Walk *walk, const Span *span, GError **error)
{
    if (walk->visited || walk->open_is_due)
        return true;

    g_autofree char *asked = format_span(span->since_ns, span->until_ns);
    HistoryStats held = history_stats(span->history);
    if (!held.windows && !walk->open_end_ns)
        return fail_as(error, ERROR_NOT_FOUND, "there is no data %s: the history is empty.", asked);

    int64_t oldest_ns = held.windows ? held.oldest_ns : walk->open_start_ns;
    int64_t newest_ns = MAX(held.newest_ns, walk->open_end_ns);
    bool in_gap = span->since_ns > oldest_ns && span->until_ns < newest_ns;
    g_autofree char *covered = format_span(oldest_ns, newest_ns);
    return fail_as(error, ERROR_NOT_FOUND, "there is no data %s. The history runs %s%s.", asked,
                   covered, in_gap ? ", with a gap there" : "");
}

static bool pass_profile(Profile *window, size_t index, size_t count, void *context)
{
    Walk *walk = context;
    size_t total = walk_pass(walk, profile_info(window)->start_ns, index, count);
    bool wanted = walk->visit(window, index, total, walk->context);
    walk->open_is_due &= wanted;
    return wanted;
}

bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error)
{
    g_autoptr(Profile) open = span->open;
    Walk walk = walk_begin(span, context);
    walk.visit = visit;
    history_visit(span->history, span->since_ns, span->until_ns, pass_profile, &walk);
    if (walk.open_is_due)
        visit(open, walk.visited, walk.visited + 1, context);
    return walk_found_data(&walk, span, error);
}

static bool pass_encoded(GBytes *window, int64_t start_ns, size_t index, size_t count,
                         void *context)
{
    Walk *walk = context;
    size_t total = walk_pass(walk, start_ns, index, count);
    bool wanted = walk->visit_encoded(window, start_ns, index, total, walk->context);
    walk->open_is_due &= wanted;
    return wanted;
}

bool span_visit_encoded(const Span *span, EncodedVisitor visit, void *context, GError **error)
{
    Walk walk = walk_begin(span, context);
    walk.visit_encoded = visit;
    /* Encoded first, because it is small that way, and a client may take its time. */
    g_autoptr(GBytes) open = walk.open_is_due ? window_encode(span->open) : NULL;
    profile_free(span->open);

    history_visit_encoded(span->history, span->since_ns, span->until_ns, pass_encoded, &walk);
    if (walk.open_is_due)
        visit(open, walk.open_start_ns, walk.visited, walk.visited + 1, context);
    return walk_found_data(&walk, span, error);
}
