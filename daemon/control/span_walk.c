#include "control/span_walk.h"

#include "base/when.h"
#include "control/span.h"

bool walk_read_span(const Walk *walk, const char *prefix, ReadDepth depth, Span *span,
                    GError **error)
{
    const Request *request = walk->request;
    g_autofree char *since = g_strconcat(prefix, "since", NULL);
    g_autofree char *until = g_strconcat(prefix, "until", NULL);
    bool is_full;
    if (!request_get_switch(request, "full", &is_full, error) ||
        !parse_span(request_get(request, since), request_get(request, until), realtime_ns(),
                    &span->since_ns, &span->until_ns, error))
        return false;
    span->history = walk->backend->sources.history;
    span->depth = is_full ? READ_FULLY : depth;
    return true;
}

/* Naming the open window is costly, so a span that lies within the history goes without it. */
static bool needs_open_window(const ControlSources *sources, int64_t until_ns)
{
    HistoryStats held = history_stats(sources->history);
    bool clock_went_back = held.newest_ns > realtime_ns();
    return until_ns > held.newest_ns || clock_went_back;
}

static OpenWindow peek(const ControlSources *sources)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(sources->window_lock);
    uint64_t newest = history_stats(sources->history).newest_number;
    return (OpenWindow){capture_peek_window(sources->capture), newest};
}

/* By the first window, the copy of the open one has been encoded and freed. */
static bool step(StoredWindow *window, size_t index, size_t count, void *context)
{
    Walk *walk = context;
    g_clear_pointer(&walk->peeking, g_mutex_locker_free);
    return walk->take(walk, window, index, count);
}

bool walk_span(Walk *walk, const Span *span, GError **error)
{
    OpenWindow open = {0};
    if (!walk->work.lease.bytes && needs_open_window(&walk->backend->sources, span->until_ns)) {
        walk->peeking = g_mutex_locker_new(&walk->backend->peek_lock);
        open = peek(&walk->backend->sources);
    }
    walk->open_bytes = open.copy ? MIN(profile_work_bytes(open.copy), window_max_read_bytes()) : 0;
    bool visited = span_visit_live(span, open, &walk->work.lease, step, walk, error);
    g_clear_pointer(&walk->peeking, g_mutex_locker_free);
    if (!walk->error)
        return visited;
    g_propagate_error(error, g_steal_pointer(&walk->error));
    return false;
}
