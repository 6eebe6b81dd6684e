#include "report/spans/span_table.h"

#include <inttypes.h>
#include <string.h>

#include "report/function_index.h"
#include "report/spans/spans.h"

#define DETAILED_FUNCTIONS 3
#define SLOW_ROWS 3
#define BAR_WIDTH 40
#define MAX_BARS 64

static const int PERCENTILES[] = {50, 90, 99};

typedef struct {
    const Profile *profile;
    Spans spans;
    Output *output;
    int64_t no_return, no_entry;
    GPtrArray *functions;
    GPtrArray *paths; /* those that are shown, each before its children */
    size_t paths_left;
} SpanTable;

static int compare_spans(const void *a, const void *b, void *by_self)
{
    const Span *left = *(Span *const *)a, *right = *(Span *const *)b;
    return (by_self ? larger_first((double)left->self, (double)right->self) : 0)
               ?: larger_first((double)left->total, (double)right->total)
               ?: strcmp(left->name, right->name);
}

static GPtrArray *sorted_children(const Span *span, bool by_self)
{
    GPtrArray *children = g_ptr_array_new();
    g_autoptr(GList) all = span->children ? g_hash_table_get_values(span->children) : NULL;
    for (GList *each = all; each; each = each->next)
        g_ptr_array_add(children, each->data);
    g_ptr_array_sort_with_data(children, compare_spans, GINT_TO_POINTER(by_self));
    return children;
}

static GPtrArray *list_paths(Span *root)
{
    GPtrArray *list = g_ptr_array_new();
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (g_ptr_array_add(pending, root); pending->len;) {
        Span *span = g_ptr_array_steal_index(pending, pending->len - 1);
        if (span != root)
            g_ptr_array_add(list, span);
        g_autoptr(GPtrArray) children = sorted_children(span, false);
        for (guint i = children->len; i-- > 0;)
            g_ptr_array_add(pending, children->pdata[i]);
    }
    return list;
}

/* No span comes before its parent. */
static int heaviest_first(const void *a, const void *b)
{
    const Span *left = *(Span *const *)a, *right = *(Span *const *)b;
    return larger_first((double)left->weight, (double)right->weight)
               ?: (int)left->depth - (int)right->depth;
}

static void choose_paths(SpanTable *table)
{
    g_autoptr(GPtrArray) all = list_paths(table->spans.tree);
    g_autoptr(GPtrArray) ranked = g_ptr_array_copy(all, NULL, NULL);
    g_ptr_array_sort(ranked, heaviest_first);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < MIN(ranked->len, table->output->max_rows); i++)
        g_hash_table_add(chosen, ranked->pdata[i]);
    table->paths = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (g_hash_table_contains(chosen, all->pdata[i]))
            g_ptr_array_add(table->paths, all->pdata[i]);
    table->paths_left = all->len - table->paths->len;
}

/* The bars start at 0, 1, 2, 5, 10, 20, ... nanoseconds. */
typedef struct {
    int64_t starts[MAX_BARS], calls[MAX_BARS];
    size_t first, end;
    int64_t tallest;
} Histogram;

static Histogram histogram_of(const Span *span)
{
    Histogram bars = {.starts = {0, 1, 2, 5}};
    for (size_t i = 4; i < MAX_BARS; i++)
        bars.starts[i] = bars.starts[i - 3] > INT64_MAX / 10 ? INT64_MAX : 10 * bars.starts[i - 3];
    size_t at = 0;
    for (guint i = 0; span->lengths && i < span->lengths->len; i++) {
        const Lengths *lengths = &g_array_index(span->lengths, Lengths, i);
        while (at + 2 < MAX_BARS && lengths->mean >= bars.starts[at + 1])
            at++;
        bars.first = i ? bars.first : at;
        bars.end = at + 1;
        bars.calls[at] = value_sum(bars.calls[at], lengths->calls);
        bars.tallest = MAX(bars.tallest, bars.calls[at]);
    }
    return bars;
}

static json_t *known_json(int64_t ns)
{
    return ns ? json_integer(ns) : json_null();
}

static json_t *figures_json(const Span *span)
{
    json_t *figures = json_pack(
        "{sI sI sI so so sI sI}", "calls", (json_int_t)span->calls, "total_ns",
        (json_int_t)span->total, "self_ns", (json_int_t)span->self, "mean_ns",
        known_json(span->calls ? span->sum / span->calls : 0), "max_ns", known_json(span->longest),
        "no_return", (json_int_t)span->no_return, "no_entry", (json_int_t)span->no_entry);
    for (size_t i = 0; i < G_N_ELEMENTS(PERCENTILES); i++) {
        g_autofree char *key = g_strdup_printf("p%d_ns", PERCENTILES[i]);
        json_object_set_new(figures, key, known_json(span_percentile(span, PERCENTILES[i])));
    }
    json_t *list = json_array();
    Histogram bars = histogram_of(span);
    for (size_t i = bars.first; i < bars.end; i++)
        json_array_append_new(list, json_pack("{sI sI sI}", "from_ns", (json_int_t)bars.starts[i],
                                              "to_ns", (json_int_t)bars.starts[i + 1], "calls",
                                              (json_int_t)bars.calls[i]));
    json_object_set_new(figures, "histogram", list);
    return figures;
}

static void write_function_json(const SpanTable *table, const Span *span)
{
    json_t *figures = figures_json(span), *slowest = json_array();
    for (guint i = 0; span->slowest && i < MIN(span->slowest->len, SLOW_ROWS); i++) {
        const SlowCalls *slow = &g_array_index(span->slowest, SlowCalls, i);
        json_array_append_new(
            slowest,
            json_pack("{so sI sI}", "callers",
                      names_json(table->profile, slow->callers, slow->caller_count), "calls",
                      (json_int_t)slow->calls, "max_ns", (json_int_t)slow->longest));
    }
    json_object_set_new(figures, "slowest", slowest);
    output_json_row(table->output, json_pack("{ss}", "function", span->name), "", figures);
}

static void write_path_json(const SpanTable *table, const Span *span)
{
    json_t *path = json_array();
    g_autoptr(GString) scope = g_string_new(NULL);
    for (const Span *each = span; each->parent; each = each->parent)
        if (!each->is_scope)
            json_array_insert_new(path, 0, json_string(each->name));
        else
            g_string_prepend(g_string_prepend(scope, scope->len ? SCOPE_SEPARATOR : ""),
                             each->name);
    output_json_row(table->output, json_pack("{ss so}", "function", span->name, "path", path),
                    scope->str, figures_json(span));
}

static void write_titles(const SpanTable *table, const char *last)
{
    FILE *out = table->output->out;
    fprintf(out, "%8s%10s%10s%10s%10s%10s%10s%10s", "CALLS", "TOTAL", "SELF", "MEAN", "P50", "P90",
            "P99", "LONGEST");
    fprintf(out, "%s  %s\n", table->no_return || table->no_entry ? "  UNPAIRED" : "", last);
}

static void write_time(const Span *span, int64_t ns, FILE *out)
{
    fprintf(out, "%10s", ns ? quantity_of_ns(ns).text : span->is_scope ? "" : "-");
}

static void write_count(const Span *span, int width, int64_t count, FILE *out)
{
    fprintf(out, "%*s", width, span->is_scope ? "" : quantity_exact(count, "count").text);
}

static void write_row(const SpanTable *table, const Span *span)
{
    FILE *out = table->output->out;
    write_count(span, 8, span->calls, out);
    write_time(span, span->total, out);
    write_time(span, span->self, out);
    write_time(span, span->calls ? span->sum / span->calls : 0, out);
    for (size_t i = 0; i < G_N_ELEMENTS(PERCENTILES); i++)
        write_time(span, span_percentile(span, PERCENTILES[i]), out);
    write_time(span, span->longest, out);
    if (table->no_return || table->no_entry)
        write_count(span, 10, value_sum(span->no_return, span->no_entry), out);
    fprintf(out, "  %*s", (int)span->depth - 1, "");
    write_name(span->name, false, out);
    fputc('\n', out);
}

static void write_details(const SpanTable *table, const Span *span)
{
    FILE *out = table->output->out;
    fputs("\nLengths of ", out);
    write_name(span->name, false, out);
    fprintf(out, "\n%10s%10s%10s\n", "FROM", "TO", "CALLS");
    Histogram bars = histogram_of(span);
    for (size_t i = bars.first; i < bars.end; i++) {
        fprintf(out, "%10s%10s%10" PRId64, quantity_of_ns(bars.starts[i]).text,
                quantity_of_ns(bars.starts[i + 1]).text, bars.calls[i]);
        double marks = (double)bars.calls[i] / (double)bars.tallest * BAR_WIDTH;
        for (int mark = 0; mark < marks; mark++)
            fputs(mark ? "#" : "  #", out);
        fputc('\n', out);
    }
    fprintf(out, "%20s%10s  CALLERS OF THE SLOWEST (P99 AND UP)\n", "LONGEST", "CALLS");
    for (guint i = 0; i < MIN(span->slowest->len, SLOW_ROWS); i++) {
        const SlowCalls *slow = &g_array_index(span->slowest, SlowCalls, i);
        g_autofree char *callers = name_chain(table->profile, slow->callers, slow->caller_count);
        fprintf(out, "%20s%10" PRId64 "  ", quantity_of_ns(slow->longest).text, slow->calls);
        write_name(callers, false, out);
        fputc('\n', out);
    }
}

static void write_tables(const SpanTable *table)
{
    Output *output = table->output;
    size_t shown = MIN(table->functions->len, output->max_rows);
    output_begin_table(output, "rows");
    if (!output->is_json && shown)
        write_titles(table, "FUNCTION");
    for (size_t i = 0; i < shown; i++)
        (output->is_json ? write_function_json : write_row)(table, table->functions->pdata[i]);
    output_end_table(output, table->functions->len - shown, "functions");

    output_begin_table(output, "paths");
    if (!output->is_json && shown) {
        fputc('\n', output->out);
        write_titles(table, "SPAN");
    }
    for (guint i = 0; i < table->paths->len; i++) {
        const Span *span = table->paths->pdata[i];
        if (!output->is_json)
            write_row(table, span);
        else if (!span->is_scope)
            write_path_json(table, span);
    }
    output_end_table(output, table->paths_left, "spans");

    size_t detailed = output->has_faint_rows ? shown : MIN(shown, DETAILED_FUNCTIONS);
    for (size_t i = 0; i < detailed && !output->is_json; i++)
        if (((Span *)table->functions->pdata[i])->slowest)
            write_details(table, table->functions->pdata[i]);
    if (!output->is_json && detailed < shown)
        fputs("\nWith --max-nodes, each function that is listed gets these.\n", output->out);
}

static void add_notes(const SpanTable *table, Report *report)
{
    if (!table->functions->len)
        report_add(report->notes, "There were no calls.");
    if (table->no_return)
        report_add(report->notes,
                   "Unpaired, with no return: %" PRId64 ". Such a call still runs, or has left by "
                   "an exception, a longjmp, an exit, or a tail call that cannot be followed.",
                   table->no_return);
    if (table->no_entry)
        report_add(report->notes,
                   "Unpaired, with no entry: %" PRId64 ". Such a call began before its probe was "
                   "there, or found no room.",
                   table->no_entry);
}

void span_table_write(const Profile *profile, bool by_self, Report *report, Output *output)
{
    SpanTable table = {profile, spans_add_up(profile), .output = output};
    table.functions = sorted_children(table.spans.functions, by_self);
    for (guint i = 0; i < table.functions->len; i++) {
        const Span *function = table.functions->pdata[i];
        table.no_return = value_sum(table.no_return, function->no_return);
        table.no_entry = value_sum(table.no_entry, function->no_entry);
    }
    choose_paths(&table);
    add_notes(&table, report);
    output_begin(output, report);
    write_tables(&table);
    output_end(output);
    g_ptr_array_unref(table.functions);
    g_ptr_array_unref(table.paths);
    spans_free(&table.spans);
}
