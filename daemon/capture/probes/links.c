#include "capture/probes/links.h"

#include <errno.h>

#include "base/error.h"
#include "base/text.h"

/* Closing one takes some tens of milliseconds. Links for many probes close side by side, and those
 * for one probe only in turn. */
#define MAX_LINKS 512
#define CLOSING_THREADS 16
/* The kernel's own ENOTSUPP. */
#define INSTRUCTION_REFUSED 524

typedef struct {
    int pid, fd;
} Link;

struct Links {
    Sampler *sampler;
    PerfEvents *events;
    GMutex lock;
    GArray *links;
    GThreadPool *closers; /* NULL once all are closed */
};

static void close_link(void *fd_plus_one, G_GNUC_UNUSED void *context)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

Links *links_new(Sampler *sampler, PerfEvents *events)
{
    Links *links = g_new(Links, 1);
    *links = (Links){sampler, events, .links = g_array_new(false, false, sizeof(Link)),
                     g_thread_pool_new(close_link, NULL, CLOSING_THREADS, false, NULL)};
    return links;
}

/* With the lock held. The newest first, so entries go before returns. 0 stands for all. */
static void close_those_of(Links *links, int pid)
{
    for (guint i = links->links->len; i-- > 0;) {
        Link link = g_array_index(links->links, Link, i);
        if (pid && link.pid != pid)
            continue;
        g_thread_pool_push(links->closers, GINT_TO_POINTER(link.fd + 1), NULL);
        g_array_remove_index(links->links, i);
    }
}

void links_remove(Links *links, int pid)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&links->lock);
    close_those_of(links, pid);
}

void links_close(Links *links)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&links->lock);
    close_those_of(links, 0);
    if (links->closers)
        g_thread_pool_free(g_steal_pointer(&links->closers), false, true);
}

void links_free(Links *links)
{
    links_close(links);
    g_array_unref(links->links);
    g_free(links);
}

static bool has_room(Links *links, size_t more)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&links->lock);
    return !links->closers ||
           links->links->len + g_thread_pool_unprocessed(links->closers) + more <= MAX_LINKS;
}

/* Takes the descriptors. They are closed unless they are to be kept and have come in time. */
static void take(Links *links, const GArray *more, bool keeps)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&links->lock);
    if (keeps && links->closers)
        g_array_append_vals(links->links, more->data, more->len);
    else
        for (guint i = more->len; i-- > 0;)
            close(g_array_index(more, Link, i).fd);
}

GArray *links_processes(Links *links)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&links->lock);
    GArray *pids = g_array_new(false, false, sizeof(int));
    const Link *all = (const Link *)links->links->data;
    for (guint i = 0; i < links->links->len; i++)
        if (!i || all[i].pid != all[i - 1].pid)
            g_array_append_val(pids, all[i].pid);
    return pids;
}

static bool fail_to_link(int pid, const SymbolFile *file, GError **error)
{
    int cause = errno;
    g_autofree char *path = text_printable(file->path);
    return cause == ESRCH ||
           fail(error, "cannot place probes in %s of process %d: %s.", path, pid,
                cause == INSTRUCTION_REFUSED ? "the kernel cannot probe one of the instructions"
                : cause == EACCES            ? "this kernel asks for CAP_SYS_ADMIN"
                : cause == EOPNOTSUPP        ? "this kernel was built without uprobe events"
                                             : g_strerror(cause));
}

bool links_add(Links *links, int pid, const SymbolFile *file, const uint64_t *offsets, size_t count,
               GError **error)
{
    size_t step = sampler_links_many_probes(links->sampler) ? count : 1;
    if (!has_room(links, count / step))
        return fail_as(error, ERROR_USAGE,
                       "a capture has probes in at most %d %s, counted for each process. Name "
                       "fewer processes or functions.",
                       MAX_LINKS,
                       sampler_links_many_probes(links->sampler) ? "files"
                                                                 : "places on this kernel");
    g_autoptr(GArray) more = g_array_new(false, false, sizeof(Link));
    for (size_t i = 0; i < count; i += step) {
        Link link = {pid, sampler_link_probes(links->sampler, links->events, pid, file->fd,
                                              offsets + i, step)};
        if (link.fd < 0) {
            bool has_ended = fail_to_link(pid, file, error);
            take(links, more, false);
            return has_ended;
        }
        g_array_append_val(more, link);
    }
    take(links, more, true);
    return true;
}
