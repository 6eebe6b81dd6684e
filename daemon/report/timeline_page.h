/* The page of --listen: a CPU timeline by service, and the flame graph of a span of it.
 *
 * It asks for "v1/timeline?since=900s" and "v1/profile?since=RFC3339&until=RFC3339&format=html",
 * the latter with "&service=NAME" at times, and shows the text of a refusal. Its scripts and styles
 * are inline, and it puts the flame graph in a srcdoc frame, so it needs TIMELINE_PAGE_POLICY. */
#pragma once

#include <glib.h>

/* For the Content-Security-Policy header. */
#define TIMELINE_PAGE_POLICY                                                                       \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "                  \
    "connect-src 'self'; img-src data:; frame-ancestors 'none'"

/* HTML in UTF-8. The caller owns the reference. */
GBytes *timeline_page(void);
