#include "history/outbox.h"

#include "base/error.h"
#include "history/history_private.h"
#include "history/stored.h"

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
    fail_as(error, index_find(history, name) ? ERROR_FAILED : ERROR_NOT_FOUND,
            "cannot read a window from %s", history->folder);
    return NULL;
}

void outbox_note(History *history, const WindowName *name, const char *line)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, name);
    if (!window || !window->notes)
        return;
    g_string_append(window->notes, line);
    notes_write(history, window, NULL);
}

void outbox_settle(History *history, const WindowName *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, name);
    if (!window || !window->notes)
        return;
    g_string_free(g_steal_pointer(&window->notes), true);
    notes_write(history, window, NULL);
}
