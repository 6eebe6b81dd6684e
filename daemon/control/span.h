/* The windows of a span of time: from a history, and from the open window where there is one. */
#pragma once

#include "history/history.h"

typedef struct {
    History *history;
    int64_t since_ns, until_ns;
    Profile *open; /* or NULL; a visit frees it */
} Span;

/* Like the history's visits, with the open window last if it overlaps the span and has not reached
 * the history meanwhile. With no window at all, they fail with an ERROR_NOT_FOUND that says what
 * span there is. */
bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error);
bool span_visit_encoded(const Span *span, EncodedVisitor visit, void *context, GError **error);
