/* The client's side of the control socket. A NULL `socket_path` means DEFAULT_SOCKET. A refusal
 * comes back with the daemon's message, and with the ErrorCode that its HTTP status stands for. */
#pragma once

#include <jansson.h>

#include "capture/capture.h"
#include "history/history.h"

/* Where past windows are read: the files in `state_dir` if that is set, else the daemon. */
typedef struct {
    const char *socket_path;
    const char *state_dir;
    bool full; /* every stack, however long the span */
} SpanSource;

/* `route` is a path with its query, already escaped: "/v1/status". */
GBytes *client_get(const char *socket_path, const char *route, GError **error);
json_t *client_get_json(const char *socket_path, const char *route, GError **error);
/* For a route that answers with pprof. */
Profile *client_get_profile(const char *socket_path, const char *route, GError **error);

/* Visits the windows that overlap the span, oldest first, a few in memory at a time; from the
 * daemon, the open window is the last. A span with no data is an ERROR_NOT_FOUND that says what
 * there is. It is no error for the visitor to stop early. */
bool client_visit_span(const SpanSource *source, int64_t since_ns, int64_t until_ns,
                       WindowVisitor visit, void *context, GError **error);

/* Has the daemon take a burst, and waits for it. */
Profile *client_capture(const char *socket_path, const BurstOptions *burst, int64_t duration_ns,
                        GError **error);
