/* The routes that read a span of the history: as windows, as one profile, and as a timeline. */
#include <malloc.h>

#include "base/error.h"
#include "base/when.h"
#include "control/routes.h"
#include "control/span.h"
#include "control/window_stream.h"
#include "format/timeline_page.h"
#include "history/stored.h"

#define TURN_WAIT_US (20 * G_TIME_SPAN_SECOND)

typedef Backend Turn;

static Turn *take_turn(Backend *backend, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backend->turn_lock);
    int64_t deadline = g_get_monotonic_time() + TURN_WAIT_US;
    while (backend->turn_taken)
        if (!g_cond_wait_until(&backend->turn_free, &backend->turn_lock, deadline)) {
            fail_as(error, ERROR_BUSY, "the daemon is busy with a long query. Try again.");
            return NULL;
        }
    backend->turn_taken = true;
    return backend;
}

static void end_turn(Turn *backend)
{
    malloc_trim(0);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backend->turn_lock);
    backend->turn_taken = false;
    g_cond_signal(&backend->turn_free);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, end_turn)

/* Naming the open window is costly, so a span that lies within the history goes without it. */
static OpenWindow peek_if_needed(const ControlSources *sources, int64_t until_ns)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(sources->window_lock);
    HistoryStats held = history_stats(sources->history);
    bool clock_went_back = held.newest_ns > realtime_ns();
    if (until_ns <= held.newest_ns && !clock_went_back)
        return (OpenWindow){0};
    return (OpenWindow){capture_peek_window(sources->capture), held.newest_number};
}

static bool visit_stored(const Request *request, const Backend *backend, ReadDepth depth,
                         StoredVisitor visit, void *context, GError **error)
{
    Span span = {.history = backend->sources.history, .depth = depth};
    g_auto(Lease) work = {.account = ACCOUNT_WORK};
    return parse_span(request_get(request, "since"), request_get(request, "until"), realtime_ns(),
                      &span.since_ns, &span.until_ns, error) &&
           span_visit_live(&span, peek_if_needed(&backend->sources, span.until_ns), &work, visit,
                           context, error);
}

static bool parse_depth(const Request *request, ReadDepth *depth, GError **error)
{
    bool full = false;
    const char *text = request_get(request, "full");
    if (text && !parse_switch(text, &full, error))
        return false;
    *depth = full ? READ_FULLY : READ_QUICKLY;
    return true;
}

typedef struct {
    bool (*take)(Profile *window, void *context);
    void *context;
} Decoder;

static bool decode_window(StoredWindow *stored, G_GNUC_UNUSED size_t index,
                          G_GNUC_UNUSED size_t count, void *context)
{
    const Decoder *decoder = context;
    g_autoptr(Profile) window = stored_load(stored);
    return !window || decoder->take(window, decoder->context);
}

/* One window at a time. Reading ahead, as history_visit does, would take four times the memory. */
static bool visit_decoded(const Request *request, const Backend *backend, ReadDepth depth,
                          Decoder decoder, GError **error)
{
    return visit_stored(request, backend, depth, decode_window, &decoder, error);
}

static bool send_window(StoredWindow *window, size_t index, size_t count, void *out)
{
    return window_stream_write(out, window, index, count);
}

/* Decodes nothing, so it needs no turn. */
static bool answer_windows(Request *request, void *backend, GError **error)
{
    ReadDepth depth;
    return parse_depth(request, &depth, error) &&
           visit_stored(request, backend, depth, send_window, request->out, error);
}

typedef struct {
    Request *request;
    View *view;
} Merge;

static bool merge_window(Profile *window, void *context)
{
    Merge *merge = context;
    view_add(merge->view, window);
    return request_sleep(merge->request, 0);
}

static bool answer_merged(Request *request, void *backend, GError **error)
{
    g_autoptr(Turn) turn = take_turn(backend, error);
    g_autoptr(View) view = turn ? answer_open_view(request, NULL, error) : NULL;
    ReadDepth depth;
    return view && parse_depth(request, &depth, error) &&
           visit_decoded(request, backend, depth, (Decoder){merge_window, &(Merge){request, view}},
                         error) &&
           view_write(view, request->out, error);
}

static void add_cpu_time(const Sample *sample, void *total)
{
    *(int64_t *)total += sample->values[COLUMN_CPU];
}

/* Series that share a name, such as a service's replicas, add up. */
static json_t *cores_by_service(Profile *window)
{
    json_t *cores = json_object();
    double duration_ns = (double)MAX(profile_info(window)->duration_ns, 1);
    for (ServiceId service = 0; service < profile_service_count(window); service++) {
        int64_t cpu_ns = 0;
        profile_visit(window, service, add_cpu_time, &cpu_ns);
        const char *name = profile_service_name(window, service);
        double others = json_real_value(json_object_get(cores, name));
        if (cpu_ns)
            json_object_set_new(cores, name, json_real(others + (double)cpu_ns / duration_ns));
    }
    return cores;
}

typedef struct {
    FILE *out;
    bool begun;
} Timeline;

static void begin_timeline(Timeline *timeline)
{
    json_auto_t *host = json_text(g_get_host_name());
    fputs("{\"host\":", timeline->out);
    json_dumpf(host, timeline->out, JSON_ENCODE_ANY);
    fputs(",\"windows\":[", timeline->out);
    timeline->begun = true;
}

/* Written a window at a time, because a week of them as one JSON value would take megabytes. */
static bool send_step(Profile *window, void *context)
{
    Timeline *timeline = context;
    if (timeline->begun)
        fputc(',', timeline->out);
    else
        begin_timeline(timeline);

    const ProfileInfo *info = profile_info(window);
    json_auto_t *step =
        json_pack("{sI sI so}", "start_ms", (json_int_t)(info->start_ns / NS_PER_MS), "duration_ms",
                  (json_int_t)(info->duration_ns / NS_PER_MS), "cores", cores_by_service(window));
    json_dumpf(step, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(4));
    return !ferror(timeline->out);
}

static bool answer_timeline(Request *request, void *backend, GError **error)
{
    Timeline timeline = {.out = request->out};
    g_autoptr(Turn) turn = take_turn(backend, error);
    if (!turn ||
        !visit_decoded(request, backend, READ_SUMMARIES, (Decoder){send_step, &timeline}, error))
        return false;
    fputs("]}\n", request->out);
    return true;
}

static bool answer_page(Request *request, G_GNUC_UNUSED void *backend, G_GNUC_UNUSED GError **error)
{
    answer_bytes(request, timeline_page());
    return true;
}

const Route PAGE_ROUTE = {"/", HTTP_HTML, "", answer_page};
const Route WINDOWS_ROUTE = {"/v1/windows", HTTP_BINARY, "since until full", answer_windows};
const Route PROFILE_ROUTE = {"/v1/profile", HTTP_BINARY, "since until full " VIEW_PARAMETERS,
                             answer_merged};
const Route TIMELINE_ROUTE = {"/v1/timeline", HTTP_JSON, "since until", answer_timeline};
