/* The windows of a span of time: from a history, and from the open window where there is one. */
#pragma once

#include "history/history.h"

/* Each window on /v1/windows is this header, in network byte order, and then its pprof. */
typedef struct {
    uint32_t index, count;
    uint32_t size;
} WindowHeader;

/* Like history_visit, with `open` last if it overlaps the span and has not reached the history
 * meanwhile. `open` may be NULL. With no window at all, fails with an ERROR_NOT_FOUND that says
 * what span there is. */
bool span_visit(History *history, Profile *open, int64_t since_ns, int64_t until_ns,
                WindowVisitor visit, void *context, GError **error);
