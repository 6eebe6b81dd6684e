#include "base/pages.h"

#include <errno.h>
#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>

/* What the top of the heap may keep until the next malloc_trim. With less, each step of a window's
 * work would give back the pages that the next one needs. */
#define SPARE_HEAP_BYTES (512 * 1024)

static void *map_pages(void *at, size_t bytes)
{
    void *pages = mmap(at, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
    if (pages == MAP_FAILED)
        g_error("cannot reserve %zu bytes: %s", bytes, g_strerror(errno));
    /* With huge pages the first write would cost two megabytes. */
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    return pages;
}

void *pages_reserve(size_t bytes)
{
    return map_pages(NULL, bytes);
}

void pages_renew(void *pages, size_t bytes)
{
    map_pages(pages, bytes);
}

void pages_release(void *pages, size_t bytes)
{
    madvise(pages, bytes, MADV_DONTNEED);
}

void pages_free(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}

size_t pages_heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

void pages_back_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP_BYTES);
    mallopt(M_ARENA_MAX, 1);
}
