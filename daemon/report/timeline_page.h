/* The page of --listen: a timeline by service, and the flame graph of one range of it or of two.
 *
 * It asks for v1/history, v1/timeline, v1/profile and v1/diff. Its scripts and styles are inline,
 * and it puts the flame graph in a srcdoc frame, so it needs TIMELINE_PAGE_POLICY. */
#pragma once

#include <glib.h>

#include "report/timeline.h"
#include "report/view.h"

/* For the Content-Security-Policy header. */
#define TIMELINE_PAGE_POLICY                                                                       \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "                  \
    "connect-src 'self'; img-src data:; frame-ancestors 'none'"

/* HTML in UTF-8. The caller owns the reference. */
GBytes *timeline_page(void);

/* What the page's chart shows of a window: the value of each service that a flame graph with the
 * same `type` and `show_idle` has. A service may be visited more than once. Only waits need the
 * options' `room`. Fails if that is too little. */
bool timeline_page_measure(Profile *window, ViewOptions options, TimelineVisitor visit,
                           void *context, GError **error);
