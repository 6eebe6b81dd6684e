#include "control/control.h"

#include <unistd.h>

#include "control/listeners.h"
#include "control/routes.h"

struct Control {
    Backend backend;
    char *socket_path; /* once the socket is ours to remove */
    HttpServer *socket, *listener;
};

static const Route *const SOCKET_ROUTES[] = {
    &STATUS_ROUTE,   &TARGETS_ROUTE, &METRICS_ROUTE,     &PROFILE_ROUTE,  &WINDOWS_ROUTE,
    &TIMELINE_ROUTE, &CAPTURE_ROUTE, &SELF_MEMORY_ROUTE, &GO_PPROF_ROUTE,
};

static HttpServer *serve(Control *control, int listener, const Route *const *routes,
                         size_t route_count, const ControlOptions *options, GError **error)
{
    HttpOptions http = {
        .routes = routes,
        .route_count = route_count,
        .context = &control->backend,
        .max_clients = options->max_clients ?: DEFAULT_MAX_CLIENTS,
        .allowed_hosts = options->allowed_hosts,
    };
    return http_server_new(listener, &http, error);
}

static bool start_socket(Control *control, const ControlOptions *options, GError **error)
{
    const char *path = options->socket_path ?: DEFAULT_SOCKET;
    int fd = listen_on_path(path, options->socket_group ?: DEFAULT_SOCKET_GROUP, error);
    if (fd < 0)
        return false;
    control->socket_path = g_strdup(path);
    control->socket =
        serve(control, fd, SOCKET_ROUTES, G_N_ELEMENTS(SOCKET_ROUTES), options, error);
    return control->socket != NULL;
}

/* Anyone who reaches the port is served, so it shows no names unless the operator said so. */
static bool start_listener(Control *control, const ControlOptions *options, GError **error)
{
    const Route *routes[] = {
        &METRICS_ROUTE,
        options->serve_page ? &PAGE_ROUTE : NULL,
        options->serve_page ? &TIMELINE_ROUTE : NULL,
        options->serve_page ? &PROFILE_ROUTE : NULL,
        options->serve_pprof ? &GO_PPROF_ROUTE : NULL,
    };
    int fd = listen_on_address(options->listen, error);
    if (fd < 0)
        return false;
    control->listener = serve(control, fd, routes, G_N_ELEMENTS(routes), options, error);
    return control->listener != NULL;
}

Control *control_new(const ControlOptions *options, const ControlSources *sources, GError **error)
{
    g_autoptr(Control) control = g_new0(Control, 1);
    control->backend = (Backend){
        .sources = *sources,
        .cgroup = g_strdup(options->cgroup),
        .spool_dir = g_strdup(options->spool_dir),
        .max_capture_ns = options->max_capture_ns ?: DEFAULT_MAX_CAPTURE_NS,
        .started_ns = monotonic_ns(),
    };
    g_mutex_init(&control->backend.peek_lock);

    /* The socket is last: once it answers, everything does. */
    if ((options->listen && !start_listener(control, options, error)) ||
        !start_socket(control, options, error))
        return NULL;
    return g_steal_pointer(&control);
}

void control_free(Control *control)
{
    if (!control)
        return;
    if (control->socket_path)
        unlink(control->socket_path);
    http_server_free(control->socket);
    http_server_free(control->listener);
    g_mutex_clear(&control->backend.peek_lock);
    g_free(control->backend.spool_dir);
    g_free(control->backend.cgroup);
    g_free(control->socket_path);
    g_free(control);
}

bool control_check_listen(const char *listen, GError **error)
{
    ListenAddress address;
    return parse_listen_address(listen, &address, error);
}
