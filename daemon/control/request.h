/* A request as its handler sees it. exchange.c has the functions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define HTTP_TEXT "text/plain; charset=utf-8"
#define HTTP_JSON "application/json"
#define HTTP_HTML "text/html; charset=utf-8"
#define HTTP_BINARY "application/octet-stream"

typedef struct {
    char *name;
    char *value; /* valid UTF-8; "yes" for a parameter without "=" */
} Parameter;

typedef struct {
    GArray *parameters;       /* Parameter, in the order sent, each accepted by the route */
    char *caller;             /* for the log: "UID 1000 (PID 4711)", or an address */
    uid_t user;               /* -1 unless it has come through the socket */
    FILE *out;                /* the body; writes block on a slow client and fail once it is gone */
    const char *content_type; /* the route's; a handler may change it before it writes */
    char *caveats;            /* likewise, for the header Smolder-Caveats; or NULL */
} Request;

typedef struct {
    const char *path;
    const char *content_type;
    const char *parameters; /* the accepted names, with spaces between */
    /* A failure before anything is written becomes a status with the message as its body. A later
     * one cuts the answer off, in a way that the client notices. */
    bool (*handle)(Request *request, void *context, GError **error);
} Route;

/* The last value given, or NULL. */
const char *request_get(const Request *request, const char *name);
/* Off unless it is given. */
bool request_get_switch(const Request *request, const char *name, bool *on, GError **error);
/* Every value given, or NULL for none. */
GStrv request_get_all(const Request *request, const char *name);
/* Returns false as soon as the client is gone. With 0 it only checks. */
bool request_sleep(const Request *request, int64_t ns);
/* From now on, writes fail once the client has kept them waiting this long in all. */
void request_limit_patience(Request *request, int64_t ns);
