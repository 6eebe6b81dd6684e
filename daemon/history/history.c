#include "history/history.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "history/history_private.h"
#include "profile/thin.h"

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
        .unwritten_lease.account = ACCOUNT_UNWRITTEN,
        .index_lease.account = ACCOUNT_FIXED,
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
    if (!recovery_scan(history, error))
        return NULL;
    history->least_bytes = index_disk_bytes(history);
    history->least_windows = history->windows->len;
    return g_steal_pointer(&history);
}

void history_free(History *history)
{
    if (!history)
        return;
    unwritten_give_up(history);
    lease_end(&history->unwritten_lease);
    lease_end(&history->index_lease);
    if (history->lock_fd >= 0)
        close(history->lock_fd);
    g_ptr_array_unref(history->windows);
    g_mutex_clear(&history->write_lock);
    g_mutex_clear(&history->lock);
    g_free(history->folder);
    g_free(history);
}

static Profile *thinned_to_limits(const Profile *window, GBytes **contents)
{
    *contents = window_encode(window);
    if (window_is_within_limits(*contents))
        return profile_share(window);
    g_bytes_unref(*contents);
    Profile *thinned = profile_thinned_to(window, window_max_read_bytes());
    *contents = window_encode(thinned);
    return thinned;
}

static void add_window(History *history, const Profile *closed)
{
    GBytes *contents;
    g_autoptr(Profile) profile = thinned_to_limits(closed, &contents);
    const ProfileInfo *info = profile_info(profile);
    uint64_t number = history->next_number++;
    int64_t start_ns = MAX(info->start_ns, 0);
    WindowName name = {number, number, 0, start_ns, start_ns + MAX(info->duration_ns, 0)};

    Window *window = window_new(&name, g_bytes_get_size(contents));
    window->unwritten = contents;

    /* Under the lock, so that whoever the greeter tells finds the window in the list. */
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    g_autofree char *notes =
        history->greet ? history->greet(&name, profile, history->greet_context) : NULL;
    window->notes = notes ? g_string_new(notes) : NULL;
    g_ptr_array_add(history->windows, window);
}

/* index_max_windows bounds it. A refusal for the moment is no reason to delete a file. */
static void lease_index(History *history)
{
    g_mutex_lock(&history->lock);
    size_t bytes = index_memory_bytes(history);
    g_mutex_unlock(&history->lock);
    lease_await(&history->index_lease, bytes, bytes, 0);
}

void history_append(History *history, Profile *window)
{
    g_assert(!history->read_only);
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&history->write_lock);
    add_window(history, window);
    unwritten_write(history);
    lease_index(history);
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
    report->add(report, "history;index", index_memory_bytes(history));
    report->add(report, "history;unwritten windows", unwritten_bytes(history));
}
