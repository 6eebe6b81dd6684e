/* Where and how profiles are pushed. */
#pragma once

#include "base/units.h"
#include "targets/targets.h"

typedef enum {
    ENDPOINT_PUSH,   /* /push.v1.PusherService/Push */
    ENDPOINT_INGEST, /* /ingest, which files every kind under process_cpu */
} PushEndpoint;

/* The texts and lists may be NULL. No number is 0: config/ has the defaults. */
typedef struct {
    const char *url;     /* NULL: nothing is pushed, and only earlier windows wait */
    int64_t interval_ns; /* the length of a window; each host pushes at its own moment within it */
    PushEndpoint endpoint;

    const char *const *keep_scopes; /* SCOPE_* labels that are not stripped; NULL-terminated */

    /* Secrets come from files, which are read for each request, so that they can be rotated. */
    const char *username;
    const char *password_file;
    const char *token_file;     /* a bearer token; excludes the two above */
    const char *tenant;         /* X-Scope-OrgID */
    const char *const *headers; /* "Name: value"; NULL-terminated */
    const char *proxy;          /* default: https_proxy, http_proxy and no_proxy */

    const char *ca_file; /* replaces the system's authorities */
    const char *cert_file;
    const char *key_file; /* default: the key is in cert_file */

    int64_t max_age_ns;     /* the server's reject_older_than: older windows expire unsent */
    int64_t timeout_ns;     /* for one request */
    int64_t max_backoff_ns; /* the longest pause after a failure, unless the server asks for more */
    size_t rate;            /* uncompressed bytes a second, for the backlog */
    size_t max_profile_bytes; /* uncompressed; a larger profile is split */
    unsigned max_samples;     /* likewise */
    unsigned max_requests;    /* in flight at once */
    unsigned max_series;      /* services with a name on the server; the rest are `other` there */
    const TargetsOptions *targets; /* for the labels of `other` */
} PushOptions;

/* Whoever fills the options checks each of these values first. */
bool push_check_url(const char *url, GError **error);
bool push_check_tenant(const char *tenant, GError **error);
bool push_check_header(const char *header, GError **error);

/* Whether the credentials go together and their files can be read. Uses no network. pusher_new,
 * settings_new and push_probe check the same. */
bool push_options_check(const PushOptions *options, GError **error);

/* PushOptions, checked and copied. Immutable, and shared between threads. */
typedef struct {
    PushOptions options;
    Targets *targets;    /* in place of options.targets */
    GStringChunk *texts; /* those of `options` */
} Settings;

Settings *settings_new(const PushOptions *options, GError **error);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)
