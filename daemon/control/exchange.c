#include "control/exchange.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/text.h"
#include "report/timeline_page.h"

#define CHUNK_BYTES (32 * KIB)

Exchange exchange_make(struct MHD_Connection *connection, const char *method, const char *version)
{
    return (Exchange){
        .connection = connection,
        .client =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .is_chunked = !g_str_equal(version, MHD_HTTP_VERSION_1_0),
        .wants_body = !g_str_equal(method, MHD_HTTP_METHOD_HEAD),
        .patience_ns = INT64_MAX,
    };
}

/* False if the time runs out. Stopping the server shuts the socket down, which ends any wait. */
static bool await_client(const Exchange *exchange, short events, int64_t ns)
{
    struct pollfd client = {.fd = exchange->client, .events = events};
    int64_t end = monotonic_ns() + ns;
    int ready;
    do {
        int64_t left = MAX(end - monotonic_ns(), 0);
        ready = ppoll(&client, 1, &(struct timespec){left / NS_PER_S, left % NS_PER_S}, NULL);
    } while (ready < 0 && errno == EINTR);
    return ready != 0;
}

static void send_bytes(Exchange *exchange, const char *data, size_t size)
{
    for (size_t done = 0; done < size && !exchange->is_lost;) {
        ssize_t sent = send(exchange->client, data + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0) {
            done += sent;
            continue;
        }
        int64_t start = monotonic_ns();
        exchange->is_lost = errno != EAGAIN ||
                            !await_client(exchange, POLLOUT, MIN(IDLE_NS, exchange->patience_ns));
        exchange->patience_ns -= monotonic_ns() - start;
    }
}

static G_GNUC_PRINTF(2, 3) void send_text(Exchange *exchange, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    send_bytes(exchange, text, strlen(text));
}

/* The caller adds its own headers, and the empty line. */
static void begin_head(Exchange *exchange, unsigned status, const char *content_type)
{
    char date[32];
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    send_text(exchange,
              "HTTP/1.1 %u %s\r\nDate: %s\r\nConnection: close\r\nContent-Type: %s\r\n"
              "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
              "Content-Security-Policy: %s\r\n",
              status, MHD_get_reason_phrase_for(status), date, content_type, TIMELINE_PAGE_POLICY);
    exchange->has_begun = true;
}

/* A chunk of no bytes ends the answer. */
static ssize_t send_chunk(void *cookie, const char *data, size_t size)
{
    Exchange *exchange = cookie;
    if (!exchange->has_begun) {
        begin_head(exchange, MHD_HTTP_OK, exchange->request.content_type);
        if (exchange->request.caveats)
            send_text(exchange, "Smolder-Caveats: %s\r\n", exchange->request.caveats);
        send_text(exchange, "%s\r\n", exchange->is_chunked ? "Transfer-Encoding: chunked\r\n" : "");
    }
    if (exchange->is_chunked)
        send_text(exchange, "%zx\r\n", size);
    send_bytes(exchange, data, size);
    if (exchange->is_chunked)
        send_text(exchange, "\r\n");
    return exchange->is_lost ? 0 : (ssize_t)size;
}

void exchange_finish(Exchange *exchange)
{
    send_chunk(exchange, "", 0);
}

void exchange_refuse(Exchange *exchange, unsigned status, const char *message)
{
    if (exchange->has_begun)
        return;
    g_autofree char *line = text_printable(message);
    begin_head(exchange, status, HTTP_TEXT);
    /* With X-Go-Pprof, `go tool pprof` shows the message. */
    send_text(exchange, "Allow: GET\r\nX-Go-Pprof: 1\r\nContent-Length: %zu\r\n\r\n",
              strlen(line) + 1);
    if (exchange->wants_body)
        send_text(exchange, "%s\n", line);
}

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

static char *describe_caller(int client, uid_t *user)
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
    *user = peer.uid;
    return g_strdup_printf("UID %u (PID %d)", peer.uid, peer.pid);
}

bool exchange_run(Exchange *exchange, const Route *route, void *context, GError **error)
{
    g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(Parameter));
    g_array_set_clear_func(parameters, parameter_clear);
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, keep_parameter,
                              parameters);
    if (!check_parameters(route, parameters, error))
        return false;
    FILE *out = fopencookie(exchange, "w", (cookie_io_functions_t){.write = send_chunk});
    if (!out)
        return fail_errno(error, "cannot answer the request");
    char buffer[CHUNK_BYTES];
    setvbuf(out, buffer, _IOFBF, sizeof buffer);

    uid_t user = (uid_t)-1;
    g_autofree char *caller = describe_caller(exchange->client, &user);
    exchange->request =
        (Request){parameters, caller, user, out, .content_type = route->content_type};
    bool is_answered = route->handle(&exchange->request, context, error);
    fclose(out);
    g_clear_pointer(&exchange->request.caveats, g_free);
    return is_answered;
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

bool request_get_switch(const Request *request, const char *name, bool *on, GError **error)
{
    return parse_switch(request_get(request, name) ?: "no", on, error);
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
    return !await_client((const Exchange *)request, POLLRDHUP, ns);
}

void request_limit_patience(Request *request, int64_t ns)
{
    ((Exchange *)request)->patience_ns = ns;
}
