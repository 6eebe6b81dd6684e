#include "control/span.h"

#include "base/error.h"
#include "base/when.h"

typedef struct {
    WindowVisitor visit;
    void *context;
    Profile *open; /* NULL once it is not to be visited */
    size_t visited;
} Walk;

static bool visit_closed(Profile *window, size_t index, size_t count, void *context)
{
    Walk *walk = context;
    if (walk->open && profile_info(window)->start_ns == profile_info(walk->open)->start_ns)
        walk->open = NULL;

    walk->visited = index + 1;
    if (walk->visit(window, index, count + (walk->open != NULL), walk->context))
        return true;
    walk->open = NULL;
    return false;
}

static int64_t end_of(Profile *window)
{
    return profile_info(window)->start_ns + profile_info(window)->duration_ns;
}

static char *format_span(int64_t since_ns, int64_t until_ns)
{
    g_autofree char *since = format_moment(since_ns);
    g_autofree char *until = format_moment(until_ns);
    return g_strdup_printf("from %s to %s", since, until);
}

static bool fail_no_data(History *history, Profile *open, int64_t since_ns, int64_t until_ns,
                         GError **error)
{
    g_autofree char *asked = format_span(since_ns, until_ns);
    HistoryStats held = history_stats(history);
    if (!held.windows && !open)
        return fail_as(error, ERROR_NOT_FOUND, "there is no data %s: the history is empty.", asked);

    int64_t oldest_ns = held.windows ? held.oldest_ns : profile_info(open)->start_ns;
    int64_t newest_ns = open ? end_of(open) : held.newest_ns;
    bool in_gap = since_ns > oldest_ns && until_ns < newest_ns;
    g_autofree char *covered = format_span(oldest_ns, newest_ns);
    return fail_as(error, ERROR_NOT_FOUND, "there is no data %s. The history runs %s%s.", asked,
                   covered, in_gap ? ", with a gap there" : "");
}

bool span_visit(History *history, Profile *open, int64_t since_ns, int64_t until_ns,
                WindowVisitor visit, void *context, GError **error)
{
    bool overlaps = open && end_of(open) > since_ns && profile_info(open)->start_ns < until_ns;
    Walk walk = {.visit = visit, .context = context, .open = overlaps ? open : NULL};
    history_visit(history, since_ns, until_ns, visit_closed, &walk);
    if (walk.open)
        visit(walk.open, walk.visited, walk.visited + 1, context);
    return walk.visited || walk.open || fail_no_data(history, open, since_ns, until_ns, error);
}
