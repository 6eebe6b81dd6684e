#include "targets/api_stream.h"

#include <curl/curl.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/secret_file.h"
#include "base/units.h"

#define PATIENCE_S 10
#define SHORTEST_WATCH_S 300
#define LONGEST_WATCH_S 600
#define MAX_LINE_BYTES (4 * MIB)
#define UNLEASED_LINE_BYTES (64 * KIB)
#define MAX_NODE_LENGTH 253
#define HTTP_OK 200

typedef struct {
    const ApiListener *listener;
    CURL *curl;
    long status; /* 0 until the headers have come */
    int64_t began_ns;
    GString *line; /* or the start of a refusal */
    Lease line_lease;
    bool is_too_long;
    GError *error; /* the listener's */
} Stream;

bool api_check_node(const char *node, GError **error)
{
    return (strlen(node) <= MAX_NODE_LENGTH &&
            !node[strspn(node, G_CSET_a_2_z G_CSET_DIGITS "-.")]) ||
           fail_as(error, ERROR_USAGE,
                   "\"%s\" is not a node's name. Write it as \"kubectl get nodes\" does.", node);
}

/* No message repeats the URL, because a mistyped one may hold a password. */
bool api_check_url(const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    return (uri && g_str_equal(g_uri_get_scheme(uri), "https") && g_uri_get_host(uri) &&
            *g_uri_get_host(uri) && !strpbrk(url, "@?# ")) ||
           fail_as(error, ERROR_USAGE, "the API server's URL must look like https://HOST:6443");
}

char *api_url(const ApiOptions *options, GError **error)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    if (options->url)
        return g_strdup(options->url);
    if (host && *host)
        return g_strdup_printf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                               g_getenv("KUBERNETES_SERVICE_PORT") ?: "443");
    fail(error, "smolder is not in a pod, so it needs api-url to find the API server");
    return NULL;
}

static size_t on_header(char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Stream *stream = context;
    if (size && strchr("\r\n", *data)) {
        curl_easy_getinfo(stream->curl, CURLINFO_RESPONSE_CODE, &stream->status);
        if (stream->status == HTTP_OK)
            stream->listener->on_accepted(stream->listener->context);
    }
    return size;
}

/* A string's room doubles as it grows. */
static void extend_line(Stream *stream, const char *data, size_t size)
{
    size_t length = stream->line->len + size;
    stream->is_too_long |=
        length > MAX_LINE_BYTES ||
        (length > UNLEASED_LINE_BYTES && !lease_resize(&stream->line_lease, 2 * length));
    if (!stream->is_too_long)
        g_string_append_len(stream->line, data, (gssize)size);
}

static bool end_line(Stream *stream)
{
    const ApiListener *listener = stream->listener;
    bool goes_on = listener->on_line(stream->is_too_long ? NULL : stream->line->str,
                                     listener->context, &stream->error);
    g_string_free(stream->line, true);
    stream->line = g_string_new(NULL);
    lease_end(&stream->line_lease);
    stream->is_too_long = false;
    return goes_on;
}

static size_t on_body(char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Stream *stream = context;
    const char *end = data + size;
    for (char *newline; stream->status == HTTP_OK && (newline = memchr(data, '\n', end - data));) {
        extend_line(stream, data, newline - data);
        if (!end_line(stream))
            return 0;
        data = newline + 1;
    }
    extend_line(stream, data, end - data);
    return stream->status == HTTP_OK || stream->line->len < UNLEASED_LINE_BYTES ? size : 0;
}

/* Version 0 is answered from the server's cache, so that many nodes' daemons cost etcd nothing.
 * They do not all come back at once, either. */
static char *watch_url(const char *server, const char *node, const char *version,
                       bool wants_bookmarks)
{
    g_autofree char *escaped = g_uri_escape_string(version ?: "0", NULL, false);
    return g_strdup_printf(
        "%s%sapi/v1/pods?watch=true&allowWatchBookmarks=%s"
        "&fieldSelector=spec.nodeName%%3D%s&resourceVersion=%s&timeoutSeconds=%d",
        server, g_str_has_suffix(server, "/") ? "" : "/", wants_bookmarks ? "true" : "false", node,
        escaped, g_random_int_range(SHORTEST_WATCH_S, LONGEST_WATCH_S));
}

static void configure(Stream *stream, const char *url, const char *token, const char *ca_file)
{
    CURL *curl = stream->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* A quiet node's watch is silent, for not even bookmarks are promised. */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* The environment's proxy is for the way out of the cluster. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, stream);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream);
}

/* CURLE_OK also if the listener has ended it. */
static CURLcode transfer(Stream *stream, CURLM *multi)
{
    const ApiListener *listener = stream->listener;
    for (int running, queued;;) {
        curl_multi_perform(multi, &running);
        const CURLMsg *done = curl_multi_info_read(multi, &queued);
        if (done)
            return done->data.result;
        int64_t left_ns =
            stream->began_ns - monotonic_ns() +
            (PATIENCE_S + (stream->status == HTTP_OK ? LONGEST_WATCH_S : 0)) * NS_PER_S;
        if (left_ns <= 0)
            return CURLE_OPERATION_TIMEDOUT;
        struct curl_waitfd wake = {listener->wake_fd, CURL_WAIT_POLLIN, 0};
        curl_multi_poll(multi, &wake, 1, (int)(left_ns / NS_PER_MS) + 1, NULL);
        if (wake.revents)
            return CURLE_OK;
    }
}

static bool fail_refused(Stream *stream, const char *token, GError **error)
{
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    json_auto_t *body = json_load_leased(stream->line->str, &work, 0, NULL);
    g_autoptr(GString) message = g_string_new(json_text_at(body, "message"));
    g_string_replace(message, token, "***", 0);
    long status = stream->status;
    /* 504 is also its answer to a version that it has not reached, as after a restore. */
    return fail_as(error, status == 410 || status == 504 ? ERROR_NOT_FOUND : ERROR_FAILED,
                   "the API server %s (HTTP %ld)%s%.300s",
                   status == 401   ? "does not accept the token"
                   : status == 403 ? "forbids the watch"
                                   : "has refused",
                   status, message->len ? ": " : "", message->str);
}

static bool conclude(Stream *stream, CURLcode code, const char *detail, const char *token,
                     GError **error)
{
    if (stream->error) {
        g_propagate_error(error, stream->error);
        return false;
    }
    if (stream->status && stream->status != HTTP_OK)
        return fail_refused(stream, token, error);
    if (code == CURLE_OPERATION_TIMEDOUT && !stream->status)
        return fail(error, "the API server has not answered for %d s", PATIENCE_S);
    return code == CURLE_OK ||
           fail(error, "%s the API server: %s", stream->status ? "lost" : "cannot reach",
                *detail ? detail : curl_easy_strerror(code));
}

/* The token and the authority are read for each request, since both are rotated. */
bool api_stream(const ApiOptions *options, const char *version, bool wants_bookmarks,
                const ApiListener *listener, GError **error)
{
    g_autofree char *server = api_url(options, error);
    g_autofree char *token = server ? read_secret(options->token_file, error) : NULL;
    if (!token)
        return false;

    CURLM *multi = curl_multi_init();
    Stream stream = {listener, curl_easy_init(), .began_ns = monotonic_ns(),
                     .line = g_string_new(NULL), .line_lease.account = ACCOUNT_PATHS};
    if (!multi || !stream.curl)
        g_error("cannot initialise libcurl");
    g_autofree char *url = watch_url(server, options->node, version, wants_bookmarks);
    char detail[CURL_ERROR_SIZE] = "";
    configure(&stream, url, token, options->ca_file);
    curl_easy_setopt(stream.curl, CURLOPT_ERRORBUFFER, detail);
    curl_multi_add_handle(multi, stream.curl);

    bool ok = conclude(&stream, transfer(&stream, multi), detail, token, error);
    curl_multi_remove_handle(multi, stream.curl);
    curl_easy_cleanup(stream.curl);
    curl_multi_cleanup(multi);
    g_string_free(stream.line, true);
    lease_end(&stream.line_lease);
    return ok;
}
