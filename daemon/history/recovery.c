/* Makes the list of windows agree with the folder: at the start, and when a file cannot be read. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "history/history_private.h"

#define DAMAGED_SUFFIX WINDOW_SUFFIX ".damaged"
#define MAX_DAMAGED_FILES 8

/* By number, and a merged file before those that it was made from. */
static int compare_windows(const void *left, const void *right)
{
    const WindowName *a = &(*(Window *const *)left)->name, *b = &(*(Window *const *)right)->name;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->last != b->last)
        return a->last > b->last ? -1 : 1;
    return (int)b->level - (int)a->level;
}

static bool replaces(const WindowName *merged, const WindowName *other)
{
    bool same_numbers = other->first == merged->first && other->last == merged->last;
    return other->first >= merged->first && other->last <= merged->last &&
           (!same_numbers || other->level < merged->level);
}

/* A merge writes its result before it removes its sources. After a crash between the two, the
 * result's name says which files it replaces. */
static void delete_merged_sources(History *history)
{
    for (guint i = 1; i < history->windows->len;) {
        Window *kept = index_at(history, i - 1), *next = index_at(history, i);
        if (replaces(&kept->name, &next->name))
            index_delete(history, next);
        else
            i++;
    }
}

static void add_window(History *history, const WindowName *name)
{
    g_autofree char *path = folder_path(history, name, WINDOW_SUFFIX);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        g_ptr_array_add(history->windows, window_new(name, status.st_size));
}

static void attach_notes(History *history, GArray *names)
{
    for (guint i = 0; i < names->len; i++) {
        const WindowName *name = &g_array_index(names, WindowName, i);
        Window *window = index_find(history, name);
        if (window)
            notes_read(history, window);
        else
            folder_remove(history, name, NOTES_SUFFIX);
    }
}

bool recovery_scan(History *history, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) folder = g_dir_open(history->folder, 0, &cause);
    if (!folder) {
        /* The daemon's folder is missing only if it could not be made. */
        bool missing = g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT);
        return (missing && !history->read_only) ||
               fail(error, "cannot read the history: %s", cause->message);
    }

    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(WindowName));
    for (const char *file; (file = g_dir_read_name(folder));) {
        WindowName name;
        const char *suffix = window_name_parse(file, &name);
        if (!suffix)
            continue;
        history->next_number = MAX(history->next_number, name.last + 1);
        if (g_str_equal(suffix, WINDOW_SUFFIX))
            add_window(history, &name);
        else if (g_str_equal(suffix, NOTES_SUFFIX))
            g_array_append_val(waiting, name);
        else if (g_str_equal(suffix, DAMAGED_SUFFIX))
            history->damaged++;
        else if (g_pattern_match_simple(WINDOW_SUFFIX ".??????", suffix))
            folder_remove(history, &name, suffix); /* a write that a crash cut short */
    }
    g_ptr_array_sort(history->windows, compare_windows);
    delete_merged_sources(history);
    attach_notes(history, waiting);
    return true;
}

static void limit_damaged_files(History *history)
{
    g_auto(GStrv) files = folder_list(history->folder, "*" DAMAGED_SUFFIX, NULL);
    for (guint i = 0; files && i + MAX_DAMAGED_FILES < g_strv_length(files); i++) {
        g_autofree char *path = g_build_filename(history->folder, files[i], NULL);
        unlink(path);
    }
}

static void set_aside(History *history, Window *window, const char *cause)
{
    g_autofree char *path = folder_path(history, &window->name, WINDOW_SUFFIX);
    g_autofree char *aside = folder_path(history, &window->name, DAMAGED_SUFFIX);
    history->damaged++;
    if (history->read_only || rename(path, aside) < 0) {
        g_warning("%s cannot be loaded, and is left out: %s", path, cause);
        g_ptr_array_remove(history->windows, window);
        return;
    }
    g_warning("%s cannot be loaded, and is set aside as *%s: %s", path, DAMAGED_SUFFIX, cause);
    index_delete(history, window);
    limit_damaged_files(history);
}

static bool is_shortage(const GError *error)
{
    return error->domain == G_FILE_ERROR &&
           (error->code == G_FILE_ERROR_MFILE || error->code == G_FILE_ERROR_NFILE ||
            error->code == G_FILE_ERROR_NOMEM);
}

void recovery_leave_out(History *history, const WindowName *name, const GError *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, name);
    if (is_shortage(error))
        g_warning("a window of the history is left out: %s", error->message);
    else if (window && g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        index_delete(history, window);
    else if (window)
        set_aside(history, window, error->message);
}
