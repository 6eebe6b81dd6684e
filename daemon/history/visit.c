/* Reads a span of the history. */
#include "base/fd.h"
#include "base/when.h"
#include "history/history_private.h"
#include "history/read_ahead.h"
#include "history/stored.h"

/* Files of this size in all take a few seconds to read. */
#define MAX_QUICK_BYTES (64 * MIB)

typedef struct {
    History *history;
    WindowName name;
    bool is_summary;
} Read;

static int compare_starts(const void *left, const void *right)
{
    const Read *a = left, *b = right;
    return (a->name.start_ns > b->name.start_ns) - (a->name.start_ns < b->name.start_ns);
}

static GArray *plan_reads(const Span *span)
{
    History *history = span->history;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    GArray *reads = g_array_new(false, false, sizeof(Read));
    size_t bytes = 0;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        if (!span_takes_window(span->since_ns, span->until_ns, window->name.start_ns,
                               window->name.end_ns))
            continue;
        g_array_append_vals(reads, &(Read){.history = history, .name = window->name}, 1);
        bytes += window->size;
    }
    for (guint i = 0; i < reads->len; i++)
        g_array_index(reads, Read, i).is_summary =
            span->depth == READ_SUMMARIES ||
            (span->depth == READ_QUICKLY && bytes > MAX_QUICK_BYTES);
    g_array_sort(reads, compare_starts);
    return reads;
}

static StoredWindow *open_read(const Read *read)
{
    StoredWindow *window = stored_open(read->history, &read->name);
    if (window && read->is_summary)
        stored_choose_summary(window);
    return window;
}

static Profile *load(void *read)
{
    g_autoptr(StoredWindow) window = open_read(read);
    return window ? stored_load(window) : NULL;
}

void history_visit(const Span *span, WindowVisitor visit, void *context)
{
    g_auto(Fd) held = folder_hold_shared(span->history);
    g_autoptr(GArray) reads = plan_reads(span);
    g_autoptr(ReadAhead) ahead = read_ahead_new(load, NULL, visit, context);
    for (guint i = 0; i < reads->len; i++)
        if (!read_ahead_add(ahead, &g_array_index(reads, Read, i), i, reads->len))
            return;
}

void history_visit_stored(const Span *span, StoredVisitor visit, void *context)
{
    g_auto(Fd) held = folder_hold_shared(span->history);
    g_autoptr(GArray) reads = plan_reads(span);
    for (guint i = 0; i < reads->len; i++) {
        g_autoptr(StoredWindow) window = open_read(&g_array_index(reads, Read, i));
        if (window && !visit(window, i, reads->len, context))
            return;
    }
}
