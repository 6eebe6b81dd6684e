/* What a page is for: by the request for it, and by its own state. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/kernel/types.h"
#include "bpf/shared.h"

#define GFP_HIGHMEM 0x2
#define GFP_MOVABLE 0x8
#define GFP_WRITE 0x1000
#define GFP_NORETRY 0x10000
#define GFP_NOMEMALLOC 0x80000
#define MAPPING_IS_ANONYMOUS 1

/* Leaves out the kernel's own pages, and most of the page cache's: those for a write, and for
 * reading ahead, which does not retry. Nor may a huge page, but that also spares the reserves. */
INLINE bool may_become_anonymous(__u32 request)
{
    return (request & (GFP_HIGHMEM | GFP_MOVABLE | GFP_WRITE)) == (GFP_HIGHMEM | GFP_MOVABLE) &&
           (request & (GFP_NORETRY | GFP_NOMEMALLOC)) != GFP_NORETRY;
}

/* Shared memory counts as anonymous: swap is its only backing. This still holds as it is freed. */
INLINE enum page_use page_use(__u64 address)
{
    struct page *page = (void *)address;
    __u64 mapping = (__u64)BPF_CORE_READ(page, mapping), flags = 0;
    bpf_probe_read_kernel(&flags, sizeof(flags), page);
    if (mapping & MAPPING_IS_ANONYMOUS ||
        flags >> bpf_core_enum_value(enum pageflags, PG_swapbacked) & 1)
        return PAGE_IS_ANONYMOUS;
    return mapping ? PAGE_IS_OF_FILE : PAGE_IS_UNUSED;
}

/* As a number, which a key must be. */
INLINE __u64 page_address(struct page *page)
{
    __u64 address = (__u64)page;
    __asm__ volatile("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}
