#include "push/client.h"

#include <curl/curl.h>

#include "base/error.h"
#include "push/settings.h"

#define MAX_REPLY_BYTES (64 * KIB)
#define MAX_RETRY_AFTER_S 900

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)

struct Client {
    const PushOptions *options;
    const atomic_bool *cancelled;
    CURL *curl;
    char detail[CURL_ERROR_SIZE];
};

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
    CURL *curl = curl_easy_init();
    if (!curl)
        g_error("cannot initialise libcurl");
    Client *client = g_new(Client, 1);
    *client = (Client){.options = options, .cancelled = cancelled, .curl = curl};

    curl_easy_setopt(curl, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
    /* Or OpenSSL would ask for an encrypted key's passphrase on the terminal. */
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "");
    if (options->proxy) {
        curl_easy_setopt(curl, CURLOPT_PROXY, options->proxy);
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    }
    if (options->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return client;
}

void client_free(Client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    g_free(client);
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
    for (const char *const *header = options->headers; *header; header++) {
        add_header(headers, *header, "");
        g_ptr_array_add(secrets, g_strstrip(g_strdup(strchr(*header, ':') + 1)));
    }
}

static const char *failed_stage(Client *client, CURLcode code)
{
    long tunnel_status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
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

static Answer describe_failure(Client *client, CURLcode code)
{
    /* libcurl quotes a proxy's URL that it cannot use, password and all. */
    bool is_safe = *client->detail && !strchr(client->detail, '@');
    return answer_from_failure(failed_stage(client, code),
                               is_safe ? client->detail : curl_easy_strerror(code));
}

Answer client_send(Client *client, const Request *request)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(HeaderList) headers = NULL;
    g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func(g_free);
    if (!add_credentials(client->options, &headers, secrets, &error))
        return answer_from_failure("no credentials", error->message);
    add_headers(client->options, request, &headers, secrets);
    g_ptr_array_add(secrets, NULL);

    g_autoptr(GString) reply = g_string_new(NULL);
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(request->body));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(request->body, NULL));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    CURLcode code = curl_easy_perform(curl);

    /* The status decides, even if the connection broke after it. */
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200)
        return describe_failure(client, code);

    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    Answer answer = answer_from_reply(status, reply->str, (const char *const *)secrets->pdata);
    answer.retry_after_ns = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * NS_PER_S;
    return answer;
}

bool push_probe(const PushOptions *options, GError **error)
{
    g_autoptr(Settings) settings = settings_new(options, error);
    if (!settings)
        return false;
    if (!settings->options.url)
        return fail_as(error, ERROR_USAGE, "no server's URL is set");

    g_autoptr(Client) client = client_new(&settings->options, NULL);
    g_autoptr(Request) request = request_new_empty(&settings->options);
    Answer answer = client_send(client, request);
    /* Push refuses a request without a profile, which shows that it got there. */
    return answer.verdict == VERDICT_STORED || answer.verdict == VERDICT_REFUSED ||
           fail(error, "cannot push to %s: %s", options->url, answer.message);
}
