/* Places the sampler's watches, for threads that may outlive the sampler. See
 * bpf/runtimes/perf_map_shared.h. Never waits for a file system. Thread-safe. */
#pragma once

#include "bpf/runtimes/perf_map_shared.h"
#include "capture/sampler/sampler.h"

/* Starts as zeros, but for the sampler. */
typedef struct {
    GMutex lock;
    Sampler *sampler;
} Watcher;

/* For a PROCESS_ID. The file of `fd`, unless that is -1, must stay open while it is watched. */
bool watcher_place(Watcher *watcher, uint64_t process, int fd, struct code_watch watch);
void watcher_remove(Watcher *watcher, uint64_t process);
/* From then on the sampler is left alone. */
void watcher_stop(Watcher *watcher);
