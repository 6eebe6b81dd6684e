/* The routes that take a burst now. One runs at a time, and a second is refused. */
#include "base/error.h"
#include "control/burst_request.h"
#include "control/routes.h"

#define BURST_PARAMETERS "duration frequency pid off-cpu min-wait memory alloc time"
/* What `go tool pprof` expects of this route: 30 seconds at about 100 Hz. */
#define GO_DURATION "30s"
#define GO_HZ 99

typedef struct {
    Backend *backend;
    const BurstRequest *wanted;
} Burst;

static void log_burst(const Request *request, const BurstRequest *wanted)
{
    g_autoptr(GString) targets = g_string_new(wanted->burst.pid_count ? "PID" : "every process");
    for (size_t i = 0; i < wanted->burst.pid_count; i++)
        g_string_append_printf(targets, " %d", wanted->burst.pids[i]);
    g_autoptr(GString) how = g_string_new(NULL);
    if (wanted->burst.frequency)
        g_string_printf(how, " at %u Hz", wanted->burst.frequency);
    if (burst_request_kind(wanted))
        g_string_append_printf(how, ", with --%s", burst_request_kind(wanted)->flag);
    for (char **name = wanted->burst.functions; name && *name; name++)
        g_string_append_printf(how, " %s", *name);
    g_message("capturing %s for %s: %g s%s.", targets->str, request->caller,
              (double)wanted->duration_ns / NS_PER_S, how->str);
}

/* Returns false if the client is gone. */
static bool await_end(const Request *request, Capture *capture, int64_t duration_ns)
{
    int64_t end_ns = monotonic_ns() + duration_ns;
    for (int64_t left_ns = duration_ns; left_ns > 0; left_ns = end_ns - monotonic_ns()) {
        if (!request_sleep(request, MIN(left_ns, BURST_TENDING_NS)))
            return false;
        if (!capture_tend_burst(capture))
            break;
    }
    return true;
}

static Profile *take_burst(Request *request, void *context, GError **error)
{
    const Burst *burst = context;
    Capture *capture = burst->backend->sources.capture;
    if (!capture_start_burst(capture, &burst->wanted->burst, error))
        return NULL;
    log_burst(request, burst->wanted);

    bool awaited = await_end(request, capture, burst->wanted->duration_ns);
    g_autoptr(Profile) profile = capture_finish_burst(capture, NULL);
    if (awaited)
        return g_steal_pointer(&profile);
    g_message("the capture for %s ended early: the client is gone.", request->caller);
    fail(error, "the client is gone.");
    return NULL;
}

static bool answer_burst(Request *request, Backend *backend, BurstRequest *wanted, GError **error)
{
    wanted->burst.caller = request->user;
    if (!burst_request_finish(wanted, false, error))
        return false;
    if (wanted->duration_ns > backend->options->max_capture_ns)
        return fail_as(error, ERROR_USAGE,
                       "this daemon limits a capture to %g s. \"smolder record\" has no limit.",
                       (double)backend->options->max_capture_ns / NS_PER_S);
    if (atomic_exchange(&backend->has_burst, true))
        return fail_as(error, ERROR_BUSY, "another capture is running. Try again when it ends.");

    const Kind *kind = burst_request_kind(wanted);
    bool answered = answer_profile(request, backend, kind ? kind_type(kind) : NULL, take_burst,
                                   &(Burst){backend, wanted}, error);
    backend->has_burst = false;
    return answered;
}

static bool answer_capture(Request *request, void *backend, GError **error)
{
    g_auto(BurstRequest) wanted = {.duration_ns = DEFAULT_BURST_NS};
    g_auto(GStrv) names = g_strsplit(BURST_PARAMETERS, " ", -1);
    for (unsigned i = 0; i < request->parameters->len; i++) {
        const Parameter *parameter = &g_array_index(request->parameters, Parameter, i);
        if (g_strv_contains((const char *const *)names, parameter->name) &&
            !burst_request_set(&wanted, parameter->name, parameter->value, error))
            return false;
    }
    return answer_burst(request, backend, &wanted, error);
}

static bool answer_go_pprof(Request *request, void *backend, GError **error)
{
    g_auto(BurstRequest) wanted = {.burst.frequency = GO_HZ};
    return burst_request_set(&wanted, "duration", request_get(request, "seconds") ?: GO_DURATION,
                             error) &&
           answer_burst(request, backend, &wanted, error);
}

const Route CAPTURE_ROUTE = {"/v1/capture", HTTP_BINARY, BURST_PARAMETERS " " VIEW_PARAMETERS,
                             answer_capture};
const Route GO_PPROF_ROUTE = {"/debug/pprof/profile", HTTP_BINARY, "seconds " VIEW_PARAMETERS,
                              answer_go_pprof};
