/* Asks the kernel what it offers the sampler. Its version says little: vendors backport. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/kernel/features.h"

/* Sets a bit for each enum feature, but for those that SMOLDER_WITHOUT names. Fails on a kernel
 * that lacks what has no substitute. */
bool features_probe(uint32_t *features, GError **error);
/* Just that one, which is quick to ask. */
bool features_link_many_probes(void);
bool features_allow_new_dialect(uint32_t features);
/* The names of those that have a substitute in use, or "". */
char *features_describe_missing(uint32_t features);
