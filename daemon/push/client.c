#include "push/client.h"

#include <curl/curl.h>

#include "base/secret_file.h"
#include "symbolizer/authorities.h"

#define MAX_REPLY_BYTES (64 * KIB)
#define MAX_RETRY_AFTER_S 900
#define POLL_MS 250

typedef struct curl_slist HeaderList;

struct Client {
    const PushOptions *options;
    const atomic_bool *cancelled;
    CURLM *multi; /* keeps the connections */
};

typedef struct {
    CURL *curl;
    HeaderList *headers;
    GPtrArray *secrets;
    GString *reply;
    char detail[CURL_ERROR_SIZE];
} Transfer;

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
    GString *reply = context;
    g_string_append_len(reply, data, MIN(size * count, MAX_REPLY_BYTES - reply->len));
    return size * count;
}

static int is_cancelled(void *context, G_GNUC_UNUSED curl_off_t to_receive,
                        G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
                        G_GNUC_UNUSED curl_off_t sent)
{
    const Client *client = context;
    return client->cancelled && *client->cancelled;
}

Client *client_new(const PushOptions *options, const atomic_bool *cancelled)
{
    CURLM *multi = curl_multi_init();
    if (!multi)
        g_error("cannot initialise libcurl");
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)options->max_requests);
    Client *client = g_new(Client, 1);
    *client = (Client){.options = options, .cancelled = cancelled, .multi = multi};
    return client;
}

void client_free(Client *client)
{
    if (!client)
        return;
    curl_multi_cleanup(client->multi);
    g_free(client);
}

static CURL *handle_new(Client *client)
{
    const PushOptions *options = client->options;
    CURL *curl = curl_easy_init();
    if (!curl)
        g_error("cannot initialise libcurl");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    /* Over TLS the server may offer HTTP/2, and then one connection carries all requests. */
    curl_easy_setopt(curl, CURLOPT_PIPEWAIT, (long)!g_ascii_strncasecmp(options->url, "https", 5));
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
    /* Or OpenSSL would ask for an encrypted key's passphrase on the terminal. */
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "");
    /* The bundle alone: with a folder too, libcurl loads the authorities for each connection. */
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    trust_host_authorities(curl);
    if (options->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
    if (options->proxy) {
        curl_easy_setopt(curl, CURLOPT_PROXY, options->proxy);
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    }
    return curl;
}

static void add_header(HeaderList **headers, const char *start, const char *rest)
{
    g_autofree char *line = g_strconcat(start, rest, NULL);
    *headers = curl_slist_append(*headers, line);
}

static bool add_credentials(const PushOptions *options, HeaderList **headers, GPtrArray *secrets,
                            GError **error)
{
    const char *path = options->token_file ?: options->password_file;
    if (!path)
        return true;
    char *secret = read_secret(path, error);
    if (!secret)
        return false;
    g_ptr_array_add(secrets, secret);

    if (options->token_file) {
        add_header(headers, "Authorization: Bearer ", secret);
        return true;
    }
    g_autofree char *pair = g_strconcat(options->username, ":", secret, NULL);
    char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    g_ptr_array_insert(secrets, 0, encoded);
    add_header(headers, "Authorization: Basic ", encoded);
    return true;
}

static void add_headers(const PushOptions *options, const Request *request, HeaderList **headers,
                        GPtrArray *secrets)
{
    add_header(headers, "Content-Type: ", request->content_type);
    add_header(headers, "Expect:", "");
    if (options->tenant)
        add_header(headers, "X-Scope-OrgID: ", options->tenant);
    for (const char *const *header = options->headers; header && *header; header++) {
        add_header(headers, *header, "");
        char *value = g_strstrip(g_strdup(strchr(*header, ':') + 1));
        g_ptr_array_add(secrets, value);
        /* Of "Bearer TOKEN", a server may repeat the token alone. */
        g_ptr_array_add(secrets, g_strdup(strchr(value, ' ') ? strrchr(value, ' ') + 1 : ""));
    }
}

static const char *failed_stage(const Client *client, const Transfer *transfer, CURLcode code)
{
    long tunnel_status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status >= 300)
        return "the proxy refused the connection";

    switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
        return "cannot find the proxy";
    case CURLE_COULDNT_RESOLVE_HOST:
        return "cannot find the server";
    case CURLE_COULDNT_CONNECT:
        return client->options->proxy ? "cannot connect to the proxy" : "cannot connect";
    case CURLE_PEER_FAILED_VERIFICATION:
        return "cannot verify the server's TLS certificate";
    case CURLE_SSL_CACERT_BADFILE:
        return "cannot load the TLS authorities";
    case CURLE_SSL_CERTPROBLEM:
        return "cannot load the TLS client certificate";
    case CURLE_SSL_CONNECT_ERROR:
        return "the TLS handshake failed";
    case CURLE_OPERATION_TIMEDOUT:
        return "no answer in time";
    default:
        return "the request failed";
    }
}

static Answer read_answer(const Client *client, const Transfer *transfer, CURLcode code)
{
    /* The status decides, even if the connection broke after it. */
    long status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        /* libcurl quotes a proxy's URL that it cannot use, password and all. */
        bool is_safe = *transfer->detail && !strchr(transfer->detail, '@');
        return answer_from_failure(failed_stage(client, transfer, code),
                                   is_safe ? transfer->detail : curl_easy_strerror(code));
    }

    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    Answer answer = answer_from_reply(status, transfer->reply->str,
                                      (const char *const *)transfer->secrets->pdata);
    answer.retry_after_ns = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * NS_PER_S;
    return answer;
}

static bool transfer_start(Client *client, Transfer *transfer, const Request *request,
                           GError **error)
{
    CURL *curl = handle_new(client);
    *transfer = (Transfer){.curl = curl,
                           .secrets = g_ptr_array_new_with_free_func(g_free),
                           .reply = g_string_new(NULL)};
    if (!add_credentials(client->options, &transfer->headers, transfer->secrets, error))
        return false;
    add_headers(client->options, request, &transfer->headers, transfer->secrets);
    g_ptr_array_add(transfer->secrets, NULL);

    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(request->body));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(request->body, NULL));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer->reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(client->multi, curl);
    return true;
}

static void transfer_clear(Client *client, Transfer *transfer)
{
    curl_multi_remove_handle(client->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    g_ptr_array_unref(transfer->secrets);
    g_string_free(transfer->reply, true);
}

/* Waits for the next transfer to end. NULL once all have. */
static Transfer *next_finished(Client *client, CURLcode *code)
{
    for (;;) {
        int running = 0, queued;
        curl_multi_perform(client->multi, &running);
        const CURLMsg *done = curl_multi_info_read(client->multi, &queued);
        if (done) {
            char *transfer;
            curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
            *code = done->data.result;
            return (Transfer *)transfer;
        }
        if (!running)
            return NULL;
        curl_multi_poll(client->multi, NULL, 0, POLL_MS, NULL);
    }
}

void client_send(Client *client, Request *const *requests, size_t count, AnswerHandler handle,
                 void *context)
{
    g_autofree Transfer *transfers = g_new(Transfer, count);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GError) error = NULL;
        if (transfer_start(client, &transfers[i], requests[i], &error))
            continue;
        Answer answer = answer_from_failure("no credentials", error->message);
        handle(i, &answer, context);
    }

    CURLcode code;
    for (const Transfer *transfer; (transfer = next_finished(client, &code));) {
        Answer answer = read_answer(client, transfer, code);
        handle(transfer - transfers, &answer, context);
    }
    for (size_t i = 0; i < count; i++)
        transfer_clear(client, &transfers[i]);
}
