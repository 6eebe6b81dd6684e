/* One BPF link for many uprobes in one process. The build's libbpf and headers may be too old to
 * know of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* BPF_TRACE_UPROBE_MULTI, for which the program must have been loaded. */
#define PROBE_LINK_TYPE 48

/* A descriptor, or -1 and errno. `file` may be O_PATH. */
int probe_link_create(int program, int pid, int file, const uint64_t *offsets, size_t count);
/* Whether there are such links, and they serve all the threads of the process. */
bool probe_links_work(void);
