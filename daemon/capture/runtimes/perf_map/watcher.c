#include "capture/runtimes/perf_map/watcher.h"

#include <bpf/bpf.h>

#include "capture/sampler/sampler_private.h"

#define LOCK(watcher) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(watcher)->lock)

bool watcher_place(Watcher *watcher, uint64_t process, int fd, struct code_watch watch)
{
    LOCK(watcher);
    if (!watcher->sampler)
        return false;
    struct sampler_bpf *bpf = watcher->sampler->bpf;
    bpf->bss->code_watch_request = (struct code_watch_request){process, fd, watch};
    return sampler_run(bpf->progs.watch_code);
}

void watcher_remove(Watcher *watcher, uint64_t process)
{
    LOCK(watcher);
    if (watcher->sampler)
        bpf_map_delete_elem(bpf_map__fd(watcher->sampler->bpf->maps.code_watches), &process);
}

void watcher_stop(Watcher *watcher)
{
    LOCK(watcher);
    watcher->sampler = NULL;
}
