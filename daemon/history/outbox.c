#include "history/outbox.h"

#include "history/history_private.h"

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

bool outbox_holds(History *history, const WindowName *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    return index_find(history, name) != NULL;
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
