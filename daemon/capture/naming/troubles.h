/* The files that have cost the most names and whole stacks. Thread-safe. */
#pragma once

#include "capture/capture.h"

typedef struct Troubles Troubles;

Troubles *troubles_new(void);
void troubles_free(Troubles *troubles);

/* When the list is full, the cheapest file gives way. */
void troubles_add(Troubles *troubles, const char *path, const char *reason, uint64_t unnamed,
                  uint64_t incomplete);
/* Of FileTrouble, the costliest first. */
GArray *troubles_list(Troubles *troubles);
