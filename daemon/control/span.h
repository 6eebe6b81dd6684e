/* The windows of a span of time. Where there is none, a visit fails with an ERROR_NOT_FOUND that
 * says what span there is. */
#pragma once

#include "history/history.h"

typedef struct {
    History *history;
    int64_t since_ns, until_ns;
} Span;

bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error);

/* For the daemon. Takes over `open`, a copy of the open window or NULL, and visits it last if it
 * overlaps the span and has not reached the history meanwhile. */
bool span_visit_live(const Span *span, Profile *open, EncodedVisitor visit, void *context,
                     GError **error);
