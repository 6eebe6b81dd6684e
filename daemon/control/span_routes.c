/* The routes that read a span of the history: as windows, as one profile, and as a timeline. */
#include "base/error.h"
#include "base/when.h"
#include "control/routes.h"
#include "control/span.h"
#include "control/window_stream.h"
#include "history/stored.h"
#include "history/window_file.h"
#include "report/timeline_page.h"

#define PATIENCE_NS (20 * NS_PER_S)

/* Naming the open window is costly, so a span that lies within the history goes without it. */
static bool needs_open_window(const ControlSources *sources, int64_t until_ns)
{
    HistoryStats held = history_stats(sources->history);
    bool clock_went_back = held.newest_ns > realtime_ns();
    return until_ns > held.newest_ns || clock_went_back;
}

static OpenWindow peek(const ControlSources *sources)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(sources->window_lock);
    uint64_t newest = history_stats(sources->history).newest_number;
    return (OpenWindow){capture_peek_window(sources->capture), newest};
}

/* One request's way through the windows. */
typedef struct Walk Walk;
struct Walk {
    Request *request;
    Backend *backend;
    Span span;
    bool (*take)(Walk *walk, StoredWindow *window, size_t index, size_t count);
    void *context;

    Work work;
    size_t open_bytes; /* at least what the open window takes to read */
    GMutexLocker *peeking;
    GError *error;
};

/* By the first window, the copy of the open one has been encoded and freed. */
static bool step(StoredWindow *window, size_t index, size_t count, void *context)
{
    Walk *walk = context;
    g_clear_pointer(&walk->peeking, g_mutex_locker_free);
    return walk->take(walk, window, index, count);
}

static bool walk_span(Walk *walk, ReadDepth depth, GError **error)
{
    const Request *request = walk->request;
    Span *span = &walk->span;
    bool is_full;
    if (!request_get_switch(request, "full", &is_full, error) ||
        !parse_span(request_get(request, "since"), request_get(request, "until"), realtime_ns(),
                    &span->since_ns, &span->until_ns, error))
        return false;
    span->history = walk->backend->sources.history;
    span->depth = is_full ? READ_FULLY : depth;

    OpenWindow open = {0};
    if (needs_open_window(&walk->backend->sources, span->until_ns)) {
        walk->peeking = g_mutex_locker_new(&walk->backend->peek_lock);
        open = peek(&walk->backend->sources);
    }
    walk->open_bytes = open.copy ? MIN(profile_work_bytes(open.copy), window_max_read_bytes()) : 0;
    bool visited = span_visit_live(span, open, &walk->work.lease, step, walk, error);
    g_clear_pointer(&walk->peeking, g_mutex_locker_free);
    if (!walk->error)
        return visited;
    g_propagate_error(error, walk->error);
    return false;
}

static bool send_window(Walk *walk, StoredWindow *window, size_t index, size_t count)
{
    return window_stream_write(walk->request->out, window, index, count);
}

static bool answer_windows(Request *request, void *backend, GError **error)
{
    Walk walk = {request, backend, .take = send_window, .work = WORK_INIT};
    return walk_span(&walk, READ_QUICKLY, error);
}

typedef struct {
    size_t largest, sum;
} Cost;

static bool add_cost(StoredWindow *window, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                     void *context)
{
    Cost *cost = context;
    size_t bytes = stored_read_bytes(window);
    cost->largest = MAX(cost->largest, bytes);
    cost->sum += bytes - MIN(bytes, PROFILE_LEAST_WORK_BYTES);
    return true;
}

/* Asks once for the largest window, since two views that each waited for more would wait forever.
 */
static bool begin_merging(Walk *walk)
{
    Cost cost = {walk->open_bytes, walk->open_bytes};
    history_visit_stored(&walk->span, add_cost, &cost);
    return work_begin(&walk->work, walk->request, cost.largest, LEAST_VIEW_BYTES + cost.sum,
                      PATIENCE_NS, &walk->error);
}

/* One window at a time. Reading ahead, as history_visit does, would take four times the memory. */
static bool merge_window(Walk *walk, StoredWindow *stored, G_GNUC_UNUSED size_t index,
                         G_GNUC_UNUSED size_t count)
{
    if ((!walk->work.lease.bytes && !begin_merging(walk)) ||
        !work_reserve(&walk->work, stored_read_bytes(stored), &walk->error))
        return false;
    g_autoptr(Profile) window = stored_load(stored);
    if (window)
        view_add(walk->context, window);
    return request_sleep(walk->request, 0) || fail(&walk->error, "the client is gone.");
}

static bool answer_merged(Request *request, void *backend, GError **error)
{
    Walk walk = {request, backend, .take = merge_window, .work = WORK_INIT};
    View *view = walk.context = answer_open_view(request, NULL, &walk.work, error);
    bool answered = view && walk_span(&walk, READ_QUICKLY, error) &&
                    answer_view(request, backend, &view, &walk.work, error);
    view_free(view);
    work_end(&walk.work);
    return answered;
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

static void begin_timeline(FILE *out)
{
    json_auto_t *host = json_text(g_get_host_name());
    fputs("{\"host\":", out);
    json_dumpf(host, out, JSON_ENCODE_ANY);
    fputs(",\"windows\":[", out);
}

typedef struct {
    bool has_begun;
    CpuSet left_out;
} Steps;

/* NULL for a window that cannot be read. */
static char *describe_step(StoredWindow *stored, Steps *steps)
{
    g_autoptr(Profile) window = stored_load(stored);
    if (!window)
        return NULL;
    const ProfileInfo *info = profile_info(window);
    cpu_set_merge(&steps->left_out, &info->left_out);
    json_auto_t *values =
        json_pack("{sI sI so}", "start_ms", (json_int_t)(info->start_ns / NS_PER_MS), "duration_ms",
                  (json_int_t)(info->duration_ns / NS_PER_MS), "cores", cores_by_service(window));
    return json_dumps(values, JSON_COMPACT | JSON_REAL_PRECISION(4));
}

/* Written a window at a time, because a week of them as one JSON value would take megabytes. */
static bool send_step(Walk *walk, StoredWindow *stored, G_GNUC_UNUSED size_t index,
                      G_GNUC_UNUSED size_t count)
{
    if (!work_begin(&walk->work, walk->request, stored_read_bytes(stored), 0, PATIENCE_NS,
                    &walk->error))
        return false;
    Steps *steps = walk->context;
    g_autofree char *text = describe_step(stored, steps);
    work_end(&walk->work);
    if (!text)
        return true;

    FILE *out = walk->request->out;
    if (steps->has_begun)
        fputc(',', out);
    else
        begin_timeline(out);
    steps->has_begun = true;
    return fputs(text, out) >= 0;
}

static bool answer_timeline(Request *request, void *backend, GError **error)
{
    Steps steps = {0};
    Walk walk = {request, backend, .take = send_step, .context = &steps, .work = WORK_INIT};
    if (!walk_span(&walk, READ_SUMMARIES, error))
        return false;
    if (!steps.has_begun)
        begin_timeline(request->out);
    g_autofree char *left_out = cpu_set_list(&steps.left_out);
    if (left_out)
        fprintf(request->out, "],\"left_out_cpus\":\"%s\"}\n", left_out);
    else
        fputs("]}\n", request->out);
    return true;
}

static bool answer_page(Request *request, G_GNUC_UNUSED void *backend, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GBytes) page = timeline_page();
    fwrite(g_bytes_get_data(page, NULL), 1, g_bytes_get_size(page), request->out);
    return true;
}

const Route PAGE_ROUTE = {"/", HTTP_HTML, "", answer_page};
const Route WINDOWS_ROUTE = {"/v1/windows", HTTP_BINARY, "since until full", answer_windows};
const Route PROFILE_ROUTE = {"/v1/profile", HTTP_BINARY, "since until full " VIEW_PARAMETERS,
                             answer_merged};
const Route TIMELINE_ROUTE = {"/v1/timeline", HTTP_JSON, "since until", answer_timeline};
