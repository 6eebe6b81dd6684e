/* The status in Prometheus's text format. Every label's value is a constant of ours, so nothing
 * that a profiled program chose is shown, and nothing needs escaping. */
#include "control/routes.h"

#define MAX_SERIES 4
#define MS_PER_S 1000.0

/* With a label, each key of the section makes a series, and is the label's value. */
typedef struct {
    const char *name;
    const char *section;
    const char *label;
    const char *keys[MAX_SERIES];
    const char *help;
} Metric;

/* clang-format off */
static const Metric METRICS[] = {
    {"samples_taken_total", "samples", NULL, {"taken"},
     "Samples taken at the continuous rate."},
    {"samples_total", "samples", "stack", {"complete", "truncated", "incomplete", "overflow"},
     "Samples by what became of their stack. They add up to those taken."},
    {"sampling_frequency_hertz", "capture", NULL, {"frequency"},
     "Samples a second on each CPU."},
    {"drains_total", "capture", NULL, {"drains"},
     "Times that the kernel's count maps were read."},
    {"spilled_entries_total", "capture", NULL, {"spilled"},
     "Counter entries that went to the spill file."},
    {"symbolizer_restarts_total", "capture", NULL, {"symbolizer_restarts"},
     "Times that a symbolizer process crashed or hung."},
    {"push_profiles_total", "push", "result", {"sent", "rejected", "expired"},
     "Profiles whose delivery is settled."},
    {"push_pending_profiles", "push", NULL, {"pending"},
     "Profiles that wait for delivery."},
    {"push_failures_total", "push", NULL, {"failures"},
     "Requests to the server that failed."},
    {"push_sent_bytes_total", "push", NULL, {"bytes_sent"},
     "Bytes delivered to the server."},
    {"push_last_success_timestamp_seconds", "push", NULL, {"last_success_ms"},
     "When the server last accepted a profile, or 0."},
    {"kubernetes_pods", "kubernetes", NULL, {"pods"},
     "Pods of this node that the API server has told of."},
    {"kubernetes_failures_total", "kubernetes", NULL, {"failures"},
     "Watches of the API server that failed."},
    {"history_windows", "history", NULL, {"windows"},
     "Windows in the history."},
    {"history_size_bytes", "history", NULL, {"bytes"},
     "Size of the history on disk."},
    {"history_limit_bytes", "history", NULL, {"max_bytes"},
     "Limit of the history on disk."},
    {"history_oldest_timestamp_seconds", "history", NULL, {"oldest_ms"},
     "Start of the oldest window, or 0."},
    {"history_newest_timestamp_seconds", "history", NULL, {"newest_ms"},
     "End of the newest window, or 0."},
    {"history_unwritten_windows", "history", NULL, {"in_memory"},
     "Windows held in memory because the state folder cannot be written."},
    {"history_lost_windows_total", "history", "cause", {"dropped", "damaged"},
     "Windows dropped unwritten, and files set aside as damaged."},
    {"cpu_seconds_total", "cost", NULL, {"cpu_seconds"},
     "CPU time of the daemon and its symbolizer processes."},
    {"memory_resident_bytes", "cost", NULL, {"resident_bytes"},
     "Resident memory of the daemon, shared libraries included."},
    {"memory_anonymous_bytes", "cost", NULL, {"anonymous_bytes"},
     "Resident memory of the daemon that no file backs."},
    {"memory_bpf_map_bytes", "cost", NULL, {"bpf_map_bytes"},
     "Kernel memory in the BPF maps."},
    {"memory_symbolizer_bytes", "cost", NULL, {"symbolizer_bytes"},
     "Anonymous memory of the symbolizer processes."},
    {"memory_limit_bytes", "cost", NULL, {"memory_limit_bytes"},
     "The limit on anonymous, BPF map and symbolizer memory together."},
    {"open_descriptors", "cost", NULL, {"descriptors"},
     "Open file descriptors of the daemon."},
};
/* clang-format on */

static void write_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP smolder_%s %s\n# TYPE smolder_%s %s\n", name, help, name,
            g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void write_metric(FILE *out, const Metric *metric, const json_t *status)
{
    write_heading(out, metric->name, metric->help);
    const json_t *section = json_object_get(status, metric->section);
    for (size_t i = 0; i < MAX_SERIES && metric->keys[i]; i++) {
        const char *key = metric->keys[i];
        double value = json_number_value(json_object_get(section, key));
        fprintf(out, "smolder_%s", metric->name);
        if (metric->label)
            fprintf(out, "{%s=\"%s\"}", metric->label, key);
        fprintf(out, " %.15g\n", g_str_has_suffix(key, "_ms") ? value / MS_PER_S : value);
    }
}

static void write_tables(FILE *out, json_t *tables, const char *key, const char *help)
{
    g_autofree char *metric = g_strconcat("table_", key, NULL);
    write_heading(out, metric, help);
    const char *name;
    json_t *table;
    json_object_foreach (tables, name, table)
        fprintf(out, "smolder_%s{table=\"%s\",unit=\"%s\"} %" JSON_INTEGER_FORMAT "\n", metric,
                name, json_string_value(json_object_get(table, "unit")),
                json_integer_value(json_object_get(table, key)));
}

static bool answer_metrics(Request *request, void *backend, G_GNUC_UNUSED GError **error)
{
    json_auto_t *status = status_collect(backend);
    write_heading(request->out, "build_info", "Always 1.");
    fputs("smolder_build_info{version=\"" SMOLDER_VERSION "\"} 1\n", request->out);
    for (size_t i = 0; i < G_N_ELEMENTS(METRICS); i++)
        write_metric(request->out, &METRICS[i], status);

    json_t *tables = json_object_get(status, "tables");
    write_tables(request->out, tables, "used", "How much of a table is in use.");
    write_tables(request->out, tables, "limit", "How much a table can hold.");
    return true;
}

const Route METRICS_ROUTE = {"/metrics", "text/plain; version=0.0.4; charset=utf-8", "",
                             answer_metrics};
