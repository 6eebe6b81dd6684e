#include "control/control.h"

#include <unistd.h>

#include "control/listeners.h"
#include "control/routes.h"

static const Route *const SOCKET_ROUTES[] = {
    &STATUS_ROUTE,  &TARGETS_ROUTE,     &METRICS_ROUTE,  &PROFILE_ROUTE,
    &WINDOWS_ROUTE, &DIFF_ROUTE,        &HISTORY_ROUTE,  &TIMELINE_ROUTE,
    &CAPTURE_ROUTE, &SELF_MEMORY_ROUTE, &GO_PPROF_ROUTE, NULL,
};

struct Control {
    Backend backend;
    bool owns_socket_path;
    HttpServer *socket, *listener;
    const Route *listener_routes[G_N_ELEMENTS(SOCKET_ROUTES)]; /* they are fewer */
};

static HttpServer *serve(Control *control, int listener, const Route *const *routes, GError **error)
{
    const ControlOptions *options = control->backend.options;
    HttpOptions http = {routes, &control->backend, options->max_clients, options->allowed_hosts};
    return listener < 0 ? NULL : http_server_new(listener, &http, error);
}

static bool start_socket(Control *control, const ControlOptions *options, GError **error)
{
    int fd = listen_on_path(options->socket_path, options->socket_group, error);
    control->owns_socket_path = fd >= 0;
    control->socket = serve(control, fd, SOCKET_ROUTES, error);
    return control->socket != NULL;
}

/* Anyone who reaches the port is served, so it shows no names unless the operator said so. */
static bool start_listener(Control *control, const ControlOptions *options, GError **error)
{
    const Route **route = control->listener_routes;
    *route++ = &METRICS_ROUTE;
    if (options->serve_page) {
        *route++ = &PAGE_ROUTE;
        *route++ = &TIMELINE_ROUTE;
        *route++ = &HISTORY_ROUTE;
        *route++ = &PROFILE_ROUTE;
        *route++ = &DIFF_ROUTE;
    }
    if (options->serve_pprof)
        *route = &GO_PPROF_ROUTE;
    control->listener =
        serve(control, listen_on_address(options->listen, error), control->listener_routes, error);
    return control->listener != NULL;
}

Control *control_new(const ControlOptions *options, const ControlSources *sources, GError **error)
{
    g_autoptr(Control) control = g_new0(Control, 1);
    control->backend = (Backend){*sources, options, .started_ns = monotonic_ns()};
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
    if (control->owns_socket_path)
        unlink(control->backend.options->socket_path);
    http_server_free(control->socket);
    http_server_free(control->listener);
    g_mutex_clear(&control->backend.peek_lock);
    g_free(control);
}

bool control_check_listen(const char *listen, GError **error)
{
    ListenAddress address;
    return parse_listen_address(listen, &address, error);
}
