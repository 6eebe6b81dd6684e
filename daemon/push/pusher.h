/* Delivers the history's windows to Pyroscope from a thread of its own. Thread-safe. */
#pragma once

#include "base/units.h"
#include "history/history.h"
#include "targets/targets.h"

typedef struct Pusher Pusher;
typedef struct Settings Settings;

typedef enum {
    ENDPOINT_PUSH,   /* /push.v1.PusherService/Push */
    ENDPOINT_INGEST, /* /ingest, which files every kind under process_cpu */
} PushEndpoint;

#define PUSH_DEFAULT_MAX_AGE_NS (3600 * NS_PER_S)
#define PUSH_DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define PUSH_DEFAULT_MAX_BACKOFF_NS (60 * NS_PER_S)
#define PUSH_DEFAULT_RATE (1 * MIB)
#define PUSH_DEFAULT_MAX_PROFILE_BYTES (1 * MIB)
#define PUSH_DEFAULT_MAX_SAMPLES 16000
#define PUSH_DEFAULT_MAX_REQUESTS 32
#define PUSH_DEFAULT_MAX_SERIES 256

/* Zero or NULL means the default. Everything is copied. */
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

typedef struct {
    uint64_t sent, pending, rejected, expired; /* profiles */
    uint64_t failures, bytes_sent;
    int64_t last_success_ns; /* wall clock, or 0 */
    int64_t clock_lead_ns;   /* while windows wait that were too new: by how much, at least */
    unsigned other_services; /* those of the last window that had no place under max_series */
    char url[512];           /* without secrets; "" when nothing is pushed */
    char last_error[512];    /* "" once a push succeeds */
} PushStats;

/* Whether the URL, tenant and headers are well formed and the files can be read. Uses no
 * network. pusher_new, settings_new and push_probe check the same. */
bool push_options_check(const PushOptions *options, GError **error);

/* Call it before the first history_append, and free it before the history. */
Pusher *pusher_new(const PushOptions *options, History *history, GError **error);
void pusher_free(Pusher *pusher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pusher, pusher_free)

/* Takes `settings`. */
void pusher_reconfigure(Pusher *pusher, Settings *settings);
/* A window was appended. */
void pusher_wake(Pusher *pusher);
/* Before exit: sends what is pending at once, and gives up on a failure or after `timeout_ns`. */
void pusher_flush(Pusher *pusher, int64_t timeout_ns);

PushStats pusher_stats(Pusher *pusher);
void pusher_report_memory(Pusher *pusher, MemoryReport *report);

/* For `smolder check`: whether the server answers. Stores nothing there. */
bool push_probe(const PushOptions *options, GError **error);
