/* A request's lease of ACCOUNT_WORK: a reserve for the window that it decodes, and the rest for
 * what it builds. It waits for memory once, while it holds none, and later takes only what is free.
 */
#pragma once

#include "base/lease.h"
#include "base/units.h"
#include "control/request.h"

#define LEAST_VIEW_BYTES (2 * MIB)

typedef struct {
    Lease lease;
    size_t reserved;
} Work;

#define WORK_INIT                                                                                  \
    {                                                                                              \
        .lease.account = ACCOUNT_WORK                                                              \
    }

/* Waits for `reserved` and `wanted` bytes, or the account's floor if that is less. After a long
 * wait, LEAST_VIEW_BYTES will do for `wanted`. Fails with ERROR_BUSY. */
bool work_begin(Work *work, const Request *request, size_t reserved, size_t wanted,
                int64_t patience_ns, GError **error);
/* For a window that is larger than was foreseen. */
bool work_reserve(Work *work, size_t bytes, GError **error);
/* A ViewRoom. */
size_t work_room(size_t wanted, void *work);
/* What was built must have been freed. */
void work_end(Work *work);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_end)
