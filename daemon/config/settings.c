#include "config/settings.h"

#include <string.h>

#define GIB (1024 * (int64_t)MIB)
#define MINUTE (60 * NS_PER_S)
#define DAY (24 * 60 * MINUTE)
#define MASK "***"

/* Hides the user, the password and the query. It parses nothing, so that a password with a stray
 * "/" or "@" in it is hidden too. */
static char *mask_url(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : url;
    const char *host = strrchr(authority, '@') ?: authority;
    const char *query = strchrnul(host, '?');
    bool at_is_in_query = memchr(authority, '?', host - authority);
    if (at_is_in_query)
        return g_strdup_printf("%.*s" MASK, (int)(authority - url), url);
    return g_strdup_printf("%.*s%s%.*s%s", (int)(authority - url), url, *host == '@' ? MASK : "",
                           (int)(query - host), host, *query ? "?" MASK : "");
}

static char *mask_header(const char *header)
{
    return g_strdup_printf("%.*s: " MASK, (int)strcspn(header, ":"), header);
}

static const char *const ENDPOINTS[] = {
    [ENDPOINT_PUSH] = "push", [ENDPOINT_INGEST] = "ingest", NULL};
static const char *const SCOPES[] = {SCOPE_PROCESS, SCOPE_THREAD, NULL};

#define AS(type, field) SETTING_##type, offsetof(Config, field)
#define RANGE(low, high) .min = (low), .max = (high)

// clang-format off
#define SELECTOR(name, fact, what, ...)                                                            \
    {"targets", "include-" name, AS(LIST, targets.include.globs[fact]),                            \
     .help = "Profile only " what " that match these globs", .live = true, __VA_ARGS__},           \
    {"targets", "exclude-" name, AS(LIST, targets.exclude.globs[fact]),                            \
     .help = "Leave out " what " that match these globs", .live = true, __VA_ARGS__}

const Setting SETTINGS[] = {
    {"sampling", "frequency", AS(NUMBER, capture.frequency), "Samples a second on each CPU",
     RANGE(1, CAPTURE_MAX_HZ), .number = 49, .placeholder = "HZ", .letter = 'F', .live = true},
    {"sampling", "interval", AS(DURATION, capture.interval_ns), "The length of a window",
     RANGE(100 * NS_PER_MS, 10 * MINUTE), .number = 15 * NS_PER_S, .placeholder = "DUR", .live = true},
    {"sampling", "cgroup", AS(PATH, capture.cgroup),
     "Profile only this folder of the cgroup v2 mount, and its descendants", .placeholder = "DIR"},
    {"sampling", "off-cpu", AS(BOOL, capture.kinds[KIND_OFF_CPU]), "Also record where threads wait",
     .placeholder = "", .live = true},
    {"sampling", "memory-growth", AS(BOOL, capture.kinds[KIND_FAULTED]),
     "Also record who makes memory resident", .placeholder = "", .live = true},
    {"sampling", "isolated-cpus", AS(BOOL, capture.isolated_cpus),
     "Also sample isolated and nohz_full CPUs, which interrupts them", .live = true},
    {"sampling", "max-depth", AS(NUMBER, capture.limits.max_depth), "User frames in a stack",
     RANGE(1, MAX_DEPTH), .number = DEFAULT_DEPTH},
    {"sampling", "allow-unsafe-kernel", AS(BOOL, capture.allow_unsafe_kernel),
     .help = "Start on a kernel that can deadlock, or may"},

    SELECTOR("unit", FACT_UNIT, "systemd units"),
    SELECTOR("cgroup", FACT_CGROUP, "cgroups"),
    SELECTOR("executable", FACT_EXECUTABLE, "executables"),
    SELECTOR("namespace", FACT_NAMESPACE, "Kubernetes namespaces"),
    SELECTOR("container", FACT_CONTAINER, "containers"),
    SELECTOR("pod-label", FACT_POD_LABEL, "pods with labels", .check = pair_check),
    SELECTOR("pod-annotation", FACT_POD_ANNOTATION, "pods with annotations", .check = pair_check),
    SELECTOR("service", FACT_SERVICE, "default service names"),
    {"targets", "off-cpu-services", AS(LIST, targets.kind_services[KIND_OFF_CPU]),
     "With off-cpu, record waits only for services that match these globs", .live = true},
    {"targets", "max-series", AS(NUMBER, push.max_series),
     "Services pushed by name, the heaviest; the rest are pushed as \"other\"",
     RANGE(1, 100000), .number = 256, .live = true},
    {"targets", "host-root", AS(PATH, host_root),
     "Where the host's / is seen, for the names of containers", .text = "/"},

    {"kubernetes", "node-name", AS(TEXT, kubernetes.node),
     "Watch the pods of this node, for their workloads, labels and annotations",
     .check = api_check_node},
    {"kubernetes", "api-url", AS(TEXT, kubernetes.url),
     "The API server, if smolder does not run in a pod", .check = api_check_url},
    {"kubernetes", "api-token-file", AS(SECRET, kubernetes.token_file), "The file with its token",
     .text = SERVICE_ACCOUNT "/token"},
    {"kubernetes", "api-ca-file", AS(SECRET, kubernetes.ca_file), "The authority of its certificate",
     .text = SERVICE_ACCOUNT "/ca.crt"},

    {"push", "url", AS(TEXT, push.url), "The Pyroscope server; without one, nothing is pushed",
     .check = push_check_url, .placeholder = "URL", .live = true},
    {"push", "endpoint", AS(CHOICE, push.endpoint), "The server's API: push or ingest",
     .choices = ENDPOINTS, .live = true},
    {"push", "scope-labels", AS(LIST, push.keep_scopes),
     "Also push these labels: process, thread", .choices = SCOPES, .live = true},
    {"push", "username", AS(TEXT, push.username), "The user for basic authentication", .live = true},
    {"push", "password-file", AS(SECRET, push.password_file), "The file with that user's password",
     .live = true},
    {"push", "token-file", AS(SECRET, push.token_file), "The file with a bearer token", .live = true},
    {"push", "tenant", AS(TEXT, push.tenant), "The value of X-Scope-OrgID", .check = push_check_tenant,
     .live = true},
    {"push", "header", AS(LINES, push.headers), "A further header, as \"Name: value\"",
     .check = push_check_header, .mask = mask_header, .live = true},
    {"push", "proxy", AS(TEXT, push.proxy), "A proxy's URL, in place of the environment's",
     .mask = mask_url, .live = true},
    {"push", "ca-file", AS(SECRET, push.ca_file), "Authorities to trust, in place of the system's",
     .live = true},
    {"push", "cert-file", AS(SECRET, push.cert_file), "The client certificate", .live = true},
    {"push", "key-file", AS(SECRET, push.key_file), "Its key, unless the certificate's file has it",
     .live = true},
    {"push", "max-age", AS(DURATION, push.max_age_ns), "Older windows expire unsent",
     RANGE(NS_PER_S, 36500 * DAY), .number = 60 * MINUTE, .live = true},
    {"push", "timeout", AS(DURATION, push.timeout_ns), "The time allowed for one request",
     RANGE(10 * NS_PER_MS, 10 * MINUTE), .number = 10 * NS_PER_S, .live = true},
    {"push", "max-backoff", AS(DURATION, push.max_backoff_ns), "The longest pause after a failure",
     RANGE(10 * NS_PER_MS, DAY), .number = MINUTE, .live = true},
    {"push", "rate", AS(SIZE, push.rate), "Uncompressed bytes a second while catching up",
     RANGE(KIB, GIB), .number = MIB, .live = true},
    {"push", "max-profile-size", AS(SIZE, push.max_profile_bytes), "A larger profile is split",
     RANGE(KIB, GIB), .number = MIB, .live = true},
    {"push", "max-samples", AS(NUMBER, push.max_samples), "A profile with more stacks is split",
     RANGE(1, 10000000), .number = 16000, .live = true},
    {"push", "max-requests", AS(NUMBER, push.max_requests), "Requests in flight at once",
     RANGE(1, 256), .number = 32, .live = true},

    {"history", "state-dir", AS(PATH, history.state_dir), "Where the history is kept",
     .text = DEFAULT_STATE_DIR, .placeholder = "DIR"},
    {"history", "max-size", AS(SIZE, history.max_bytes), "The history's size on disk",
     RANGE(16 * KIB, 1024 * GIB), .number = HISTORY_DEFAULT_MAX_BYTES},
    {"history", "max-unwritten", AS(SIZE, history.memory_bytes),
     "Memory for windows that cannot be written", RANGE(16 * KIB, 4 * GIB),
     .number = HISTORY_DEFAULT_MEMORY_BYTES},

    {"control", "socket", AS(PATH, control.socket_path), "The control socket",
     .text = DEFAULT_SOCKET, .placeholder = "PATH"},
    {"control", "socket-group", AS(TEXT, control.socket_group), "The group that may use the socket",
     .text = DEFAULT_SOCKET_GROUP},
    {"control", "listen", AS(TEXT, control.listen), "Also serve /metrics over TCP",
     .check = control_check_listen, .placeholder = "ADDR:PORT"},
    {"control", "allowed-hosts", AS(LIST, control.allowed_hosts),
     .help = "Names that the listener answers to, beside localhost and addresses"},
    {"control", "serve-page", AS(BOOL, control.serve_page),
     .help = "The listener also serves the timeline page and its profiles"},
    {"control", "serve-pprof", AS(BOOL, control.serve_pprof),
     .help = "The listener also serves /debug/pprof/profile"},
    {"control", "max-clients", AS(NUMBER, control.max_clients), "Requests at once",
     RANGE(1, 1024), .number = DEFAULT_MAX_CLIENTS},
    {"control", "max-capture", AS(DURATION, control.max_capture_ns),
     "The longest capture that a client may ask for", RANGE(NS_PER_S, DAY),
     .number = DEFAULT_MAX_CAPTURE_NS},

    {"symbols", "symbols-only", AS(BOOL, capture.symbolizer.symbols_only),
     .help = "Look up no source lines or inlined frames"},
    {"symbols", "full-names", AS(BOOL, capture.symbolizer.full_names),
     .help = "Demangle with parameters and template arguments"},
    {"symbols", "symbol-memory", AS(SIZE, capture.limits.symbolizer_bytes),
     "Memory for reading symbols", RANGE(MIB, 64 * GIB)},
    {"symbols", "symbol-timeout", AS(DURATION, capture.symbolizer.timeout_ns),
     "The time allowed for one file", RANGE(10 * NS_PER_MS, MINUTE),
     .number = CAPTURE_DEFAULT_SYMBOL_TIMEOUT_NS},
    {"symbols", "debuginfod", AS(TEXT, capture.symbolizer.debuginfod_urls),
     "URLs of debuginfod servers, separated by spaces", .mask = mask_url},
    {"symbols", "debuginfod-cache-size", AS(SIZE, capture.symbolizer.debuginfod_cache_bytes),
     "Disk space for their files", RANGE(MIB, 1024 * GIB), .number = 512 * MIB},

    {"limits", "memory", AS(SIZE, capture.limits.memory_bytes),
     "The memory of the whole program, from which the other limits follow", RANGE(16 * MIB, 64 * GIB)},
    {"limits", "kernel-counts", AS(NUMBER, capture.limits.kernel_counts),
     "Entries in each of the kernel's count maps", RANGE(1, 1 << 22)},
    {"limits", "ring", AS(SIZE, capture.limits.ring_bytes), "The queue of new stacks from the kernel",
     RANGE(4 * KIB, GIB)},
    {"limits", "counter", AS(SIZE, capture.limits.counter_bytes), "The counter, past which it spills to disk",
     RANGE(KIB, GIB)},
    {"limits", "stack-store", AS(SIZE, capture.limits.store_bytes), "The stacks of one window",
     RANGE(KIB, 2 * GIB)},
    {"limits", "row-pool", AS(SIZE, capture.limits.row_pool_bytes), "The kernel's unwind tables",
     RANGE(4 * KIB, GIB)},
    {"limits", "open-files", AS(NUMBER, capture.limits.open_files), "Profiled files that are open at once",
     RANGE(1, 1 << 20)},
    {0},
};
// clang-format on

const Setting *setting_find(const char *key)
{
    for (const Setting *setting = SETTINGS; setting->key; setting++)
        if (g_str_equal(setting->key, key))
            return setting;
    return NULL;
}
