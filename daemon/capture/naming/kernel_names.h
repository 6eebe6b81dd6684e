/* Names addresses in the kernel's text by asking the kernel, which has the table anyway, and
 * remembers the answers. Not thread-safe. */
#pragma once

#include "capture/sampler/sampler.h"

typedef struct KernelNames KernelNames;

KernelNames *kernel_names_new(Sampler *sampler);
void kernel_names_free(KernelNames *names);

/* A name is valid until the next call, and NULL where there is none. */
void kernel_names_find(KernelNames *names, const uint64_t *addresses, size_t count,
                       const char **found);
size_t kernel_names_bytes(const KernelNames *names);

/* The function in an answer of the kernel's, or NULL if the answer is only the address. */
const char *kernel_function(const char *answer);
