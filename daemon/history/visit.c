/* Reads a span of the history. */
#include "base/fd.h"
#include "history/history_private.h"
#include "history/read_ahead.h"

/* A larger file is visited before the next is read, so that only one such is in memory at a time.
 */
#define MAX_READ_AHEAD_BYTES (8 * MIB)

typedef struct {
    History *history;
    WindowName name;
    bool is_small;
} Read;

static int compare_starts(const void *left, const void *right)
{
    const Read *a = left, *b = right;
    return (a->name.start_ns > b->name.start_ns) - (a->name.start_ns < b->name.start_ns);
}

static GArray *plan_reads(History *history, int64_t since_ns, int64_t until_ns)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    GArray *reads = g_array_new(false, false, sizeof(Read));
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        Read read = {history, window->name, window->size <= MAX_READ_AHEAD_BYTES};
        if (window->name.end_ns > since_ns && window->name.start_ns < until_ns)
            g_array_append_val(reads, read);
    }
    g_array_sort(reads, compare_starts);
    return reads;
}

static Profile *load(void *source)
{
    const Read *read = source;
    return folder_load(read->history, &read->name);
}

void history_visit(History *history, int64_t since_ns, int64_t until_ns, WindowVisitor visit,
                   void *context)
{
    g_auto(Fd) held = folder_hold_shared(history);
    g_autoptr(GArray) reads = plan_reads(history, since_ns, until_ns);
    g_autoptr(ReadAhead) ahead = read_ahead_new(load, NULL, visit, context);
    for (guint i = 0; i < reads->len; i++) {
        Read *read = &g_array_index(reads, Read, i);
        if (!read_ahead_add(ahead, read, i, reads->len))
            return;
        if (!read->is_small)
            read_ahead_catch_up(ahead);
    }
}

void history_visit_encoded(History *history, int64_t since_ns, int64_t until_ns,
                           EncodedVisitor visit, void *context)
{
    g_auto(Fd) held = folder_hold_shared(history);
    g_autoptr(GArray) reads = plan_reads(history, since_ns, until_ns);
    for (guint i = 0; i < reads->len; i++) {
        const WindowName *name = &g_array_index(reads, Read, i).name;
        g_autoptr(GBytes) window = folder_load_encoded(history, name);
        if (window && !visit(window, name->last, i, reads->len, context))
            return;
    }
}
