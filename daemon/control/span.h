/* The windows of a span of time. Where there is none, a visit fails with an ERROR_NOT_FOUND that
 * says what span there is. */
#pragma once

#include "base/lease.h"
#include "history/history.h"

bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error);

typedef struct {
    Profile *copy;          /* or NULL */
    uint64_t newest_closed; /* the history's newest_number when the copy was made */
} OpenWindow;

/* For the daemon. Takes over the copy of the open window, and visits it last if it overlaps the
 * span and has not reached the history meanwhile. `work` is the caller's lease of ACCOUNT_WORK, of
 * any size. It is borrowed before the first visit, to encode the copy, so it must not be in use
 * yet. Fails with ERROR_BUSY if the memory for that does not come free. */
bool span_visit_live(const Span *span, OpenWindow open, Lease *work, StoredVisitor visit,
                     void *context, GError **error);
