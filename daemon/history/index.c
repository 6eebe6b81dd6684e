/* The list of windows, in the order of their numbers. */
#include "history/history_private.h"

/* The cap counts what files take on disk, which for an idle host's is far more than their size. */
#define BLOCK_BYTES 4096

Window *window_new(const WindowName *name, size_t size)
{
    Window *window = g_new0(Window, 1);
    window->name = *name;
    window->size = size;
    return window;
}

void window_free(Window *window)
{
    g_bytes_unref(window->unwritten);
    if (window->notes)
        g_string_free(window->notes, true);
    g_free(window);
}

guint index_seek(History *history, uint64_t number)
{
    guint low = 0, high = history->windows->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const Window *window = history->windows->pdata[middle];
        if (window->name.last < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Window *index_find(History *history, const WindowName *name, guint *position)
{
    for (guint i = index_seek(history, name->last); i < history->windows->len; i++) {
        Window *window = history->windows->pdata[i];
        if (window->name.last != name->last)
            break;
        if (!window_name_equal(&window->name, name))
            continue;
        if (position)
            *position = i;
        return window;
    }
    return NULL;
}

void index_delete(History *history, guint position)
{
    const Window *window = history->windows->pdata[position];
    folder_remove(history, &window->name, WINDOW_SUFFIX);
    if (window->has_notes_file)
        folder_remove(history, &window->name, NOTES_SUFFIX);
    g_ptr_array_remove_index(history->windows, position);
}

uint64_t index_disk_bytes(History *history)
{
    uint64_t blocks = 0;
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = history->windows->pdata[i];
        if (!window->unwritten)
            blocks += (window->size + BLOCK_BYTES - 1) / BLOCK_BYTES + window->has_notes_file;
    }
    return blocks * BLOCK_BYTES;
}
