#include "capture/intake/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/lease.h"

/* Its owner and its writer each hold a reference. */
struct Spill {
    char *folder;
    size_t block_bytes;
    int fd; /* set before the first block counts as written */

    GMutex lock;
    GCond changed;
    size_t written;
    GQueue waiting; /* the blocks after those */
    Lease lease;
    char *problem; /* why no more can be written, or NULL */
    bool has_writer, is_freed;
};

#define LOCK(spill) G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(spill)->lock)

Spill *spill_new(const char *folder, size_t block_bytes)
{
    Spill *spill = g_atomic_rc_box_new0(Spill);
    *spill = (Spill){g_strdup(folder), block_bytes, .fd = -1, .lease.account = ACCOUNT_STACKS};
    return spill;
}

static void clear(void *data)
{
    Spill *spill = data;
    g_queue_clear_full(&spill->waiting, g_free);
    lease_end(&spill->lease);
    g_free(spill->problem);
    g_free(spill->folder);
}

void spill_free(Spill *spill)
{
    if (!spill)
        return;
    g_mutex_lock(&spill->lock);
    /* The writer may be stuck in the first. */
    while (spill->waiting.length > 1)
        g_free(g_queue_pop_tail(&spill->waiting));
    lease_resize(&spill->lease, spill->waiting.length * spill->block_bytes);
    spill->is_freed = true;
    g_cond_signal(&spill->changed);
    g_mutex_unlock(&spill->lock);
    g_atomic_rc_box_release_full(spill, clear);
}

static bool write_block(Spill *spill, const void *block, GError **error)
{
    if (spill->fd < 0) {
        g_autofree char *path = g_build_filename(spill->folder, ".spill-XXXXXX", NULL);
        spill->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
        if (spill->fd < 0)
            return fail_errno(error, "cannot make a spill file in %s", spill->folder);
        unlink(path);
    }
    errno = ENOSPC; /* what a short write means */
    size_t bytes = spill->block_bytes;
    return pwrite(spill->fd, block, bytes, spill->written * bytes) == (ssize_t)bytes ||
           fail_errno(error, "cannot write the spill file in %s", spill->folder);
}

/* NULL once the spill has been freed. */
static const void *await_block(Spill *spill)
{
    LOCK(spill);
    while (!spill->is_freed && (spill->problem || !spill->waiting.length))
        g_cond_wait(&spill->changed, &spill->lock);
    return spill->is_freed ? NULL : g_queue_peek_head(&spill->waiting);
}

static void *write_blocks(void *data)
{
    Spill *spill = data;
    for (const void *block; (block = await_block(spill));) {
        g_autoptr(GError) error = NULL;
        write_block(spill, block, &error);
        LOCK(spill);
        if (error) {
            spill->problem = g_strdup(error->message);
            continue;
        }
        g_free(g_queue_pop_head(&spill->waiting));
        lease_resize(&spill->lease, spill->waiting.length * spill->block_bytes);
        spill->written++;
    }
    if (spill->fd >= 0)
        close(spill->fd);
    g_atomic_rc_box_release_full(spill, clear);
    return NULL;
}

bool spill_add(Spill *spill, const void *block, GError **error)
{
    LOCK(spill);
    if (!lease_resize(&spill->lease, (spill->waiting.length + 1) * spill->block_bytes))
        return spill->problem ? fail(error, "%s", spill->problem)
                              : fail(error, "the spill file in %s is too slow", spill->folder);
    g_queue_push_tail(&spill->waiting, g_memdup2(block, spill->block_bytes));
    g_cond_signal(&spill->changed);
    if (!spill->has_writer)
        g_thread_unref(g_thread_new("spill", write_blocks, g_atomic_rc_box_acquire(spill)));
    spill->has_writer = true;
    return true;
}

static bool copy_waiting(Spill *spill, size_t index, void *block)
{
    LOCK(spill);
    if (index < spill->written)
        return false;
    memcpy(block, g_queue_peek_nth(&spill->waiting, index - spill->written), spill->block_bytes);
    return true;
}

bool spill_read(Spill *spill, size_t index, void *block, GError **error)
{
    size_t bytes = spill->block_bytes;
    errno = EIO;
    return copy_waiting(spill, index, block) ||
           pread(spill->fd, block, bytes, index * bytes) == (ssize_t)bytes ||
           fail_errno(error, "cannot read the spill file in %s", spill->folder);
}
