#include "history/history.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "history/history_private.h"

#define FOLDER_MODE 0750

/* The lock is on the folder itself, so it can be taken where nothing can be written. */
static bool lock_state_dir(History *history, const char *state_dir, GError **error)
{
    if (g_mkdir_with_parents(state_dir, FOLDER_MODE) < 0)
        return fail_errno(error, "cannot make the state folder %s", state_dir);
    history->lock_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (history->lock_fd < 0)
        return fail_errno(error, "cannot open the state folder %s", state_dir);
    if (flock(history->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "cannot lock the state folder %s", state_dir);
    return fail_as(error, ERROR_BUSY,
                   "another daemon is using %s. Stop it, or choose another --state-dir.",
                   state_dir);
}

History *history_open(const HistoryOptions *options, GError **error)
{
    g_autoptr(History) history = g_new(History, 1);
    *history = (History){
        .folder = g_build_filename(options->state_dir, "history", NULL),
        .max_bytes = options->max_bytes ?: HISTORY_DEFAULT_MAX_BYTES,
        .memory_bytes = options->memory_bytes ?: HISTORY_DEFAULT_MEMORY_BYTES,
        .read_only = options->read_only,
        .lock_fd = -1,
        .next_number = 1,
        .windows = g_ptr_array_new_with_free_func((GDestroyNotify)window_free),
    };
    g_mutex_init(&history->write_lock);
    g_mutex_init(&history->lock);

    if (options->read_only)
        history->lock_fd = folder_hold_shared(history);
    else if (lock_state_dir(history, options->state_dir, error))
        mkdir(history->folder, FOLDER_MODE);
    else
        return NULL;
    return folder_scan(history, error) ? g_steal_pointer(&history) : NULL;
}

void history_free(History *history)
{
    if (!history)
        return;
    if (history->lock_fd >= 0)
        close(history->lock_fd);
    g_ptr_array_unref(history->windows);
    g_mutex_clear(&history->write_lock);
    g_mutex_clear(&history->lock);
    g_free(history->folder);
    g_free(history);
}

/* Finds the oldest window that is only in memory, and writes all notes up to it. A window's notes
 * reach the disk first, because a window without notes counts as settled. */
static bool next_unwritten(History *history, WindowName *name, GBytes **contents, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = 0; i < history->windows->len && !*contents; i++) {
        Window *window = history->windows->pdata[i];
        if (!notes_write(history, window, error))
            return false;
        if (window->unwritten) {
            *name = window->name;
            *contents = g_bytes_ref(window->unwritten);
        }
    }
    return true;
}

static bool write_unwritten(History *history, GError **error)
{
    if (mkdir(history->folder, FOLDER_MODE) < 0 && errno != EEXIST)
        return fail_errno(error, "cannot make %s", history->folder);
    for (;;) {
        WindowName name;
        g_autoptr(GBytes) contents = NULL;
        if (!next_unwritten(history, &name, &contents, error))
            return false;
        if (!contents)
            return true;
        if (!folder_write(history, &name, contents, error))
            return false;

        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
        Window *window = index_find(history, &name, NULL);
        if (window)
            g_clear_pointer(&window->unwritten, g_bytes_unref);
    }
}

static size_t unwritten_bytes(History *history)
{
    size_t bytes = 0;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        bytes += window->unwritten ? window->size : 0;
    }
    return bytes;
}

/* Drops the oldest windows from memory, but never the newest. */
static void limit_unwritten(History *history)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    size_t bytes = unwritten_bytes(history);
    for (guint i = 0; bytes > history->memory_bytes && i + 1 < history->windows->len;) {
        const Window *window = history->windows->pdata[i];
        if (!window->unwritten) {
            i++;
            continue;
        }
        bytes -= window->size;
        history->dropped++;
        index_delete(history, i);
    }
}

static void add_window(History *history, Profile *profile)
{
    const ProfileInfo *info = profile_info(profile);
    uint64_t number = history->next_number++;
    int64_t start_ns = MAX(info->start_ns, 0);
    WindowName name = {number, number, 0, start_ns, start_ns + MAX(info->duration_ns, 0)};

    GBytes *contents = window_encode(profile);
    Window *window = window_new(&name, g_bytes_get_size(contents));
    window->unwritten = contents;

    /* Under the lock, so that whoever the greeter tells finds the window in the list. */
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    g_autofree char *notes =
        history->greet ? history->greet(&name, profile, history->greet_context) : NULL;
    window->notes = notes ? g_string_new(notes) : NULL;
    g_ptr_array_add(history->windows, window);
}

void history_append(History *history, Profile *window)
{
    g_assert(!history->read_only);
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&history->write_lock);
    add_window(history, window);

    g_autoptr(GError) error = NULL;
    bool written = write_unwritten(history, &error);
    if (!written && !history->unwritable)
        g_warning("cannot write the history: %s. The latest windows stay in memory until %s can be "
                  "written.",
                  error->message, history->folder);
    if (written && history->unwritable)
        g_message("the history is written to %s again", history->folder);
    history->unwritable = !written;
    if (!written)
        limit_unwritten(history);
}

HistoryStats history_stats(History *history)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    HistoryStats stats = {
        .windows = history->windows->len,
        .bytes = index_disk_bytes(history),
        .max_bytes = history->max_bytes,
        .damaged = history->damaged,
        .dropped = history->dropped,
    };
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        stats.in_memory += window->unwritten != NULL;
        stats.oldest_ns = i ? MIN(stats.oldest_ns, window->name.start_ns) : window->name.start_ns;
        stats.newest_ns = MAX(stats.newest_ns, window->name.end_ns);
        stats.newest_number = MAX(stats.newest_number, window->name.last);
    }
    return stats;
}

void history_report_memory(History *history, MemoryReport *report)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    report->add(report, "history;index", history->windows->len * (sizeof(Window) + sizeof(void *)));
    report->add(report, "history;unwritten windows", unwritten_bytes(history));
}
