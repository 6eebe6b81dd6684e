/* The windows of a span of time. Where there is none, a visit fails with an ERROR_NOT_FOUND that
 * says what span there is. */
#pragma once

#include "history/history.h"

typedef struct {
    History *history;
    int64_t since_ns, until_ns;
} Span;

bool span_visit(const Span *span, WindowVisitor visit, void *context, GError **error);

typedef struct {
    Profile *copy;          /* or NULL */
    uint64_t newest_closed; /* the history's newest_number when the copy was made */
} OpenWindow;

/* For the daemon. Takes over the copy of the open window, and visits it last if it overlaps the
 * span and has not reached the history meanwhile. */
bool span_visit_live(const Span *span, OpenWindow open, EncodedVisitor visit, void *context,
                     GError **error);
