#include "control/work.h"

#include <malloc.h>

/* How often a request that waits looks whether its client is still there. */
#define LOOK_NS (200 * NS_PER_MS)
/* However patient, a request settles for less after this long. */
#define SETTLE_NS (25 * NS_PER_S)
/* Less than this is not worth a walk through the heap. */
#define TRIMMED_BYTES (2 * MIB)

bool work_begin(Work *work, const Request *request, size_t reserved, size_t wanted,
                int64_t patience_ns, GError **error)
{
    size_t bytes = MIN(reserved + wanted, memory_floor(ACCOUNT_WORK));
    work->reserved = MIN(reserved, bytes);
    int64_t start = monotonic_ns();
    for (size_t least = bytes; !lease_await(&work->lease, least, bytes, LOOK_NS);) {
        int64_t waited = monotonic_ns() - start;
        if (waited > patience_ns || !request_sleep(request, 0))
            return memory_fail_as_busy(error);
        if (waited > MIN(patience_ns / 2, SETTLE_NS))
            least = MIN(bytes, reserved + LEAST_VIEW_BYTES);
    }
    return true;
}

bool work_reserve(Work *work, size_t bytes, GError **error)
{
    if (bytes <= work->reserved)
        return true;
    size_t all = work->lease.bytes + bytes - work->reserved;
    if (!lease_await(&work->lease, all, all, LOOK_NS))
        return memory_fail_as_busy(error);
    work->reserved = bytes;
    return true;
}

/* Up to the floor, caches give way. Beyond it they give only what is stale, and half of what can be
 * spared is left for the window that is being sampled. */
size_t work_room(size_t wanted, void *context)
{
    Work *work = context;
    Lease *lease = &work->lease;
    size_t all = work->reserved + wanted, by_right = MIN(all, memory_floor(ACCOUNT_WORK));
    if (by_right > lease->bytes)
        lease_await(lease, by_right, by_right, 0);
    if (all > lease->bytes) {
        memory_make_room(ACCOUNT_WORK, 2 * (all - lease->bytes), false);
        lease_resize(lease, MIN(all, lease->bytes + memory_to_spare(ACCOUNT_WORK) / 2));
    }
    return lease->bytes - work->reserved;
}

void work_end(Work *work)
{
    if (work->lease.bytes >= TRIMMED_BYTES)
        malloc_trim(0);
    lease_end(&work->lease);
    work->reserved = 0;
}
