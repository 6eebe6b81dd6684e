/* The history's files: each window's, which is written whole, and its notes, which grow. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/error.h"
#include "base/fd.h"
#include "history/history_private.h"

char *folder_path(const History *history, const WindowName *name, const char *suffix)
{
    g_autofree char *file = window_name_format(name, suffix);
    return g_build_filename(history->folder, file, NULL);
}

void folder_remove(History *history, const WindowName *name, const char *suffix)
{
    if (history->read_only)
        return;
    g_autofree char *path = folder_path(history, name, suffix);
    unlink(path);
}

bool folder_write(History *history, const WindowName *name, GBytes *contents, GError **error)
{
    g_autofree char *path = folder_path(history, name, WINDOW_SUFFIX);
    return g_file_set_contents_full(
        path, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents),
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0640, error);
}

static int hold(const History *history, int how)
{
    g_auto(Fd) fd = open(history->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, how)) == 0 ? g_steal_fd(&fd) : -1;
}

int folder_hold_shared(const History *history)
{
    return hold(history, LOCK_SH);
}

int folder_hold_alone(const History *history)
{
    return hold(history, LOCK_EX | LOCK_NB);
}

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
