#include "push/settings.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/secret_file.h"

#define MAX_TENANT_BYTES 150
#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

/* No message repeats the URL, because a mistyped one may hold a password. */
bool push_check_url(const char *url, GError **error)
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

bool push_check_tenant(const char *tenant, GError **error)
{
    if (tenant[strspn(tenant, ALPHANUMERIC "!-_.*'()")] || strlen(tenant) > MAX_TENANT_BYTES ||
        g_str_equal(tenant, ".") || g_str_equal(tenant, ".."))
        return fail_as(error, ERROR_USAGE,
                       "\"%s\" is not a tenant: use up to %d letters, digits and !-_.*'()", tenant,
                       MAX_TENANT_BYTES);
    return true;
}

bool push_check_header(const char *header, GError **error)
{
    size_t name_length = strspn(header, ALPHANUMERIC "-_.");
    if (!name_length || header[name_length] != ':' || breaks_header(header))
        return fail_as(error, ERROR_USAGE, "a header must be one line like \"Name: value\"");
    return true;
}

bool push_options_check(const PushOptions *options, GError **error)
{
    if (!options->url)
        return true;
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

Settings *settings_new(const PushOptions *options, GError **error)
{
    if (!push_options_check(options, error))
        return NULL;
    Settings *settings = g_atomic_rc_box_new(Settings);
    *settings = (Settings){*options, targets_new(options->targets), g_string_chunk_new(KIB)};

    PushOptions *copy = &settings->options;
    const char **texts[] = {&copy->url,        &copy->username,  &copy->password_file,
                            &copy->token_file, &copy->tenant,    &copy->proxy,
                            &copy->ca_file,    &copy->cert_file, &copy->key_file};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (*texts[i])
            *texts[i] = g_string_chunk_insert(settings->texts, *texts[i]);
    copy->keep_scopes = (const char *const *)g_strdupv((GStrv)options->keep_scopes);
    copy->headers = (const char *const *)g_strdupv((GStrv)options->headers);
    copy->targets = NULL;
    return settings;
}

static void settings_clear(void *data)
{
    Settings *settings = data;
    g_strfreev((GStrv)settings->options.keep_scopes);
    g_strfreev((GStrv)settings->options.headers);
    g_string_chunk_free(settings->texts);
    targets_unref(settings->targets);
}

void settings_unref(Settings *settings)
{
    g_atomic_rc_box_release_full(settings, settings_clear);
}
