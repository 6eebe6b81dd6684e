/* One request and its answer, private to the HTTP server: the handler's thread writes into a pipe,
 * and the connection's thread sends what comes out of it. */
#pragma once

#include <microhttpd.h>

#include "control/http.h"

/* Runs the route's handler until it has written something or failed. On success the response
 * streams the rest, and ends the handler when it is destroyed. `active` counts the exchanges that
 * are alive. */
struct MHD_Response *exchange_start(struct MHD_Connection *connection, const Route *route,
                                    void *context, int *active, GError **error);
