/* The descriptors that hold probes in place. The kernel takes a probe out when its last one closes,
 * so none outlasts this process. Thread-safe. */
#pragma once

#include "capture/sampler/sampler.h"
#include "symbolizer/symbolizer.h"

typedef struct Links Links;

Links *links_new(Sampler *sampler, PerfEvents *events);
/* Returns once all are gone. From then on links_add leaves none. */
void links_close(Links *links);
void links_free(Links *links);

/* All or none. A process that has ended is no failure. */
bool links_add(Links *links, int pid, const SymbolFile *file, const uint64_t *offsets, size_t count,
               GError **error);
/* Does not wait for the kernel. */
void links_remove(Links *links, int pid);
/* The PIDs that have any, as int. */
GArray *links_processes(Links *links);
