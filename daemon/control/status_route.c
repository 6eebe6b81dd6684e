/* The daemon's state as one JSON object, which `smolder status` and /metrics are both made from. */
#include <unistd.h>

#include "base/own_cost.h"
#include "control/routes.h"
#include "format/quantity.h"

static void put_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, text && *text ? json_text(text) : json_null());
}

/* In milliseconds, because many readers of JSON hold only 53 bits of a number. */
static void put_moment(json_t *object, const char *key, int64_t ns)
{
    json_object_set_new(object, key, ns ? json_integer(ns / NS_PER_MS) : json_null());
}

static json_t *add_section(json_t *object, const char *key)
{
    json_t *section = json_object();
    json_object_set_new(object, key, section);
    return section;
}

static void describe_samples(json_t *section, const CaptureStats *stats)
{
    put_count(section, "taken", stats->samples.taken);
    put_count(section, "complete", stats->samples.complete);
    put_count(section, "truncated", stats->samples.truncated);
    put_count(section, "incomplete", stats->samples.incomplete);
    put_count(section, "overflow", stats->samples.overflow);
}

static void describe_capture(json_t *section, const CaptureStats *stats)
{
    put_count(section, "frequency", stats->frequency);
    put_count(section, "cpus", stats->cpus);
    g_autofree char *left_out = cpu_set_list(&stats->left_out);
    put_text(section, "left_out_cpus", left_out);
    put_count(section, "drains", stats->drains);
    put_count(section, "spilled", stats->spilled);
    put_count(section, "symbolizer_restarts",
              stats->symbolizers[0].restarts + stats->symbolizers[1].restarts);
}

static void describe_push(json_t *section, PushStats stats)
{
    put_text(section, "url", stats.url);
    put_count(section, "sent", stats.sent);
    put_count(section, "pending", stats.pending);
    put_count(section, "rejected", stats.rejected);
    put_count(section, "expired", stats.expired);
    put_count(section, "failures", stats.failures);
    put_count(section, "bytes_sent", stats.bytes_sent);
    put_moment(section, "last_success_ms", stats.last_success_ns);
    put_text(section, "last_error", stats.last_error);
}

static void describe_kubernetes(json_t *section, PodWatchStats stats)
{
    put_text(section, "node", stats.node);
    put_text(section, "url", stats.url);
    json_object_set_new(section, "watching", json_boolean(stats.is_watching));
    put_count(section, "pods", stats.pods);
    put_count(section, "failures", stats.failures);
    put_count(section, "unread", stats.unread);
    put_text(section, "last_error", stats.last_error);
}

static void describe_history(json_t *section, HistoryStats stats)
{
    put_count(section, "windows", stats.windows);
    put_count(section, "bytes", stats.bytes);
    put_count(section, "max_bytes", stats.max_bytes);
    put_moment(section, "oldest_ms", stats.oldest_ns);
    put_moment(section, "newest_ms", stats.newest_ns);
    put_count(section, "in_memory", stats.in_memory);
    put_count(section, "dropped", stats.dropped);
    put_count(section, "damaged", stats.damaged);
}

static void describe_cost(json_t *section, const CaptureStats *stats)
{
    ProcessCost own = process_cost("self");
    double cpu_seconds = own.cpu_seconds;
    size_t symbolizer_bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(stats->symbolizers); i++) {
        g_autofree char *pid = g_strdup_printf("%d", stats->symbolizers[i].pid);
        ProcessCost child = process_cost(pid);
        cpu_seconds += child.cpu_seconds;
        symbolizer_bytes += child.anonymous_bytes;
    }
    json_object_set_new(section, "cpu_seconds", json_real(cpu_seconds));
    put_count(section, "resident_bytes", own.resident_bytes);
    put_count(section, "anonymous_bytes", own.anonymous_bytes);
    put_count(section, "bpf_map_bytes", stats->bpf_map_bytes);
    put_count(section, "symbolizer_bytes", symbolizer_bytes);
    put_count(section, "memory_limit_bytes", stats->memory_limit);
    put_count(section, "descriptors", own.descriptors);
}

static void describe_tables(json_t *section, const GArray *tables)
{
    for (unsigned i = 0; i < tables->len; i++) {
        const TableUse *use = &g_array_index(tables, TableUse, i);
        json_t *table = add_section(section, use->name);
        put_text(table, "unit", use->unit);
        put_count(table, "used", use->used);
        put_count(table, "limit", use->limit);
    }
}

static void add_count(json_t *object, const char *key, uint64_t more)
{
    put_count(object, key, json_integer_value(json_object_get(object, key)) + more);
}

/* A file comes where its costliest reason does. */
static json_t *list_troubles(const GArray *troubles)
{
    json_t *list = json_array();
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < troubles->len; i++) {
        const Trouble *trouble = &g_array_index(troubles, Trouble, i);
        json_t *file = g_hash_table_lookup(files, trouble->path), *cause = json_object();
        if (!file) {
            g_hash_table_insert(files, trouble->path, file = json_pack("{s[]}", "causes"));
            json_array_append_new(list, file);
            put_text(file, "path", trouble->path);
            put_text(file, "reason", trouble->reason);
        }
        add_count(file, "unnamed", trouble->unnamed);
        add_count(file, "incomplete", trouble->incomplete);
        put_text(cause, "reason", trouble->reason);
        put_count(cause, "unnamed", trouble->unnamed);
        put_count(cause, "incomplete", trouble->incomplete);
        json_array_append_new(json_object_get(file, "causes"), cause);
    }
    return list;
}

static json_t *list_notes(const GPtrArray *notes)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < notes->len; i++)
        json_array_append_new(list, json_text(notes->pdata[i]));
    return list;
}

static void add_push_notes(GPtrArray *notes, const PushStats *push)
{
    if (push->other_services)
        g_ptr_array_add(
            notes, g_strdup_printf("there are more series than max-series allows, so %u are pushed "
                                   "as the service \"other\". The history has their names.",
                                   push->other_services));
    if (push->clock_lead_ns)
        g_ptr_array_add(
            notes, g_strdup_printf(
                       "profiles wait that the server refused as too new: this host's clock is or "
                       "was ahead of the server's by %s or more. Set the clock that is wrong.",
                       quantity_of_ns(push->clock_lead_ns).text));
}

json_t *status_collect(Backend *backend)
{
    const ControlSources *sources = &backend->sources;
    g_autoptr(CaptureStats) stats = capture_stats(sources->capture);
    PushStats push = pusher_stats(sources->pusher);
    add_push_notes(stats->notes, &push);
    json_t *status = json_object();
    put_text(status, "version", SMOLDER_VERSION);
    put_text(status, "host", g_get_host_name());
    put_count(status, "pid", getpid());
    put_count(status, "uptime_seconds", (monotonic_ns() - backend->started_ns) / NS_PER_S);
    describe_samples(add_section(status, "samples"), stats);
    describe_capture(add_section(status, "capture"), stats);
    describe_push(add_section(status, "push"), push);
    describe_kubernetes(add_section(status, "kubernetes"), pod_watch_stats(sources->pods));
    describe_history(add_section(status, "history"), history_stats(sources->history));
    describe_cost(add_section(status, "cost"), stats);
    describe_tables(add_section(status, "tables"), stats->tables);
    json_object_set_new(status, "files", list_troubles(stats->troubles));
    json_object_set_new(status, "notes", list_notes(stats->notes));
    return status;
}

static bool answer_status(Request *request, void *backend, G_GNUC_UNUSED GError **error)
{
    json_auto_t *status = status_collect(backend);
    json_dumpf(status, request->out, JSON_COMPACT | JSON_REAL_PRECISION(10));
    fputc('\n', request->out);
    return true;
}

const Route STATUS_ROUTE = {"/v1/status", HTTP_JSON, "", answer_status};
