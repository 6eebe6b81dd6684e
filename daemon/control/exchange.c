#include "control/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"

#define CHUNK_BYTES (32 * KIB)

typedef struct {
    Request request;
    const Route *route;
    void *context;
    int *active; /* NULL once this exchange is not counted there */
    int body;    /* the pipe's end to read */
    GThread *thread;
    GError *error; /* the handler's, once its thread is joined */
} Exchange;

static void join_handler(Exchange *exchange)
{
    if (exchange->thread)
        g_thread_join(g_steal_pointer(&exchange->thread));
}

static void give_up_place(Exchange *exchange)
{
    if (exchange->active)
        g_atomic_int_add(exchange->active, -1);
    exchange->active = NULL;
}

static void exchange_free(Exchange *exchange)
{
    /* This is what tells a running handler that its client is gone. */
    if (exchange->body >= 0)
        close(exchange->body);
    join_handler(exchange);

    if (exchange->request.out)
        fclose(exchange->request.out);
    g_array_unref(exchange->request.parameters);
    g_free(exchange->request.caller);
    g_free(exchange->request.caveats);
    g_clear_error(&exchange->error);
    give_up_place(exchange);
    g_free(exchange);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exchange, exchange_free)

static void parameter_clear(void *element)
{
    Parameter *parameter = element;
    g_free(parameter->name);
    g_free(parameter->value);
}

static enum MHD_Result keep_parameter(void *parameters, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                      const char *name, const char *value)
{
    if (*name) {
        Parameter parameter = {g_utf8_make_valid(name, -1),
                               g_utf8_make_valid(value ? value : "yes", -1)};
        g_array_append_val((GArray *)parameters, parameter);
    }
    return MHD_YES;
}

static bool check_parameters(const Route *route, const GArray *parameters, GError **error)
{
    g_auto(GStrv) accepted = g_strsplit(route->parameters, " ", -1);
    for (unsigned i = 0; i < parameters->len; i++) {
        const char *name = g_array_index(parameters, Parameter, i).name;
        if (!g_strv_contains((const char *const *)accepted, name))
            return fail_as(error, ERROR_USAGE, "\"%s\" is not a parameter of %s, which takes: %s.",
                           name, route->path, *accepted ? route->parameters : "none");
    }
    return true;
}

static char *describe_caller(int client)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getpeername(client, (struct sockaddr *)&address, &size);
    if (address.ss_family != AF_UNIX) {
        char host[NI_MAXHOST] = "an unknown address";
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
        return g_strdup(host);
    }

    struct ucred peer = {.uid = (uid_t)-1};
    size = sizeof peer;
    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return g_strdup_printf("UID %u (PID %d)", peer.uid, peer.pid);
}

static void *run_handler(void *data)
{
    Exchange *exchange = data;
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    exchange->route->handle(&exchange->request, exchange->context, &exchange->error);
    fclose(g_steal_pointer(&exchange->request.out));
    return NULL;
}

static bool start_handler(Exchange *exchange, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot answer the request");
    exchange->body = ends[0];
    g_auto(Fd) write_end = ends[1];
    exchange->request.out = fdopen(write_end, "w");
    if (!exchange->request.out)
        return fail_errno(error, "cannot answer the request");
    g_steal_fd(&write_end);

    exchange->thread = g_thread_try_new("request", run_handler, exchange, error);
    return exchange->thread != NULL;
}

/* Stopping the server shuts the client's socket down, so that ends this wait too. */
static bool await_first_byte(Exchange *exchange, int client, GError **error)
{
    struct pollfd waits[] = {{.fd = exchange->body, .events = POLLIN},
                             {.fd = client, .events = POLLRDHUP}};
    if (TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) < 0)
        return fail_errno(error, "cannot wait for the answer");
    if (waits[0].revents & POLLIN)
        return true;
    if (!waits[0].revents)
        return fail(error, "the connection was closed before the answer.");

    join_handler(exchange);
    if (!exchange->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&exchange->error));
    return false;
}

static ssize_t read_body(void *data, G_GNUC_UNUSED uint64_t position, char *buffer, size_t size)
{
    Exchange *exchange = data;
    ssize_t length = TEMP_FAILURE_RETRY(read(exchange->body, buffer, size));
    if (length != 0)
        return length > 0 ? length : MHD_CONTENT_READER_END_WITH_ERROR;
    join_handler(exchange);
    /* Before the client sees the end, since it may ask again at once. */
    give_up_place(exchange);
    return exchange->error ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
}

static void end_body(void *exchange)
{
    exchange_free(exchange);
}

struct MHD_Response *exchange_start(struct MHD_Connection *connection, const Route *route,
                                    void *context, int *active, GError **error)
{
    int client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    GArray *parameters = g_array_new(false, false, sizeof(Parameter));
    g_array_set_clear_func(parameters, parameter_clear);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, keep_parameter, parameters);

    g_atomic_int_inc(active);
    g_autoptr(Exchange) exchange = g_new(Exchange, 1);
    *exchange = (Exchange){
        .request = {parameters, describe_caller(client), .content_type = route->content_type},
        .route = route,
        .context = context,
        .active = active,
        .body = -1,
    };
    if (!check_parameters(route, parameters, error) || !start_handler(exchange, error) ||
        !await_first_byte(exchange, client, error))
        return NULL;

    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_body, exchange, end_body);
    if (!response) {
        fail(error, "cannot answer the request: out of memory.");
        return NULL;
    }
    MHD_add_response_header(response, "Content-Type", exchange->request.content_type);
    if (exchange->request.caveats)
        MHD_add_response_header(response, "Smolder-Caveats", exchange->request.caveats);
    exchange = NULL;
    return response;
}

const char *request_get(const Request *request, const char *name)
{
    for (unsigned i = request->parameters->len; i-- > 0;) {
        const Parameter *parameter = &g_array_index(request->parameters, Parameter, i);
        if (g_str_equal(parameter->name, name))
            return parameter->value;
    }
    return NULL;
}

GStrv request_get_all(const Request *request, const char *name)
{
    if (!request_get(request, name))
        return NULL;
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (unsigned i = 0; i < request->parameters->len; i++) {
        const Parameter *parameter = &g_array_index(request->parameters, Parameter, i);
        if (g_str_equal(parameter->name, name))
            g_strv_builder_add(values, parameter->value);
    }
    return g_strv_builder_end(values);
}

bool request_sleep(const Request *request, int64_t ns)
{
    /* A pipe that has lost its reader reports an error, which poll always listens for. */
    struct pollfd reader_gone = {.fd = fileno(request->out)};
    int64_t end = monotonic_ns() + ns;
    int ready;
    do {
        int64_t left = MAX(end - monotonic_ns(), 0);
        struct timespec timeout = {.tv_sec = left / NS_PER_S, .tv_nsec = left % NS_PER_S};
        ready = ppoll(&reader_gone, 1, &timeout, NULL);
    } while (ready < 0 && errno == EINTR);
    return ready == 0;
}
