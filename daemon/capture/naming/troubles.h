/* The files that have cost the most names and whole stacks, as an array of Trouble with the
 * costliest first. A file stands in it once for each reason. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    char *path;
    char *reason;                 /* with the remedy */
    uint64_t unnamed, incomplete; /* samples */
} Trouble;

GArray *troubles_new(void);
GArray *troubles_copy(const GArray *troubles);
/* When the list is full, the cheapest gives way. */
void troubles_add(GArray *troubles, const char *path, const char *reason, uint64_t unnamed,
                  uint64_t incomplete);
