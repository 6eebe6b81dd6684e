/* One request and its answer, private to the HTTP server. libmicrohttpd accepts the connection and
 * parses the request. It would pull an answer piece by piece, while a handler pushes, so the answer
 * goes straight to the socket, from the connection's thread. The connection then closes. */
#pragma once

#include <microhttpd.h>

#include "base/units.h"
#include "control/request.h"

/* A client that neither sends nor reads for this long is dropped. */
#define IDLE_NS (30 * NS_PER_S)

typedef struct {
    Request request; /* first, so that a request leads to its exchange */
    struct MHD_Connection *connection;
    int client;
    bool is_chunked, wants_body;
    int64_t patience_ns; /* how much longer the client may keep it waiting, in all */
    bool has_begun, is_lost;
} Exchange;

Exchange exchange_make(struct MHD_Connection *connection, const char *method, const char *version);
/* Runs the route's handler, and sends what it writes. */
bool exchange_run(Exchange *exchange, const Route *route, void *context, GError **error);
/* Tells the client that it has the whole answer. */
void exchange_finish(Exchange *exchange);
/* An answer that has begun is only cut off. */
void exchange_refuse(Exchange *exchange, unsigned status, const char *message);
