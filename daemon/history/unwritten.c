/* Windows on their way to the disk. While it refuses them they stay in memory, where they are
 * thinned, and then dropped, to stay within max-unwritten and the memory budget. */
#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/when.h"
#include "history/rewrite.h"

/* Finds the oldest window that is only in memory, and writes all notes up to it. A window's notes
 * reach the disk first, because a window without notes counts as settled. */
static bool next_unwritten(History *history, WindowName *name, GBytes **contents, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = 0; i < history->windows->len && !*contents; i++) {
        Window *window = index_at(history, i);
        if (window->unwritten) {
            *name = window->name;
            *contents = g_bytes_ref(window->unwritten);
        }
        if (!notes_write(history, window, error))
            return false;
    }
    return true;
}

/* `*size` is that of the window that was tried, or 0 if there is none. */
static bool write_next(History *history, size_t *size, GError **error)
{
    WindowName name;
    g_autoptr(GBytes) contents = NULL;
    bool has_notes = next_unwritten(history, &name, &contents, error);
    *size = contents ? g_bytes_get_size(contents) : 0;
    if (!has_notes || !contents)
        return has_notes;
    if (!folder_write(history, &name, contents, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, &name);
    if (window)
        g_clear_pointer(&window->unwritten, g_bytes_unref);
    return true;
}

static bool write_all(History *history, GError **error)
{
    if (mkdir(history->folder, FOLDER_MODE) < 0 && errno != EEXIST)
        return fail_errno(error, "cannot make %s", history->folder);
    for (size_t size = 1; size;) {
        if (write_next(history, &size, error))
            continue;
        if (!room_free_if_full(history, size))
            return false;
        g_clear_error(error);
        if (!write_next(history, &size, error))
            return false;
    }
    return true;
}

/* Each counts as a block at least, which bounds their number. */
size_t unwritten_bytes(History *history)
{
    size_t bytes = 0;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = index_at(history, i);
        bytes += window->unwritten ? MAX(window->size, BLOCK_BYTES) : 0;
    }
    return bytes;
}

static bool lease_unwritten(History *history, size_t max_bytes)
{
    g_mutex_lock(&history->lock);
    size_t bytes = unwritten_bytes(history);
    g_mutex_unlock(&history->lock);
    return bytes <= max_bytes && lease_await(&history->unwritten_lease, bytes, bytes, 0);
}

/* The largest, but one that waits for delivery only if there is no other. */
static bool choose_to_thin(History *history, WindowName *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    const Window *best = NULL;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = index_at(history, i);
        if (!window->unwritten || window->is_thinnest || window->size <= BLOCK_BYTES)
            continue;
        if (!best || (!window->notes == !best->notes ? window->size > best->size : !window->notes))
            best = window;
    }
    if (best)
        *name = best->name;
    return best != NULL;
}

/* It keeps its name, by which the pusher knows it. REWRITE_POINTLESS means that none is left. */
static RewriteOutcome thin_one(History *history)
{
    WindowName name;
    if (!choose_to_thin(history, &name))
        return REWRITE_POINTLESS;
    g_auto(Rewrite) rewrite = rewrite_run(history, STEP_THIN, &name, 1);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, &name);
    if (window && rewrite.outcome == REWRITE_DONE) {
        g_bytes_unref(window->unwritten);
        window->unwritten = g_steal_pointer(&rewrite.contents);
        window->size = g_bytes_get_size(window->unwritten);
    } else if (window) {
        window->is_thinnest = rewrite.outcome == REWRITE_POINTLESS;
    }
    return rewrite.outcome == REWRITE_PUT_OFF ? REWRITE_PUT_OFF : REWRITE_DONE;
}

/* Never the newest. */
static bool drop_oldest(History *history)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = 0; i + 1 < history->windows->len; i++) {
        if (index_at(history, i)->unwritten) {
            history->dropped++;
            index_delete(history, index_at(history, i));
            return true;
        }
    }
    return false;
}

/* A query may hold the memory that thinning needs. That passes, so it is no reason to drop any. */
static void keep_within_memory(History *history)
{
    while (!lease_unwritten(history, history->memory_bytes)) {
        RewriteOutcome outcome = thin_one(history);
        if (outcome == REWRITE_PUT_OFF && lease_unwritten(history, 2 * history->memory_bytes))
            return;
        if (outcome != REWRITE_DONE && !drop_oldest(history))
            return;
    }
}

void unwritten_write(History *history)
{
    g_autoptr(GError) error = NULL;
    bool written = write_all(history, &error);
    if (!written && !history->unwritable)
        g_warning("cannot write the history: %s. The latest windows stay in memory until %s can be "
                  "written.",
                  error->message, history->folder);
    if (written && history->unwritable)
        g_message("the history is written to %s again", history->folder);
    history->unwritable = !written;

    keep_within_memory(history);
}

void unwritten_give_up(History *history)
{
    g_autoptr(GError) error = NULL;
    if (!history->unwritable || write_all(history, &error))
        return;

    unsigned count = 0;
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = index_at(history, i);
        if (!window->unwritten)
            continue;
        count++;
        start_ns = MIN(start_ns, window->name.start_ns);
        end_ns = MAX(end_ns, window->name.end_ns);
    }
    if (!count)
        return;
    g_autofree char *start = format_moment(start_ns), *end = format_moment(end_ns);
    g_warning("the history loses %u window%s, from %s to %s, that could not be written: %s", count,
              count == 1 ? "" : "s", start, end, error->message);
}
