/* The list of windows, in the order of their numbers. */
#include "history/history_private.h"

/* With malloc's share and the list's. */
#define ENTRY_BYTES (sizeof(Window) + 3 * sizeof(void *))
/* So a full index takes a sixteenth of the floor of ACCOUNT_WORK. A week is 2,256 files. */
#define WORK_BYTES_FOR_A_WINDOW (16 * ENTRY_BYTES)
#define MAX_WINDOWS 100000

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

Window *index_find(History *history, const WindowName *name)
{
    for (guint i = index_seek(history, name->last); i < history->windows->len; i++) {
        Window *window = history->windows->pdata[i];
        if (window->name.last != name->last)
            break;
        if (window_name_equal(&window->name, name))
            return window;
    }
    return NULL;
}

void index_delete(History *history, Window *window)
{
    folder_remove(history, &window->name, WINDOW_SUFFIX);
    if (window->has_notes_file)
        folder_remove(history, &window->name, NOTES_SUFFIX);
    g_ptr_array_remove(history->windows, window);
}

size_t window_disk_bytes(const Window *window)
{
    size_t blocks = (window->size + BLOCK_BYTES - 1) / BLOCK_BYTES + window->has_notes_file;
    return window->unwritten ? 0 : blocks * BLOCK_BYTES;
}

uint64_t index_disk_bytes(History *history)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < history->windows->len; i++)
        bytes += window_disk_bytes(index_at(history, i));
    return bytes;
}

size_t index_memory_bytes(History *history)
{
    size_t bytes = history->windows->len * ENTRY_BYTES;
    for (guint i = 0; i < history->windows->len; i++) {
        const GString *notes = index_at(history, i)->notes;
        bytes += notes ? sizeof *notes + notes->allocated_len : 0;
    }
    return bytes;
}

size_t index_max_windows(void)
{
    return MIN(MAX_WINDOWS, memory_floor(ACCOUNT_WORK) / WORK_BYTES_FOR_A_WINDOW);
}
