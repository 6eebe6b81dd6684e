#include "symbolizer/sandbox/file_broker.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "symbolizer/error.h"
#include "symbolizer/sandbox/wire.h"

/* For each of the two kinds of errand, so that stuck searches never keep a subject from opening. */
#define MAX_ERRANDS 32
#define STUCK_AFTER_US G_USEC_PER_SEC

typedef struct {
    int socket;
    int fd;     /* the subject, or the folder that `path` is in */
    char *path; /* NULL for the subject */
    dev_t device;
    int64_t started;
    _Atomic int thread; /* 0 until it has had a CPU */
} Errand;

/* Errands can outlive their Symbolizer, so the list is the process's. */
static GMutex errands_lock;
static GSList *errands;

static int reopen_regular(int path_fd)
{
    struct stat status;
    if (fstat(path_fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -ENOEXEC;

    char link[32];
    g_snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
    /* O_NONBLOCK: a lease would hold the call up. */
    int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int file_broker_open(int root_fd, const char *path)
{
    /* O_PATH first, because merely opening a device can act on it. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    if (root_fd != AT_FDCWD)
        how.resolve |= RESOLVE_IN_ROOT;
    int path_fd = syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    if (path_fd < 0)
        return -errno;
    int fd = reopen_regular(path_fd);
    close(path_fd);
    if (fd < 0)
        return fd;

    /* The child chose the path, and must not get to read secrets with our privileges. */
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        return fd;
    close(fd);
    return -ENOEXEC;
}

static void errand_free(Errand *errand)
{
    g_mutex_lock(&errands_lock);
    errands = g_slist_remove(errands, errand);
    g_mutex_unlock(&errands_lock);
    if (errand->socket >= 0)
        close(errand->socket);
    if (errand->fd >= 0)
        close(errand->fd);
    g_free(errand->path);
    g_free(errand);
}

static void *run_errand(void *data)
{
    Errand *errand = data;
    errand->thread = gettid();
    int fd = errand->path ? file_broker_open(errand->fd, errand->path) : reopen_regular(errand->fd);
    WireMessage message = {WIRE_FILE, fd < 0 ? -fd : 0, .fd = fd, .has_fd = fd >= 0};
    /* If this fails the child is gone, which the caller sees for itself. */
    wire_send(errand->socket, &message, NULL);
    wire_message_clear(&message);
    errand_free(errand);
    return NULL;
}

static bool fail_stuck(GError **error)
{
    g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_TIMEOUT,
                "its file system does not answer");
    return false;
}

static bool is_disk(dev_t device)
{
    return major(device) != 0;
}

static bool enlist(Errand *errand, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&errands_lock);
    unsigned alike = 0;
    for (GSList *item = errands; item; item = item->next) {
        const Errand *other = item->data;
        alike += !other->path == !errand->path;
        if (!other->path && !errand->path && other->device == errand->device &&
            errand->started - other->started > STUCK_AFTER_US && other->thread &&
            !task_is_runnable(other->thread))
            return fail_stuck(error);
    }
    if (alike >= MAX_ERRANDS && !is_disk(errand->device))
        return fail_stuck(error);
    errands = g_slist_prepend(errands, errand);
    return true;
}

static bool fail_system(GError **error, const char *cause)
{
    g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM, "cannot open it: %s", cause);
    return false;
}

static bool start_errand(Errand *errand, int socket, int fd, GError **error)
{
    errand->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    errand->fd = fd == AT_FDCWD ? fd : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (errand->socket == -1 || errand->fd == -1)
        return fail_system(error, g_strerror(errno));
    if (!enlist(errand, error))
        return false;

    g_autoptr(GError) cause = NULL;
    g_autoptr(GThread) thread = g_thread_try_new("file-broker", run_errand, errand, &cause);
    return thread || fail_system(error, cause->message);
}

static bool dispatch(int socket, int fd, const char *path, dev_t device, GError **error)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){.path = g_strdup(path), .device = device, .started = g_get_monotonic_time()};
    if (start_errand(errand, socket, fd, error))
        return true;
    errand_free(errand);
    return false;
}

bool file_broker_send_subject(int socket, int fd, bool disks_only, GError **error)
{
    /* With no field asked for and no synchronising, the file system's server is not consulted. */
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
        return fail_system(error, g_strerror(errno));
    dev_t device = makedev(status.stx_dev_major, status.stx_dev_minor);
    if (disks_only && !is_disk(device))
        return fail_stuck(error);
    return dispatch(socket, fd, NULL, device, error);
}

bool file_broker_send_path(int socket, int root_fd, const char *path, GError **error)
{
    return dispatch(socket, root_fd, path, 0, error);
}
