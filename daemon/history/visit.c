/* Reads a span of the history. Decoding is most of a long dump, so it runs ahead on other cores. */
#include "base/fd.h"
#include "history/history_private.h"

#define READ_AHEAD 3
/* A larger file is decoded when its turn comes, so that only one such is in memory at a time. */
#define MAX_READ_AHEAD_BYTES (8 * MIB)

typedef struct {
    History *history;
    WindowName name;
    bool is_small;
    GThread *thread;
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
        Read read = {history, window->name, window->size <= MAX_READ_AHEAD_BYTES, NULL};
        if (window->name.end_ns > since_ns && window->name.start_ns < until_ns)
            g_array_append_val(reads, read);
    }
    g_array_sort(reads, compare_starts);
    return reads;
}

static void *load(void *context)
{
    const Read *read = context;
    return folder_load(read->history, &read->name);
}

static void read_ahead(GArray *reads, guint current)
{
    for (guint i = current + 1; i <= current + READ_AHEAD && i < reads->len; i++) {
        Read *read = &g_array_index(reads, Read, i);
        if (read->is_small && !read->thread)
            read->thread = g_thread_try_new("history", load, read, NULL);
    }
}

static Profile *finish(Read *read)
{
    return read->thread ? g_thread_join(g_steal_pointer(&read->thread)) : load(read);
}

void history_visit(History *history, int64_t since_ns, int64_t until_ns, WindowVisitor visit,
                   void *context)
{
    g_auto(Fd) held = folder_hold_shared(history);
    g_autoptr(GArray) reads = plan_reads(history, since_ns, until_ns);
    bool wanted = true;
    for (guint i = 0; i < reads->len; i++) {
        Read *read = &g_array_index(reads, Read, i);
        if (wanted)
            read_ahead(reads, i);
        g_autoptr(Profile) window = wanted || read->thread ? finish(read) : NULL;
        if (wanted && window)
            wanted = visit(window, i, reads->len, context);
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
        if (window && !visit(window, name->start_ns, i, reads->len, context))
            return;
    }
}
