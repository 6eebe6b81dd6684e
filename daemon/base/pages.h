/* Address space that costs memory only where it is written. Like g_malloc, aborts on failure. */
#pragma once

#include <stddef.h>

void *pages_reserve(size_t bytes);
/* The pages read as zero again. */
void pages_release(void *pages, size_t bytes);
void pages_free(void *pages, size_t bytes);
