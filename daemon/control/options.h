/* What the HTTP side is to serve, and from where. */
#pragma once

#include "base/units.h"
#include "capture/capture.h"
#include "history/history.h"
#include "push/pusher.h"

#define DEFAULT_SOCKET "/run/smolder/smolder.sock"
#define DEFAULT_SOCKET_GROUP "smolder"
#define DEFAULT_MAX_CLIENTS 16
#define DEFAULT_MAX_CAPTURE_NS (300 * NS_PER_S)

typedef struct {
    const char *cgroup;    /* the folder that the capture is limited to, or NULL */
    const char *host_root; /* where the host's files are seen, or NULL */
    const char *spool_dir; /* where answers wait for their clients, in unnamed files; or NULL */

    const char *socket_path;
    const char *socket_group; /* may use the socket, if it exists */

    const char *listen; /* ADDR:PORT, [ADDR]:PORT, or :PORT or PORT for loopback; or NULL */
    /* Names that the listener accepts in Host, beside localhost and IP addresses. NULL-terminated,
     * or NULL. */
    const char *const *allowed_hosts;
    bool serve_page;  /* the listener serves the timeline page, and the profiles that it shows */
    bool serve_pprof; /* the listener serves /debug/pprof/profile */

    unsigned max_clients;   /* at once, on the socket and on the listener each */
    int64_t max_capture_ns; /* the longest burst that a client may ask for */
} ControlOptions;

/* What the routes read. */
typedef struct {
    Capture *capture;
    History *history;
    Pusher *pusher;
    /* Held while a window moves from the capture to the history. A reader that holds it to peek at
     * the open window finds everything older in the history. */
    GMutex *window_lock;
    PodWatch *pods; /* or NULL */
} ControlSources;
