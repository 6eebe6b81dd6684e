#include "control/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/statvfs.h>

#include "base/units.h"

#define MAX_SPOOLED_BYTES (64 * MIB)
/* Of the disk's free space, so that many clients at once cannot take it from the history. */
#define MAX_SPOOLED_PART 16
#define CLIENT_PATIENCE_NS (10 * NS_PER_S)
#define PIECE_BYTES (16 * KIB)

typedef struct {
    int fd;
    size_t room;         /* of a file */
    int64_t patience_ns; /* with a pipe */
} Sink;

static ssize_t write_to_file(void *cookie, const char *data, size_t size)
{
    Sink *sink = cookie;
    bool fits = size <= sink->room && write(sink->fd, data, size) == (ssize_t)size;
    sink->room = fits ? sink->room - size : 0;
    return fits ? (ssize_t)size : 0;
}

/* A pipe that is ready takes PIPE_BUF bytes without blocking. */
static ssize_t write_to_pipe(void *cookie, const char *data, size_t size)
{
    Sink *sink = cookie;
    size_t done = 0;
    while (done < size && sink->patience_ns > 0) {
        struct pollfd ready = {.fd = sink->fd, .events = POLLOUT};
        int64_t start = monotonic_ns();
        ssize_t count = -1;
        if (TEMP_FAILURE_RETRY(poll(&ready, 1, (int)(sink->patience_ns / NS_PER_MS))) > 0)
            count = write(sink->fd, data + done, MIN(size - done, PIPE_BUF));
        sink->patience_ns = count < 0 ? 0 : sink->patience_ns - (monotonic_ns() - start);
        done += MAX(0, count);
    }
    return (ssize_t)done;
}

static bool write_through(cookie_write_function_t *put, Sink sink, BodyWriter writer, void *subject)
{
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = put});
    bool written = out && writer(subject, out) && !ferror(out);
    return out && fclose(out) == 0 && written;
}

Fd spool_write(const char *folder, BodyWriter writer, void *subject)
{
    g_auto(Fd) fd = folder ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    struct statvfs disk;
    if (fd < 0 || fstatvfs(fd, &disk) < 0)
        return -1;
    Sink sink = {fd,
                 .room = MIN(MAX_SPOOLED_BYTES, disk.f_bavail / MAX_SPOOLED_PART * disk.f_frsize)};
    return write_through(write_to_file, sink, writer, subject) ? g_steal_fd(&fd) : -1;
}

bool spool_send(Fd spooled, FILE *client)
{
    char piece[PIECE_BYTES];
    ssize_t count;
    for (off_t at = 0; (count = pread(spooled, piece, sizeof piece, at)) > 0; at += count)
        if (fwrite(piece, 1, count, client) != (size_t)count)
            return false;
    return count == 0;
}

bool spool_bypass(FILE *client, BodyWriter writer, void *subject)
{
    Sink sink = {fileno(client), .patience_ns = CLIENT_PATIENCE_NS};
    return write_through(write_to_pipe, sink, writer, subject);
}
