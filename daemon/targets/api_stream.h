/* One request for the Kubernetes API server's stream of events about a node's pods. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *node; /* NULL turns the watch off */
    const char *url;  /* NULL for the one that a pod's environment names */
    const char *token_file, *ca_file;
} ApiOptions;

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

bool api_check_node(const char *node, GError **error);
bool api_check_url(const char *url, GError **error);
/* The options' own, or the environment's. */
char *api_url(const ApiOptions *options, GError **error);

typedef struct {
    void (*on_accepted)(void *context);
    /* `line` is NULL for one that was too long to hold. An error ends the request. */
    bool (*on_line)(const char *line, void *context, GError **error);
    int wake_fd; /* the request ends once this can be read */
    void *context;
} ApiListener;

/* Streams what has happened since that resourceVersion, or with NULL every pod and what happens
 * next. True once the server or the listener has ended it in good order. With ERROR_NOT_FOUND, the
 * server cannot go on from that version. */
bool api_stream(const ApiOptions *options, const char *version, bool wants_bookmarks,
                const ApiListener *listener, GError **error);
