#include "control/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/fd.h"
#include "control/http.h"
#include "control/options.h"
#include "control/span.h"
#include "control/window_stream.h"
#include "format/pprof.h"

#define HTTP_OK 200
/* How long the daemon may give no sign of life, beyond the length of a capture. */
#define PATIENCE_NS (60 * NS_PER_S)
/* After this much silence, it is asked for one. */
#define QUIET_NS (10 * NS_PER_S)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

typedef struct Transfer Transfer;
struct Transfer {
    const char *socket_path;
    int64_t duration_ns; /* how long the answer is meant to take */
    GByteArray *body;    /* what has arrived and is not consumed */
    /* Called as a successful answer arrives, or NULL. Returns false to end the transfer. */
    bool (*consume)(Transfer *transfer);
    void *context;

    CURL *curl;
    int64_t silent_since_ns;
    bool stopped;
};

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_data(char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    g_byte_array_append(transfer->body, (const guint8 *)data, size);
    if (transfer->consume && status_of(transfer->curl) == HTTP_OK)
        transfer->stopped = !transfer->consume(transfer);
    transfer->silent_since_ns = monotonic_ns();
    return transfer->stopped ? 0 : size;
}

static CURL *new_request(const char *path, const char *route)
{
    g_autofree char *url = g_strconcat("http://localhost", route, NULL);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    return curl;
}

/* Any answer will do, and the refusal of HEAD is the cheapest. */
static bool is_alive(const char *path, int64_t patience_ns)
{
    g_autoptr(CURL) curl = new_request(path, "/v1/status");
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)(patience_ns / NS_PER_S + 1));
    return curl_easy_perform(curl) == CURLE_OK;
}

/* On a loaded host an answer may wait long for names and for memory, and a capture cannot be taken
 * again. So only a daemon that answers nothing at all is given up. */
static int on_wait(void *context, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                   G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    Transfer *transfer = context;
    int64_t silence = monotonic_ns() - transfer->silent_since_ns;
    if (silence > QUIET_NS && is_alive(transfer->socket_path, MAX(PATIENCE_NS - silence, 0)))
        transfer->silent_since_ns = monotonic_ns();
    return monotonic_ns() - transfer->silent_since_ns > PATIENCE_NS;
}

/* Returns the errno of an attempt to connect, or 0. */
static int try_connecting(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
}

/* A daemon at its limit of connections closes a new one without reading from it. libcurl reports
 * that in one of three ways, by how far it had come, and alike for a daemon that is gone. */
static bool fail_unheard(const char *path, GError **error)
{
    int cause = try_connecting(path);
    if (!cause || cause == EAGAIN)
        return fail_as(error, ERROR_BUSY,
                       "the daemon on %s has no room for another client. Try again, or raise "
                       "max-clients.",
                       path);
    if (cause == EACCES)
        return fail(error, "cannot use %s: permission denied. Run as root, or join the group %s.",
                    path, DEFAULT_SOCKET_GROUP);
    return fail(error,
                "no daemon listens on %s: %s. Start one with \"systemctl start smolder\", or name "
                "another with --socket.",
                path, g_strerror(cause));
}

static bool fail_transfer(CURL *curl, CURLcode code, const char *path, GError **error)
{
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(error, "the daemon on %s does not answer.", path);
    if (!status_of(curl) && code != CURLE_GOT_NOTHING)
        return fail_unheard(path, error);
    return fail(error, "the daemon on %s broke off its answer: %s.", path,
                curl_easy_strerror(code));
}

static bool perform(Transfer *transfer, const char *route, GError **error)
{
    const char *path = transfer->socket_path = transfer->socket_path ?: DEFAULT_SOCKET;
    g_autoptr(CURL) curl = transfer->curl = new_request(path, route);
    transfer->silent_since_ns = monotonic_ns() + transfer->duration_ns;
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_wait);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);

    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK && !transfer->stopped)
        return fail_transfer(curl, code, path, error);
    if (status_of(curl) == HTTP_OK)
        return true;

    g_byte_array_append(transfer->body, (const guint8 *)"", 1);
    return fail_as(error, http_status_error_code(status_of(curl)), "%s",
                   g_strchomp((char *)transfer->body->data));
}

static GBytes *fetch(const char *socket_path, const char *route, int64_t duration_ns,
                     GError **error)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    Transfer transfer = {.socket_path = socket_path, .duration_ns = duration_ns, .body = body};
    if (!perform(&transfer, route, error))
        return NULL;
    return g_byte_array_free_to_bytes(g_steal_pointer(&body));
}

GBytes *client_get(const char *socket_path, const char *route, GError **error)
{
    return fetch(socket_path, route, 0, error);
}

json_t *client_get_json(const char *socket_path, const char *route, GError **error)
{
    g_autoptr(GBytes) body = client_get(socket_path, route, error);
    if (!body)
        return NULL;
    json_error_t cause;
    json_t *value = json_loadb(g_bytes_get_data(body, NULL), g_bytes_get_size(body), 0, &cause);
    if (!value)
        fail(error, "the daemon's answer to %s is not JSON: %s.", route, cause.text);
    return value;
}

Profile *client_get_profile(const char *socket_path, const char *route, GError **error)
{
    g_autoptr(GBytes) body = client_get(socket_path, route, error);
    return body ? pprof_decode(body, NULL, error) : NULL;
}

Profile *client_capture(const char *socket_path, const BurstOptions *burst, int64_t duration_ns,
                        GError **error)
{
    g_autoptr(GString) route = g_string_new("/v1/capture?format=raw");
    g_string_append_printf(route, "&duration=%" PRId64 "ns", duration_ns);
    if (burst->frequency)
        g_string_append_printf(route, "&frequency=%u", burst->frequency);
    for (char **name = burst->functions; name && *name; name++)
        g_string_append_uri_escaped(g_string_append(route, "&time="), *name, NULL, false);
    for (enum kind kind = 0; kind < KIND_COUNT && !burst->functions; kind++)
        if (burst->kinds[kind])
            g_string_append_printf(route, "&%s", KINDS[kind].flag);
    if (burst->min_weight)
        g_string_append_printf(route, "&min-wait=%" PRId64 "ns", burst->min_weight);
    for (size_t i = 0; i < burst->pid_count; i++)
        g_string_append_printf(route, i ? ",%d" : "&pid=%d", burst->pids[i]);

    g_autoptr(GBytes) body = fetch(socket_path, route->str, duration_ns, error);
    return body ? pprof_decode(body, NULL, error) : NULL;
}

static bool consume_windows(Transfer *transfer)
{
    return window_reader_feed(transfer->context, transfer->body);
}

/* A whole second goes without a fraction, which would change the windows that it selects. */
static char *unix_time(int64_t ns)
{
    return g_strdup_printf("@%.*Lf", ns % NS_PER_S ? 6 : 0, (long double)MAX(ns, 0) / NS_PER_S);
}

static bool visit_daemon(const SpanSource *source, int64_t since_ns, int64_t until_ns,
                         WindowVisitor visit, void *context, GError **error)
{
    g_autofree char *since = unix_time(since_ns);
    g_autofree char *until = unix_time(until_ns);
    g_autofree char *route = g_strdup_printf("/v1/windows?since=%s&until=%s%s", since, until,
                                             source->full ? "&full" : "");
    g_autoptr(GByteArray) body = g_byte_array_new();
    g_autoptr(ReadAhead) reader = window_reader_new(visit, context);
    Transfer transfer = {.socket_path = source->socket_path,
                         .body = body,
                         .consume = consume_windows,
                         .context = reader};
    return perform(&transfer, route, error);
}

bool client_visit_span(const SpanSource *source, int64_t since_ns, int64_t until_ns,
                       WindowVisitor visit, void *context, GError **error)
{
    if (!source->state_dir)
        return visit_daemon(source, since_ns, until_ns, visit, context, error);

    g_autoptr(History) history =
        history_open(&(HistoryOptions){.state_dir = source->state_dir, .read_only = true}, error);
    Span span = {history, since_ns, until_ns, source->full ? READ_FULLY : READ_QUICKLY};
    return history && span_visit(&span, visit, context, error);
}
