/* The timeline page, and the two routes that its chart is drawn from. */
#include "base/error.h"
#include "base/when.h"
#include "control/span_walk.h"
#include "format/quantity.h"
#include "report/timeline_page.h"

static bool answer_page(Request *request, G_GNUC_UNUSED void *backend, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GBytes) page = timeline_page();
    fwrite(g_bytes_get_data(page, NULL), 1, g_bytes_get_size(page), request->out);
    return true;
}

static json_t *describe_zone(int64_t ns)
{
    Zone zone = zone_at(ns);
    return json_pack("{sI si so}", "since_ms", (json_int_t)(ns / NS_PER_MS), "offset_seconds",
                     zone.offset_seconds, "name", json_text(zone.name));
}

static json_t *describe_moment(int64_t ns)
{
    return ns ? json_integer(ns / NS_PER_MS) : json_null();
}

/* An open page asks every few seconds, so this reads no window. */
static bool answer_history(Request *request, void *context, G_GNUC_UNUSED GError **error)
{
    const Backend *backend = context;
    HistoryStats held = history_stats(backend->sources.history);
    int64_t now_ns = realtime_ns();
    json_auto_t *answer =
        json_pack("{so so so so so}", "host", json_text(g_get_host_name()), "now_ms",
                  describe_moment(now_ns), "oldest_ms", describe_moment(held.oldest_ns),
                  "newest_ms", describe_moment(held.newest_ns), "zone", describe_zone(now_ns));
    json_dumpf(answer, request->out, JSON_COMPACT);
    fputc('\n', request->out);
    return true;
}

typedef struct {
    ViewOptions view;
    const Column *column;
    bool has_begun;
    CpuSet left_out;
    json_t *zones;
    Zone zone; /* the last of them */
} Steps;

static bool is_cpu_time(const Steps *steps)
{
    return steps->column == &CAPTURE_COLUMNS[COLUMN_CPU];
}

static bool read_type(const Request *request, Steps *steps, GError **error)
{
    const char *type = request_get(request, "type") ?: CAPTURE_COLUMNS[COLUMN_CPU].type;
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Column *each = CAPTURE_COLUMNS; each < CAPTURE_COLUMNS + CAPTURE_COLUMN_COUNT;
         each++) {
        if (each->is_max)
            continue;
        if (g_str_equal(each->type, type)) {
            steps->column = each;
            steps->view.type = (char *)each->type;
            return true;
        }
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", each->type);
    }
    return fail_as(error, ERROR_NOT_FOUND, "there is no sample type \"%s\". Types: %s.", type,
                   known->str);
}

static void note_zone(Steps *steps, int64_t ns)
{
    Zone zone = zone_at(ns);
    if (zone.offset_seconds != steps->zone.offset_seconds ||
        !g_str_equal(zone.name, steps->zone.name))
        json_array_append_new(steps->zones, describe_zone(ns));
    steps->zone = zone;
}

typedef struct {
    json_t *by_service;
    double divisor;
} Rates;

/* Series that share a name, such as a service's replicas, add up. */
static void add_rate(const char *service, double value, void *context)
{
    Rates *rates = context;
    double others = json_real_value(json_object_get(rates->by_service, service));
    if (value != 0)
        json_object_set_new(rates->by_service, service, json_real(others + value / rates->divisor));
}

/* Time is divided by time, and MiB or a count by seconds. Null for a window that lacks the type. */
static json_t *measure(Profile *window, const Steps *steps, GError **error)
{
    if (!is_cpu_time(steps) && profile_find_column(window, steps->view.type) < 0)
        return json_null();
    json_auto_t *by_service = json_object();
    Rates rates = {by_service, (double)MAX(profile_info(window)->duration_ns, 1)};
    rates.divisor /= rate_nanoseconds(steps->column->unit) ?: NS_PER_S;
    return timeline_page_measure(window, steps->view, add_rate, &rates, error)
               ? json_incref(by_service)
               : NULL;
}

/* NULL for a window that cannot be read, and with `error` for one that cannot be measured. */
static char *describe_step(StoredWindow *stored, Steps *steps, GError **error)
{
    g_autoptr(Profile) window = stored_load(stored);
    json_t *rates = window ? measure(window, steps, error) : NULL;
    if (!rates)
        return NULL;
    const ProfileInfo *info = profile_info(window);
    int64_t end_ns = value_sum(info->start_ns, info->duration_ns);
    cpu_set_merge(&steps->left_out, &info->left_out);
    note_zone(steps, info->start_ns);
    note_zone(steps, end_ns);

    json_int_t start_ms = info->start_ns / NS_PER_MS, end_ms = end_ns / NS_PER_MS;
    json_auto_t *values =
        json_pack("{sI sI so}", "start_ms", start_ms, "duration_ms", end_ms - start_ms,
                  is_cpu_time(steps) ? "cores" : "rates", rates);
    if (stored_is_open(stored))
        json_object_set_new(values, "open", json_true());
    return json_dumps(values, JSON_COMPACT | JSON_REAL_PRECISION(4));
}

static void begin_timeline(FILE *out)
{
    json_auto_t *host = json_text(g_get_host_name());
    fputs("{\"host\":", out);
    json_dumpf(host, out, JSON_ENCODE_ANY);
    fputs(",\"windows\":[", out);
}

static void end_timeline(const Steps *steps, FILE *out)
{
    if (!steps->has_begun)
        begin_timeline(out);
    fputs("],\"zones\":", out);
    json_dumpf(steps->zones, out, JSON_COMPACT);
    g_autofree char *left_out = cpu_set_list(&steps->left_out);
    if (left_out)
        fprintf(out, ",\"left_out_cpus\":\"%s\"", left_out);
    fputs("}\n", out);
}

static bool needs_stacks(const Steps *steps)
{
    return KINDS[kind_with_type(steps->view.type)].table == TABLE_OF_WAITS &&
           !steps->view.show_idle;
}

/* Written a window at a time, because a week of them as one JSON value would take megabytes. */
static bool send_step(Walk *walk, StoredWindow *stored, G_GNUC_UNUSED size_t index,
                      G_GNUC_UNUSED size_t count)
{
    Steps *steps = walk->context;
    size_t bytes = stored_read_bytes(stored);
    if (!work_begin(&walk->work, walk->request, bytes, needs_stacks(steps) ? bytes : 0,
                    WALK_PATIENCE_NS, &walk->error))
        return false;
    g_autofree char *text = describe_step(stored, steps, &walk->error);
    work_end(&walk->work);
    if (!text)
        return !walk->error;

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
    json_auto_t *zones = json_array();
    Walk walk = {request, backend, .take = send_step, .work = WORK_INIT};
    Steps steps = {.view = {.room = work_room, .room_context = &walk.work}, .zones = zones};
    walk.context = &steps;
    Span span;
    if (!read_type(request, &steps, error) ||
        !request_get_switch(request, "show-idle", &steps.view.show_idle, error) ||
        !walk_read_span(&walk, "", needs_stacks(&steps) ? READ_QUICKLY : READ_SUMMARIES, &span,
                        error) ||
        !walk_span(&walk, &span, error))
        return false;
    end_timeline(&steps, request->out);
    return true;
}

const Route PAGE_ROUTE = {"/", HTTP_HTML, "", answer_page};
const Route HISTORY_ROUTE = {"/v1/history", HTTP_JSON, "", answer_history};
const Route TIMELINE_ROUTE = {"/v1/timeline", HTTP_JSON, "since until type show-idle",
                              answer_timeline};
