#include "push/settings.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"

#define MAX_SECRET_BYTES 16384
#define MAX_TENANT_BYTES 150
#define DEFAULT_INTERVAL_NS (15 * NS_PER_S)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

static bool has_control(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (g_ascii_iscntrl(text[i]) && text[i] != '\t')
            return true;
    return false;
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

char *read_secret(const char *path, GError **error)
{
    g_autofree char *text = g_malloc0(MAX_SECRET_BYTES + 2);
    g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, MAX_SECRET_BYTES + 1);
    if (size < 0) {
        fail_errno(error, "cannot read the secret in %s", path);
        return NULL;
    }

    bool fits = size <= MAX_SECRET_BYTES && strlen(text) == (size_t)size;
    size_t mark = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    char *secret = g_strstrip(text + mark);
    if (fits && *secret && !has_control(secret, strlen(secret)))
        return g_strdup(secret);
    fail_as(error, ERROR_USAGE, "%s must hold a secret: one line of text, of at most %d bytes",
            path, MAX_SECRET_BYTES);
    return NULL;
}

/* No message repeats the URL, because a mistyped one may hold a password. */
static bool check_url(const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri) || strpbrk(url, " \t\r\n"))
        return fail_as(error, ERROR_USAGE,
                       "the server's URL must look like http://HOST:4040 or https://HOST/PREFIX");
    if (strchr(url, '@'))
        return fail_as(error, ERROR_USAGE,
                       "the server's URL holds credentials, which anyone could read on a command "
                       "line. Set a username and a password file instead.");
    if (g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return fail_as(error, ERROR_USAGE,
                       "the server's URL must end with its path, without ? or #");
    return true;
}

static bool check_headers(const PushOptions *options, GError **error)
{
    const char *tenant = options->tenant;
    if (tenant &&
        (!consists_of(tenant, ALPHANUMERIC "!-_.*'()") || strlen(tenant) > MAX_TENANT_BYTES ||
         g_str_equal(tenant, ".") || g_str_equal(tenant, "..")))
        return fail_as(error, ERROR_USAGE,
                       "\"%s\" is not a tenant: use up to %d letters, digits and !-_.*'()", tenant,
                       MAX_TENANT_BYTES);

    for (size_t i = 0; options->headers && options->headers[i]; i++) {
        const char *header = options->headers[i];
        size_t name_length = strspn(header, ALPHANUMERIC "-_.");
        if (!name_length || header[name_length] != ':' || has_control(header, strlen(header)))
            return fail_as(error, ERROR_USAGE,
                           "header number %zu must be one line like \"Name: value\"", i + 1);
    }
    return true;
}

static bool check_credentials(const PushOptions *options, GError **error)
{
    if (options->token_file && (options->username || options->password_file))
        return fail_as(error, ERROR_USAGE,
                       "set either a token file, or a username and a password file");
    if (!options->username != !options->password_file)
        return fail_as(error, ERROR_USAGE, "a username and a password file go together: set both");
    if (options->key_file && !options->cert_file)
        return fail_as(error, ERROR_USAGE, "a client key needs its certificate: set both files");

    const char *files[] = {options->ca_file, options->cert_file, options->key_file};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        /* Not access(2), which ignores the daemon's capabilities. */
        g_auto(Fd) fd = files[i] ? open(files[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        if (files[i] && fd < 0)
            return fail_errno(error, "cannot read the TLS file %s", files[i]);
    }

    const char *secret_file = options->token_file ?: options->password_file;
    g_autofree char *secret = secret_file ? read_secret(secret_file, error) : NULL;
    return !secret_file || secret;
}

static void *own(Settings *settings, void *memory)
{
    g_ptr_array_add(settings->owned, memory);
    return memory;
}

static const char *copy_text(Settings *settings, const char *text)
{
    return text && *text ? own(settings, g_strdup(text)) : NULL;
}

static const char *const *copy_list(Settings *settings, const char *const *list)
{
    guint count = list ? g_strv_length((char **)list) : 0;
    const char **copy = own(settings, g_new0(const char *, count + 1));
    for (guint i = 0; i < count; i++)
        copy[i] = own(settings, g_strdup(list[i]));
    return copy;
}

static void copy_options(Settings *settings, const PushOptions *from)
{
    settings->options = (PushOptions){
        .url = copy_text(settings, from->url),
        .interval_ns = from->interval_ns ?: DEFAULT_INTERVAL_NS,
        .endpoint = from->endpoint,
        .keep_scopes = copy_list(settings, from->keep_scopes),
        .username = copy_text(settings, from->username),
        .password_file = copy_text(settings, from->password_file),
        .token_file = copy_text(settings, from->token_file),
        .tenant = copy_text(settings, from->tenant),
        .headers = copy_list(settings, from->headers),
        .proxy = copy_text(settings, from->proxy),
        .ca_file = copy_text(settings, from->ca_file),
        .cert_file = copy_text(settings, from->cert_file),
        .key_file = copy_text(settings, from->key_file),
        .max_age_ns = from->max_age_ns ?: PUSH_DEFAULT_MAX_AGE_NS,
        .timeout_ns = from->timeout_ns ?: PUSH_DEFAULT_TIMEOUT_NS,
        .max_backoff_ns = from->max_backoff_ns ?: PUSH_DEFAULT_MAX_BACKOFF_NS,
        .rate = from->rate ?: PUSH_DEFAULT_RATE,
        .max_profile_bytes = from->max_profile_bytes ?: PUSH_DEFAULT_MAX_PROFILE_BYTES,
        .max_samples = from->max_samples ?: PUSH_DEFAULT_MAX_SAMPLES,
        .max_requests = from->max_requests ?: PUSH_DEFAULT_MAX_REQUESTS,
        .max_series = from->max_series ?: PUSH_DEFAULT_MAX_SERIES,
    };
}

Settings *settings_new(const PushOptions *options, GError **error)
{
    g_autoptr(Settings) settings = g_new0(Settings, 1);
    settings->owned = g_ptr_array_new_with_free_func(g_free);
    copy_options(settings, options);
    settings->targets = targets_new(options->targets ?: &(TargetsOptions){0});

    const PushOptions *copy = &settings->options;
    if (!check_headers(copy, error))
        return NULL;
    if (copy->url && (!check_url(copy->url, error) || !check_credentials(copy, error)))
        return NULL;
    return g_steal_pointer(&settings);
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    g_ptr_array_unref(settings->owned);
    targets_unref(settings->targets);
    g_free(settings);
}

bool push_options_check(const PushOptions *options, GError **error)
{
    g_autoptr(Settings) settings = settings_new(options, error);
    return settings;
}
