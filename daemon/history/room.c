/* How much of the disk the history may take, and what it deletes when nothing else will do.
 *
 * The history leaves free a part of what it could have. If another program fills the disk, it would
 * so give way until nothing was left, just when a record is wanted. So it gives up half at most. */
#include <sys/statvfs.h>

#include "history/history_private.h"

#define PARTS_FOR_ONE_FREE 8
/* Beside a file: its notes, and what the folder grows by. */
#define SPARE_FILES 2
#define SPARE_BYTES ((size_t)SPARE_FILES * BLOCK_BYTES)

static uint64_t own_bytes(History *history)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    uint64_t bytes = index_disk_bytes(history);
    history->peak_bytes = MAX(history->peak_bytes, bytes);
    return bytes;
}

/* Some file systems tell no size. */
static bool read_disk(const History *history, struct statvfs *disk)
{
    return statvfs(history->folder, disk) == 0 && disk->f_blocks && !(disk->f_flag & ST_RDONLY);
}

static uint64_t free_bytes(const struct statvfs *disk)
{
    return (uint64_t)disk->f_bavail * disk->f_frsize;
}

uint64_t room_measure(History *history)
{
    struct statvfs disk;
    if (!read_disk(history, &disk))
        return history->max_bytes;
    uint64_t own = own_bytes(history), possible = own + free_bytes(&disk);
    uint64_t room = MAX(possible - possible / PARTS_FOR_ONE_FREE, history->peak_bytes / 2);
    if (room < MIN(own, history->max_bytes) && !history->told_of_small_disk) {
        g_autofree char *size = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS);
        g_warning("the disk of %s has room for only %s of history, so old profiles are thinned "
                  "sooner. Free some space, or lower max-size in [history].",
                  history->folder, size);
        history->told_of_small_disk = true;
    }
    return MIN(room, history->max_bytes);
}

/* Settled windows go first, whatever their age: of one that waits, this is the only copy. */
bool room_delete_oldest(History *history)
{
    for (int may_wait = 0; may_wait < 2; may_wait++) {
        for (guint i = 0; i + 1 < history->windows->len; i++) {
            Window *window = index_at(history, i);
            if (!window->unwritten && (may_wait || !window->notes)) {
                index_delete(history, window);
                return true;
            }
        }
    }
    return false;
}

bool room_free_if_full(History *history, size_t bytes)
{
    struct statvfs disk;
    if (!read_disk(history, &disk))
        return false;
    uint64_t own = own_bytes(history), wanted = bytes + SPARE_BYTES;
    uint64_t lacking = wanted - MIN(wanted, free_bytes(&disk));
    unsigned lacking_files = disk.f_files ? SPARE_FILES - MIN(SPARE_FILES, disk.f_favail) : 0;
    bool was_in_vain = history->unwritable && own <= history->peak_bytes / 2;
    if (was_in_vain || lacking > own)
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    unsigned deleted = 0;
    while ((index_disk_bytes(history) + lacking > own || deleted < lacking_files) &&
           room_delete_oldest(history))
        deleted++;
    return deleted > 0;
}
