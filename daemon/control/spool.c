#include "control/spool.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/units.h"

#define MAX_SPOOLED_BYTES (64 * MIB)
/* Of the disk's free space, so that many clients at once cannot take it from the history. */
#define MAX_SPOOLED_PART 16
#define PIECE_BYTES (16 * KIB)

typedef struct {
    int fd;
    size_t room;
} Sink;

static ssize_t write_to_file(void *cookie, const char *data, size_t size)
{
    Sink *sink = cookie;
    bool fits = size <= sink->room && write(sink->fd, data, size) == (ssize_t)size;
    sink->room = fits ? sink->room - size : 0;
    return fits ? (ssize_t)size : 0;
}

Fd spool_write(const char *folder, BodyWriter writer, void *subject)
{
    g_auto(Fd) fd = folder ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    struct statvfs disk;
    if (fd < 0 || fstatvfs(fd, &disk) < 0)
        return -1;
    Sink sink = {fd, MIN(MAX_SPOOLED_BYTES, disk.f_bavail / MAX_SPOOLED_PART * disk.f_frsize)};
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_file});
    bool written = out && writer(subject, out) && !ferror(out);
    return out && fclose(out) == 0 && written ? g_steal_fd(&fd) : -1;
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
