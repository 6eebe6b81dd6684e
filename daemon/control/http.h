/* A small GET-only HTTP server over libmicrohttpd. Each connection has a thread, on which the
 * handler writes to a stream, so an answer of any length costs one buffer. No thread wakes while
 * there is no client. */
#pragma once

#include "control/request.h"

typedef struct HttpServer HttpServer;

/* What it points to must outlive the server. */
typedef struct {
    const Route *const *routes; /* NULL-terminated */
    void *context;
    unsigned max_clients;
    /* For TCP: Host must be an IP address, localhost or one of these. NULL-terminated, or NULL. */
    const char *const *allowed_hosts;
} HttpOptions;

/* Takes over `listener`, a listening unix or TCP socket. */
HttpServer *http_server_new(int listener, const HttpOptions *options, GError **error);
/* Sends the clients away, and waits for their handlers. */
void http_server_free(HttpServer *server);

/* The error that an answer's status stands for. */
int http_status_error_code(long status);
