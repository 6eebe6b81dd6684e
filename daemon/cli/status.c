/* smolder status: the ledger, the pushes, the daemon's cost, and what needs attention. */
#include "base/text.h"
#include "base/when.h"
#include "cli/command.h"
#include "cli/query.h"
#include "format/quantity.h"

#define FILES_SHOWN 10
#define CAUSES_SHOWN 3

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static Quantity size(const json_t *object, const char *key)
{
    return quantity_rounded(number(object, key), "bytes");
}

static char *moment(const json_t *object, const char *key)
{
    return format_moment(json_integer_value(json_object_get(object, key)) * NS_PER_MS);
}

G_GNUC_PRINTF(2, 3) static void print_line(const char *title, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%-10s%s\n", title, text);
}

static void print_daemon(const json_t *status)
{
    g_autofree char *version = query_text(status, "version");
    g_autofree char *host = query_text(status, "host");
    g_autofree char *since =
        format_moment(realtime_ns() - (int64_t)number(status, "uptime_seconds") * NS_PER_S);
    const json_t *capture = json_object_get(status, "capture");
    print_line("Daemon", "smolder %s on %s, PID %.0f, since %s", version, host,
               number(status, "pid"), since);
    print_line("Sampling", "%.0f Hz on %.0f CPUs", number(capture, "frequency"),
               number(capture, "cpus"));
    g_autofree char *left_out = query_text(capture, "left_out_cpus");
    if (*left_out)
        print_line("", "isolated CPUs left out: %s. The setting isolated-cpus samples them.",
                   left_out);
    if (number(capture, "symbolizer_restarts") > 0)
        print_line("", "symbolizer restarts: %.0f", number(capture, "symbolizer_restarts"));
}

static void print_samples(const json_t *samples)
{
    double taken = number(samples, "taken"), complete = number(samples, "complete");
    print_line("Samples",
               "%.0f taken: %.0f complete (%.1f%%), %.0f truncated, %.0f incomplete, %.0f overflow",
               taken, complete, percent(complete, taken), number(samples, "truncated"),
               number(samples, "incomplete"), number(samples, "overflow"));
}

static void print_history(const json_t *history)
{
    print_line("History", "%.0f windows, %s of %s", number(history, "windows"),
               size(history, "bytes").text, size(history, "max_bytes").text);
    if (number(history, "windows") > 0) {
        g_autofree char *oldest = moment(history, "oldest_ms");
        g_autofree char *newest = moment(history, "newest_ms");
        print_line("", "from %s to %s", oldest, newest);
    }
    if (number(history, "in_memory") + number(history, "dropped") > 0)
        print_line("",
                   "the state folder could not be written: %.0f windows wait, %.0f were dropped",
                   number(history, "in_memory"), number(history, "dropped"));
    if (number(history, "damaged") > 0)
        print_line("", "damaged files set aside: %.0f", number(history, "damaged"));
}

static void print_push(const json_t *push)
{
    g_autofree char *url = query_text(push, "url");
    if (!*url) {
        print_line("Push", "off: no URL is set");
        if (number(push, "pending") + number(push, "expired") > 0)
            print_line("", "%.0f pending until one is, %.0f expired", number(push, "pending"),
                       number(push, "expired"));
        return;
    }
    g_autofree char *success = moment(push, "last_success_ms");
    g_autofree char *last_error = query_text(push, "last_error");
    print_line("Push", "%s", url);
    print_line("", "%.0f sent, %.0f pending, %.0f rejected, %.0f expired", number(push, "sent"),
               number(push, "pending"), number(push, "rejected"), number(push, "expired"));
    print_line("", "last success: %s", number(push, "last_success_ms") > 0 ? success : "none yet");
    if (*last_error)
        print_line("", "last error: %s", last_error);
}

static void print_kubernetes(const json_t *watch)
{
    g_autofree char *node = query_text(watch, "node");
    g_autofree char *url = query_text(watch, "url");
    g_autofree char *last_error = query_text(watch, "last_error");
    if (!*node)
        return;
    if (json_is_true(json_object_get(watch, "watching")))
        print_line("Pods", "%.0f on the node %s, by %s", number(watch, "pods"), node, url);
    else
        print_line("Pods", "new ones have no labels, and cannot opt out: %s",
                   *last_error ? last_error : "the API server has not answered yet");
    if (number(watch, "unread") > 0)
        print_line(
            "", "%.0f updates did not fit in memory, so labels may be missing. Raise \"memory\".",
            number(watch, "unread"));
}

static void print_cost(const json_t *cost, double uptime_seconds)
{
    double cpu_seconds = number(cost, "cpu_seconds");
    print_line("CPU", "%.2f s, %.2f%% of a core", cpu_seconds,
               percent(cpu_seconds, uptime_seconds));
    print_line("Memory", "%s daemon, %s BPF maps, %s symbolizers; the limit is %s",
               size(cost, "anonymous_bytes").text, size(cost, "bpf_map_bytes").text,
               size(cost, "symbolizer_bytes").text, size(cost, "memory_limit_bytes").text);
}

static void print_tables(json_t *tables)
{
    const char *title = "Tables", *name;
    json_t *table;
    json_object_foreach (tables, name, table) {
        g_autofree char *unit = query_text(table, "unit");
        double used = number(table, "used"), limit = number(table, "limit");
        print_line(title, "%-18s%3.0f%%  %s of %s", name, percent(used, limit),
                   quantity_rounded(used, unit).text, quantity_rounded(limit, unit).text);
        title = "";
    }
}

static void print_files(const json_t *files)
{
    size_t count = json_array_size(files);
    if (count)
        puts("\nFiles that cost names or whole stacks:");
    for (size_t i = 0; i < MIN(count, FILES_SHOWN); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *path = query_text(file, "path");
        printf("  %s (samples: %.0f unnamed, %.0f incomplete)\n", path, number(file, "unnamed"),
               number(file, "incomplete"));
        const json_t *causes = json_object_get(file, "causes");
        for (size_t j = 0; j < MIN(json_array_size(causes), CAUSES_SHOWN); j++) {
            const json_t *cause = json_array_get(causes, j);
            g_autofree char *reason = query_text(cause, "reason");
            printf("    %.0f: %s\n", MAX(number(cause, "unnamed"), number(cause, "incomplete")),
                   reason);
        }
    }
    if (count > FILES_SHOWN)
        printf("  and %zu more, which --json lists\n", count - FILES_SHOWN);
}

static void print_notes(const json_t *notes)
{
    if (json_array_size(notes))
        puts("\nNotes:");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        g_autofree char *note = text_printable(json_string_value(json_array_get(notes, i)) ?: "");
        printf("  %s\n", note);
    }
}

static void print_status(json_t *status)
{
    print_daemon(status);
    print_samples(json_object_get(status, "samples"));
    print_history(json_object_get(status, "history"));
    print_push(json_object_get(status, "push"));
    print_kubernetes(json_object_get(status, "kubernetes"));
    print_cost(json_object_get(status, "cost"), number(status, "uptime_seconds"));
    print_tables(json_object_get(status, "tables"));
    print_files(json_object_get(status, "files"));
    print_notes(json_object_get(status, "notes"));
}

int command_status(int argc, char **argv)
{
    static const Query STATUS = {"Show the daemon's samples, pushes and troubles.", "/v1/status",
                                 print_status};
    return query_run(&STATUS, argc, argv);
}
