#include "history/outbox.h"

#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "history/history_private.h"

void notes_read(History *history, Window *window)
{
    g_autofree char *path = folder_path(history, &window->name, NOTES_SUFFIX);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;

    /* A line that a crash cut short is written over. */
    const char *last_newline = strrchr(text, '\n');
    window->notes_written = last_newline ? last_newline + 1 - text : 0;
    window->notes = g_string_new_len(text, window->notes_written);
    window->has_notes_file = true;
}

static bool remove_notes_file(History *history, Window *window, GError **error)
{
    g_autofree char *path = folder_path(history, &window->name, NOTES_SUFFIX);
    if (unlink(path) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot remove %s", path);
    window->has_notes_file = false;
    return true;
}

/* No fsync: a lost line costs a repeat of the same bytes, and only when the whole host fails. */
static bool extend_notes_file(History *history, Window *window, GError **error)
{
    g_autofree char *path = folder_path(history, &window->name, NOTES_SUFFIX);
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    window->has_notes_file = true;

    while (window->notes_written < window->notes->len) {
        size_t offset = window->notes_written;
        ssize_t count =
            pwrite(fd, window->notes->str + offset, window->notes->len - offset, offset);
        if (count < 0)
            return fail_errno(error, "cannot write %s", path);
        window->notes_written += count;
    }
    return true;
}

bool notes_write(History *history, Window *window, GError **error)
{
    if (!window->notes)
        return !window->has_notes_file || remove_notes_file(history, window, error);
    return window->notes_written == window->notes->len || extend_notes_file(history, window, error);
}

void outbox_set_greeter(History *history, OutboxGreeter greet, void *context)
{
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&history->write_lock);
    history->greet = greet;
    history->greet_context = context;
}

char *outbox_next(History *history, uint64_t number, WindowName *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = index_seek(history, number); i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        if (window->notes) {
            *name = window->name;
            return g_strdup(window->notes->str);
        }
    }
    return NULL;
}

size_t outbox_read_bytes(History *history, const WindowName *name)
{
    g_autoptr(StoredWindow) stored = stored_open(history, name);
    return stored ? stored_read_bytes(stored) : 0;
}

Profile *outbox_load(History *history, const WindowName *name, GError **error)
{
    g_autoptr(StoredWindow) stored = stored_open(history, name);
    Profile *window = stored ? stored_load(stored) : NULL;
    if (window)
        return window;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    fail_as(error, index_find(history, name, NULL) ? ERROR_FAILED : ERROR_NOT_FOUND,
            "cannot read a window from %s", history->folder);
    return NULL;
}

void outbox_note(History *history, const WindowName *name, const char *line)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, name, NULL);
    if (!window || !window->notes)
        return;
    g_string_append(window->notes, line);
    notes_write(history, window, NULL);
}

void outbox_settle(History *history, const WindowName *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, name, NULL);
    if (!window || !window->notes)
        return;
    g_string_free(g_steal_pointer(&window->notes), true);
    notes_write(history, window, NULL);
}
