/* The daemon's HTTP side: the unix socket, and the optional read-only TCP listener. */
#pragma once

#include "capture/capture.h"
#include "history/history.h"
#include "push/pusher.h"

#define DEFAULT_SOCKET "/run/smolder/smolder.sock"

typedef struct Control Control;

typedef struct {
    const char *socket_path;
    const char *listen; /* ADDR:PORT, or NULL */
} ControlOptions;

/* What the routes read. All of it outlives the Control. */
typedef struct {
    Capture *capture;
    History *history;
    Pusher *pusher;
    /* Held while a window moves from the capture to the history. A reader that holds it to peek at
     * the open window finds everything older in the history. */
    GMutex *window_lock;
} ControlSources;

Control *control_new(const ControlOptions *options, const ControlSources *sources, GError **error);
/* Ends running requests, a burst among them, and removes the socket. */
void control_free(Control *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_free)
