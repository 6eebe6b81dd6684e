#include "control/http.h"

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "control/exchange.h"

/* A request's line and headers must fit in this. */
#define MAX_REQUEST_BYTES (32 * KIB)
/* Connections may outnumber running requests, so that a client too many is told why. */
#define CONNECTIONS_PER_CLIENT 4U

static const unsigned STATUS_OF[] = {
    [ERROR_FAILED] = MHD_HTTP_INTERNAL_SERVER_ERROR, [ERROR_USAGE] = MHD_HTTP_BAD_REQUEST,
    [ERROR_NOT_FOUND] = MHD_HTTP_NOT_FOUND,          [ERROR_BUSY] = MHD_HTTP_TOO_MANY_REQUESTS,
    [ERROR_FORBIDDEN] = MHD_HTTP_FORBIDDEN,
};

struct HttpServer {
    struct MHD_Daemon *daemon;
    HttpOptions options;
    bool checks_host;
    atomic_uint active; /* requests whose handler runs */
};

int http_status_error_code(long status)
{
    for (int code = 0; code < (int)G_N_ELEMENTS(STATUS_OF); code++)
        if (STATUS_OF[code] == status)
            return code;
    return ERROR_FAILED;
}

/* A web page can point a name of its own at this host, and then read the answers as its own. It
 * cannot do that with an address, or with a name that it does not control. */
static bool host_is_allowed(const HttpServer *server, const char *header)
{
    if (!header)
        return false;
    g_autofree char *name = *header == '[' ? g_strndup(header + 1, strcspn(header + 1, "]"))
                                           : g_strndup(header, strcspn(header, ":"));
    if (g_hostname_is_ip_address(name) || g_ascii_strcasecmp(name, "localhost") == 0)
        return true;
    for (const char *const *allowed = server->options.allowed_hosts; allowed && *allowed; allowed++)
        if (g_ascii_strcasecmp(name, *allowed) == 0)
            return true;
    return false;
}

static const Route *find_route(const HttpServer *server, const char *path, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Route *const *route = server->options.routes; *route; route++) {
        if (g_str_equal((*route)->path, path))
            return *route;
        g_string_append_printf(known, " %s", (*route)->path);
    }
    fail_as(error, ERROR_NOT_FOUND, "%s is not served here. These are:%s", path, known->str);
    return NULL;
}

static bool run_route(HttpServer *server, Exchange *exchange, const char *path, GError **error)
{
    const Route *route = find_route(server, path, error);
    if (!route)
        return false;
    bool is_answered = ++server->active <= server->options.max_clients
                           ? exchange_run(exchange, route, server->options.context, error)
                           : fail_as(error, ERROR_BUSY,
                                     "the daemon is answering its limit of %u clients. Try again.",
                                     server->options.max_clients);
    /* Before the client sees the end, since it may ask again at once. */
    server->active--;
    return is_answered;
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version,
                                  G_GNUC_UNUSED const char *upload,
                                  G_GNUC_UNUSED size_t *upload_size, G_GNUC_UNUSED void **state)
{
    HttpServer *server = data;
    Exchange exchange = exchange_make(connection, method, version);
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    g_autoptr(GError) error = NULL;
    if (!g_str_equal(method, "GET"))
        exchange_refuse(&exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served.");
    else if (server->checks_host && !host_is_allowed(server, host))
        exchange_refuse(&exchange, MHD_HTTP_FORBIDDEN,
                        "the Host header must be an IP address, localhost, or one of the allowed "
                        "hosts in smolder.conf.");
    else if (!run_route(server, &exchange, path, &error))
        exchange_refuse(&exchange, STATUS_OF[error->domain == SMOLDER_ERROR ? error->code : 0],
                        error->message);
    else
        exchange_finish(&exchange);
    /* This has the library close the connection, with nothing more sent or read. */
    return MHD_NO;
}

static bool is_unix_socket(int fd)
{
    int domain = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return domain == AF_UNIX;
}

HttpServer *http_server_new(int listener, const HttpOptions *options, GError **error)
{
    HttpServer *server = g_new(HttpServer, 1);
    *server = (HttpServer){.options = *options, .checks_host = !is_unix_socket(listener)};
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)options->max_clients * CONNECTIONS_PER_CLIENT,
         NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_NS / NS_PER_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (server->daemon)
        return server;

    fail_errno(error, "cannot start the HTTP server");
    http_server_free(server);
    return NULL;
}

void http_server_free(HttpServer *server)
{
    if (!server)
        return;
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_free(server);
}
