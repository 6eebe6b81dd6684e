/* Address space that costs memory only where it is written. Like g_malloc, aborts on failure. */
#pragma once

#include <stddef.h>

#define LARGE_BLOCK_BYTES ((size_t)128 * 1024)

void *pages_reserve(size_t bytes);
/* The pages read as zero again. */
void pages_release(void *pages, size_t bytes);
/* Likewise where something else has been mapped over them. */
void pages_renew(void *pages, size_t bytes);
void pages_free(void *pages, size_t bytes);

/* What malloc has handed out. */
size_t pages_heap_bytes(void);
/* Has malloc give each large block pages of its own, which go back when it is freed. Left to adapt,
 * glibc keeps what a thread once needed for a large query or window. Small blocks share one heap,
 * so that what one lease has freed serves the next. Call it before starting threads. */
void pages_back_large_blocks(void);
