#include "history/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "history/history_private.h"

#define PIECE_BYTES (16 * KIB)

struct StoredWindow {
    History *history; /* or NULL */
    WindowName name;
    GBytes *contents; /* or NULL, and then `fd` is the file */
    int fd;
    size_t start, size; /* the whole, or the summary within it */
    WindowFacts facts;
};

static bool fail_as_file(GError **error)
{
    g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
    return false;
}

static bool fail_as_damaged(GError **error)
{
    return fail(error, "its gzip data is damaged or cut short");
}

static bool read_at(const StoredWindow *window, size_t offset, void *into, size_t size,
                    GError **error)
{
    offset += window->start;
    if (window->contents) {
        memcpy(into, (const char *)g_bytes_get_data(window->contents, NULL) + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(window->fd, (char *)into + done, size - done, offset + done));
        if (count <= 0)
            return count < 0 ? fail_as_file(error) : fail_as_damaged(error);
        done += count;
    }
    return true;
}

static bool read_facts(StoredWindow *window, GError **error)
{
    uint8_t head[WINDOW_HEAD_BYTES], tail[WINDOW_TAIL_BYTES];
    if (window->size < sizeof head)
        return fail_as_damaged(error);
    if (!read_at(window, 0, head, sizeof head, error) ||
        !read_at(window, window->size - sizeof tail, tail, sizeof tail, error))
        return false;
    window->facts = window_facts(head, tail, window->size);
    return true;
}

static void leave_out(const StoredWindow *window, const GError *error)
{
    if (window->history)
        recovery_leave_out(window->history, &window->name, error);
    else
        g_warning("the open window is left out: %s", error->message);
}

StoredWindow *stored_new(GBytes *contents, uint64_t number)
{
    StoredWindow *window = g_new(StoredWindow, 1);
    *window = (StoredWindow){.name.last = number,
                             .contents = g_bytes_ref(contents),
                             .fd = -1,
                             .size = g_bytes_get_size(contents),
                             .facts = window_facts_of(contents)};
    return window;
}

static bool open_contents(StoredWindow *stored, GError **error)
{
    History *history = stored->history;
    g_mutex_lock(&history->lock);
    const Window *window = index_find(history, &stored->name);
    stored->contents = window && window->unwritten ? g_bytes_ref(window->unwritten) : NULL;
    g_mutex_unlock(&history->lock);
    if (stored->contents) {
        stored->size = g_bytes_get_size(stored->contents);
        return true;
    }

    g_autofree char *path = folder_path(history, &stored->name, WINDOW_SUFFIX);
    struct stat status;
    if ((stored->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0 || fstat(stored->fd, &status) < 0)
        return fail_as_file(error);
    stored->size = status.st_size;
    return true;
}

StoredWindow *stored_open(History *history, const WindowName *name)
{
    g_autoptr(StoredWindow) window = g_new(StoredWindow, 1);
    *window = (StoredWindow){.history = history, .name = *name, .fd = -1};
    g_autoptr(GError) error = NULL;
    if (open_contents(window, &error) && read_facts(window, &error))
        return g_steal_pointer(&window);
    leave_out(window, error);
    return NULL;
}

void stored_free(StoredWindow *window)
{
    if (!window)
        return;
    if (window->fd >= 0)
        close(window->fd);
    g_bytes_unref(window->contents);
    g_free(window);
}

void stored_choose_summary(StoredWindow *window)
{
    StoredWindow summary = *window;
    summary.start += window->facts.summary_offset;
    summary.size = window->facts.summary_size;
    if (read_facts(&summary, NULL))
        *window = summary;
}

const WindowFacts *stored_facts(const StoredWindow *window)
{
    return &window->facts;
}

bool stored_is_open(const StoredWindow *window)
{
    return !window->history;
}

uint64_t stored_number(const StoredWindow *window)
{
    return window->name.last;
}

size_t stored_size(const StoredWindow *window)
{
    return window->size;
}

size_t stored_read_bytes(const StoredWindow *window)
{
    return MIN(window->facts.read_bytes, window_max_read_bytes());
}

Profile *stored_load(StoredWindow *window)
{
    void *data = g_malloc(window->size);
    g_autoptr(GBytes) contents = g_bytes_new_take(data, window->size);
    g_autoptr(GError) error = NULL;
    Profile *profile =
        read_at(window, 0, data, window->size, &error) ? window_decode(contents, &error) : NULL;
    if (!profile)
        leave_out(window, error);
    return profile;
}

static bool check_crc(const StoredWindow *window, GError **error)
{
    uint8_t piece[PIECE_BYTES];
    uint32_t crc = 0;
    for (size_t at = window->facts.crc_offset; at < window->size; at += sizeof piece) {
        size_t size = MIN(sizeof piece, window->size - at);
        if (!read_at(window, at, piece, size, error))
            return false;
        crc = libdeflate_crc32(crc, piece, size);
    }
    return crc == window->facts.crc || fail_as_damaged(error);
}

bool stored_check(StoredWindow *window)
{
    g_autoptr(GError) error = NULL;
    if (!window->facts.crc_offset || check_crc(window, &error))
        return true;
    leave_out(window, error);
    return false;
}

bool stored_send(StoredWindow *window, FILE *out)
{
    uint8_t piece[PIECE_BYTES];
    for (size_t at = 0; at < window->size; at += sizeof piece) {
        size_t size = MIN(sizeof piece, window->size - at);
        if (!read_at(window, at, piece, size, NULL) || fwrite(piece, 1, size, out) != size)
            return false;
    }
    return true;
}
