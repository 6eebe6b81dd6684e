#include "capture/files/opener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/units.h"

#define MAX_THREADS 32
#define MAX_QUEUED 256

/* Reference-counted: each lane holds it, because its thread may outlive the owner. */
struct Opener {
    GThreadPool *threads;
    GMutex lanes_lock;
    GHashTable *lanes; /* by device, while they have work */

    GMutex owner_lock; /* held while the owner's things are in use */
    Sampler *sampler;  /* NULL once the owner has gone */
    OpenHandler handle;
    void *context;
};

typedef struct {
    Opener *opener;
    uint64_t device;
    GQueue requests;
} Lane;

static bool quick_stat(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, status) == 0;
}

FileStamp file_stamp(int fd)
{
    struct statx status;
    if (!quick_stat(fd, &status))
        return (FileStamp){0};
    return (FileStamp){status.stx_size,
                       status.stx_mtime.tv_sec * NS_PER_S + status.stx_mtime.tv_nsec};
}

static G_GNUC_PRINTF(2, 3) int open_formatted(int flags, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *path = g_strdup_vprintf(format, args);
    va_end(args);
    return open(path, flags | O_CLOEXEC);
}

static bool identify(Opener *opener, const void *address, struct file_identity *identity)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&opener->owner_lock);
    return opener->sampler && sampler_identify(opener->sampler, address, identity);
}

/* Returns 0 or an errno value. Only a regular file is really opened: a device might act on it. */
static int verify(Opener *opener, int path_fd, const struct file_identity *wanted)
{
    struct statx status;
    if (!quick_stat(path_fd, &status) || !S_ISREG(status.stx_mode))
        return ESTALE;
    g_auto(Fd) fd = open_formatted(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", path_fd);
    void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return errno;

    struct file_identity found = {0};
    bool known = identify(opener, page, &found);
    munmap(page, 1);
    found.key.ctime_ns = wanted->key.ctime_ns;
    return known && memcmp(&found, wanted, sizeof(found)) == 0 ? 0 : ESTALE;
}

/* Takes `fd` into the result if it is the wanted file. */
static bool accept_file(Opener *opener, int candidate, const OpenRequest *request,
                        OpenResult *result)
{
    g_auto(Fd) fd = candidate;
    int error = fd < 0 ? errno : 0;
    if (!error) {
        result->stamp = file_stamp(fd);
        error = verify(opener, fd, &request->identity);
    }
    if (!error)
        result->fd = g_steal_fd(&fd);
    else if (result->error != EACCES && result->error != EPERM)
        result->error = error;
    return !error;
}

/* A program that has moved all its segments has no mapping of its file. The size is compared first,
 * so that the search for a library does not wait for the executable's file system. */
static bool accept_executable(Opener *opener, uint32_t task, const OpenRequest *request,
                              OpenResult *result)
{
    g_auto(Fd) fd = open_formatted(O_PATH, "/proc/%u/exe", task);
    return fd >= 0 && (uint64_t)file_stamp(fd).size == request->identity.key.size &&
           accept_file(opener, g_steal_fd(&fd), request, result);
}

/* The mapping itself leads to the file even if it has been replaced or deleted. If the process has
 * gone, its path may still do so: in the parent's root, or in ours. */
static OpenResult open_file(Opener *opener, const OpenRequest *request)
{
    OpenResult result = {.fd = -1, .root_fd = -1};
    const uint32_t tasks[] = {request->tid, request->pid, request->parent_pid, getpid()};
    for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++) {
        g_auto(Fd) mapped = open_formatted(O_PATH, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
                                           tasks[i], request->start, request->end);
        g_auto(Fd) root = open_formatted(O_PATH | O_DIRECTORY, "/proc/%u/root", tasks[i]);
        if ((mapped >= 0 && accept_file(opener, g_steal_fd(&mapped), request, &result)) ||
            (root >= 0 &&
             accept_file(opener, open_in_root(root, request->path), request, &result)) ||
            accept_executable(opener, tasks[i], request, &result)) {
            result.root_fd = g_steal_fd(&root);
            break;
        }
    }
    return result;
}

static void deliver(Opener *opener, uint32_t id, const OpenResult *result)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&opener->owner_lock);
    if (opener->sampler) {
        opener->handle(id, result, opener->context);
    } else {
        g_auto(Fd) fd = result->fd, root_fd = result->root_fd;
    }
}

static OpenRequest *next_request(Lane *lane)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&lane->opener->lanes_lock);
    OpenRequest *request = g_queue_pop_head(&lane->requests);
    if (!request)
        g_hash_table_remove(lane->opener->lanes, &lane->device);
    return request;
}

static void clear_opener(void *data)
{
    Opener *opener = data;
    g_hash_table_unref(opener->lanes);
}

static void serve_lane(void *data, void *unused G_GNUC_UNUSED)
{
    g_autofree Lane *lane = data;
    for (OpenRequest *request; (request = next_request(lane)); g_free(request)) {
        OpenResult result = open_file(lane->opener, request);
        deliver(lane->opener, request->id, &result);
    }
    g_atomic_rc_box_release_full(lane->opener, clear_opener);
}

Opener *opener_new(Sampler *sampler, OpenHandler handle, void *context)
{
    Opener *opener = g_atomic_rc_box_new0(Opener);
    opener->threads = g_thread_pool_new(serve_lane, NULL, MAX_THREADS, false, NULL);
    opener->lanes = g_hash_table_new(g_int64_hash, g_int64_equal);
    opener->sampler = sampler;
    opener->handle = handle;
    opener->context = context;
    return opener;
}

void opener_free(Opener *opener)
{
    if (!opener)
        return;
    g_mutex_lock(&opener->owner_lock);
    opener->sampler = NULL;
    g_mutex_unlock(&opener->owner_lock);
    g_thread_pool_free(opener->threads, false, false);
    g_atomic_rc_box_release_full(opener, clear_opener);
}

bool opener_submit(Opener *opener, const OpenRequest *request)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&opener->lanes_lock);
    Lane *lane = g_hash_table_lookup(opener->lanes, &request->identity.key.device);
    if (!lane) {
        lane = g_new0(Lane, 1);
        lane->opener = g_atomic_rc_box_acquire(opener);
        lane->device = request->identity.key.device;
        g_hash_table_insert(opener->lanes, &lane->device, lane);
        g_thread_pool_push(opener->threads, lane, NULL);
    }
    if (lane->requests.length >= MAX_QUEUED)
        return false;

    OpenRequest *copy = g_malloc(sizeof(*copy) + strlen(request->path) + 1);
    *copy = *request;
    copy->path = memcpy(copy + 1, request->path, strlen(request->path) + 1);
    g_queue_push_tail(&lane->requests, copy);
    return true;
}
