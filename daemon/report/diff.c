#include "report/diff.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "format/quantity.h"
#include "report/difference.h"
#include "report/function_index.h"
#include "report/tables.h"
#include "report/view_private.h"

typedef struct {
    const View *before, *after;
    const char *unit; /* the finer of the two sides' */
    /* Where both sides tell their length, rates are compared, and the earlier values are scaled to
     * the later side's length. Else values are compared as they are. */
    double per_core;
    double before_scale, after_scale;
    Noise noise;
} Diff;

bool diff_check_format(ViewFormat format, GError **error)
{
    return format == FORMAT_TOP || format == FORMAT_TREE || format == FORMAT_HTML ||
           format == FORMAT_FOLDED ||
           fail_as(error, ERROR_USAGE, "a difference can be shown as top, tree, html or folded");
}

/* A unit's size among those that it converts to, or 0. Times are positive and counts negative. */
static double unit_size(const char *unit)
{
    if (g_str_equal(unit, "count"))
        return -MILLION;
    return g_str_equal(unit, UNIT_MILLIONTHS) ? -1 : (double)unit_nanoseconds(unit);
}

static double unit_ratio(const char *from, const char *to)
{
    if (g_str_equal(from, to))
        return 1;
    return unit_size(from) * unit_size(to) > 0 ? unit_size(from) / unit_size(to) : 0;
}

static bool check_side(const View *view, const char *side, GError **error)
{
    if (view_check_selection(view, error))
        return true;
    g_prefix_error(error, "%s: ", side);
    return false;
}

bool diff_check(View *before, View *after, GError **error)
{
    scope_filter_learn(before->filter, after->filter);
    scope_filter_learn(after->filter, before->filter);
    if (!check_side(before, "before", error) || !check_side(after, "after", error))
        return false;
    if (!g_str_equal(before->type, after->type) || !unit_ratio(before->unit, after->unit))
        return fail(error, "cannot compare %s (%s) with %s (%s). Choose one type with --type.",
                    before->type, before->unit, after->type, after->unit);
    return after->stack_count > 0 || view_check(before, error);
}

/* Waits come in bursts and differ in length, and bytes are not samples: neither has a known noise.
 */
static double expected_odds(const View *before, const View *after, bool as_rates)
{
    if (!view_kind(after)->is_ticks || !before->ledger.taken || !after->ledger.taken ||
        !before->total || !after->total)
        return 0;
    double odds = ((double)after->ledger.taken / (double)after->total) /
                  ((double)before->ledger.taken / (double)before->total);
    odds *= as_rates ? view_value_per_core(after) / view_value_per_core(before)
                     : unit_ratio(before->unit, after->unit);
    return odds > 0 ? odds : 0;
}

/* That of all services, where a name is not one service on both sides. */
static Loss loss_of(const View *view, const char *service)
{
    const Loss *loss = g_hash_table_lookup(view->losses, service);
    return loss ? *loss : view->loss;
}

/* A function that thinning dropped from one side has its error there all the same. */
static double *find_doubts(const Diff *diff, const View *view)
{
    double *doubts = g_new0(double, profile_service_count(view->kept));
    for (ServiceId id = 0; id < profile_service_count(view->kept) && diff->noise.grain; id++) {
        const char *service = view_service_name(view, id);
        doubts[id] = (loss_of(diff->before, service).grain * diff->before_scale +
                      loss_of(diff->after, service).grain * diff->after_scale) /
                     diff->noise.grain;
    }
    return doubts;
}

static Noise find_noise(const Diff *diff)
{
    const View *before = diff->before, *after = diff->after;
    Noise noise = {
        .grain = before->loss.grain * diff->before_scale + after->loss.grain * diff->after_scale,
        .hidden = ceil(after->loss.hidden * diff->after_scale),
        .baseline_hidden = ceil(before->loss.hidden * diff->before_scale),
    };
    double odds = expected_odds(before, after, diff->per_core != 0);
    if (odds) {
        noise.sample_value = (double)after->total * diff->after_scale / (double)after->ledger.taken;
        noise.baseline_sample_value = noise.sample_value * odds;
    }
    return noise;
}

static Diff diff_make(const View *before, const View *after)
{
    Diff diff = {.before = before, .after = after};
    diff.unit = unit_ratio(before->unit, after->unit) < 1 ? before->unit : after->unit;
    diff.before_scale = unit_ratio(before->unit, diff.unit);
    diff.after_scale = unit_ratio(after->unit, diff.unit);
    if (view_value_per_core(before) && view_value_per_core(after)) {
        diff.per_core = view_value_per_core(after) * diff.after_scale;
        diff.before_scale = diff.per_core / view_value_per_core(before);
    }
    diff.noise = find_noise(&diff);
    return diff;
}

static Profile *overlay_sides(const Diff *diff, Report *report)
{
    g_autofree double *before_doubts = find_doubts(diff, diff->before);
    g_autofree double *after_doubts = find_doubts(diff, diff->after);
    DifferenceSide earlier = {diff->before->kept, diff->before_scale, before_doubts};
    DifferenceSide later = {diff->after->kept, diff->after_scale, after_doubts};
    g_autoptr(GHashTable) rebuilt = name_set_new();
    Profile *both = difference_new(earlier, later, rebuilt);
    if (g_hash_table_size(rebuilt)) {
        g_autofree char *names = list_names(rebuilt);
        report_add(report->notes, "The builds differ, so unnamed frames count as one for: %s.",
                   names);
    }
    return both;
}

static void describe_side(Report *report, const char *side, const View *view)
{
    g_auto(Report) own = report_make(view);
    report_describe(&own, view);
    g_autofree char *facts = g_strjoinv(", ", (char **)own.facts->pdata);
    report_add(report->facts, "%s: %s", side, facts);
    for (size_t i = 0; i < own.notes->len; i++)
        report_add(report->notes, "%s: %s", side, (char *)own.notes->pdata[i]);
}

static double growth(const int64_t *values)
{
    return (double)values[DIFFERENCE_AFTER] - (double)values[DIFFERENCE_BEFORE];
}

/* A scope's or a function's line of the table. */
typedef struct {
    const char *scope, *name;
    bool is_kernel;
    const int64_t *self, *total;
    bool is_scope;
} Change;

static int compare_changes(double left_self, double right_self, const Change *left,
                           const Change *right)
{
    double order = right_self - left_self;
    if (order == 0)
        order = growth(right->total) - growth(left->total);
    return order != 0 ? (order > 0 ? 1 : -1) : strcmp(left->name, right->name);
}

static int by_size_of_change(const void *a, const void *b)
{
    const Change *left = a, *right = b;
    return compare_changes(fabs(growth(left->self)), fabs(growth(right->self)), left, right);
}

static int by_growth(const void *a, const void *b)
{
    const Change *left = a, *right = b;
    return compare_changes(growth(left->self), growth(right->self), left, right);
}

static Quantity amount(const Diff *diff, double value)
{
    if (!diff->per_core)
        return quantity_rounded(value, diff->unit);
    Quantity cores;
    snprintf(cores.text, sizeof(cores.text), "%.3f", value / diff->per_core);
    return cores;
}

static bool scopes_are_services(const Diff *diff)
{
    const char *const *keys = scope_filter_keys(diff->after->filter);
    return !keys || !*keys || (g_str_equal(*keys, "service") && !keys[1]);
}

/* Pruning kept each service's total, and may have hidden any function, or any other scope. */
static bool scopes_are_exact(const Diff *diff)
{
    const View *before = diff->before, *after = diff->after;
    return scopes_are_services(diff) && !before->filtered && !after->filtered &&
           !before->unlabelled && !after->unlabelled;
}

static Hidden hidden_in(const Diff *diff, const char *service)
{
    return (Hidden){service, ceil(loss_of(diff->after, service).hidden * diff->after_scale),
                    ceil(loss_of(diff->before, service).hidden * diff->before_scale)};
}

static void list_hidden(const Diff *diff, GArray *list)
{
    if (!scopes_are_services(diff) || !(diff->noise.hidden || diff->noise.baseline_hidden))
        return;
    for (ServiceId id = 0; id < profile_service_count(diff->after->kept); id++) {
        Hidden hidden = hidden_in(diff, view_service_name(diff->after, id));
        g_array_append_val(list, hidden);
    }
}

/* Where pruning put what it took: `other`, and the scope of what has lost its label. */
static bool holds_pruned(const Change *change)
{
    return change->is_scope ? strstr(change->name, MISSING_SCOPE_PREFIX) != NULL
                            : g_str_equal(change->name, MARKER_OTHER);
}

static bool is_noise(const Diff *diff, const Change *change, const int64_t *values)
{
    Noise noise = diff->noise;
    if (holds_pruned(change) && (noise.hidden || noise.baseline_hidden))
        return true;
    if (change->is_scope && scopes_are_exact(diff)) {
        noise.hidden = noise.baseline_hidden = 0;
    } else if (scopes_are_services(diff)) {
        Hidden hidden = hidden_in(diff, change->is_scope ? change->name : change->scope);
        noise.hidden = hidden.after;
        noise.baseline_hidden = hidden.before;
    }
    return difference_is_noise(values, &noise);
}

static void write_growth(const Diff *diff, const Change *row, const int64_t *values, FILE *out)
{
    double change = growth(values);
    g_autofree char *text = g_strconcat(change > 0 ? "+" : "", amount(diff, change).text, NULL);
    fprintf(out, "%11s%c", text, change != 0 && is_noise(diff, row, values) ? '~' : ' ');
}

static void write_change(const Diff *diff, const Change *change, const int64_t *whole, FILE *out)
{
    write_growth(diff, change, change->self, out);
    for (int side = DIFFERENCE_BEFORE; side >= DIFFERENCE_AFTER; side--)
        fprintf(out, "%11s %7.2f%%", amount(diff, (double)change->self[side]).text,
                percent((double)change->self[side], (double)whole[side]));
}

/* The largest changes either way, and then the most growth first. */
static void write_changes(const Diff *diff, GArray *changes, const int64_t *whole, bool of_scopes,
                          FILE *out)
{
    size_t count = changes->len, limit = view_limit(diff->after, DEFAULT_ROWS);
    g_array_sort(changes, by_size_of_change);
    g_array_set_size(changes, MIN(count, of_scopes ? limit / 3 + 1 : limit));
    g_array_sort(changes, by_growth);
    int width = 0;
    for (size_t i = 0; i < changes->len; i++)
        width = scope_column_width(width, g_array_index(changes, Change, i).scope);

    fprintf(out, "%11s %11s %8s%11s %8s", "CHANGE", "BEFORE", "SHARE", "AFTER", "SHARE");
    fputs(of_scopes ? "  " : " W/ CALLEES   ", out);
    write_scope(NULL, width, out);
    fputs(of_scopes ? "SCOPE\n" : "FUNCTION\n", out);
    for (size_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        write_change(diff, change, whole, out);
        if (!of_scopes)
            write_growth(diff, change, change->total, out);
        fputs("  ", out);
        write_scope(change->scope, width, out);
        write_name(change->name, change->is_kernel, out);
        fputc('\n', out);
    }
    write_rows_left(count, changes->len, of_scopes ? "scopes" : "functions", out);
}

static void write_tables(const Diff *diff, const Profile *both, const Report *report, FILE *out)
{
    report_write_text(report, out);
    g_auto(FunctionIndex) index = function_index_make(both);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Change));
    int64_t whole[DIFFERENCE_COLUMN_COUNT] = {0};
    for (const ScopeRow *row = index.scopes; row < index.scopes + index.scope_count; row++) {
        for (size_t column = 0; column < DIFFERENCE_COLUMN_COUNT; column++)
            whole[column] = value_sum(whole[column], row->total[column]);
        Change change = {"", *row->name ? row->name : "all", false, row->total, row->total, true};
        g_array_append_val(changes, change);
    }
    write_changes(diff, changes, whole, true, out);
    fputc('\n', out);

    g_array_set_size(changes, 0);
    for (size_t i = 0; i < index.function_count; i++) {
        const FunctionRow *row = &index.functions[i];
        Change change = {
            index.scopes[row->scope].name, row->name, row->is_kernel, row->self, row->total, false};
        g_array_append_val(changes, change);
    }
    write_changes(diff, changes, whole, false, out);
}

static void explain(const Diff *diff, Report *report)
{
    if (diff->after->format != FORMAT_TOP) {
        if (diff->per_core)
            report_add(report->notes, "Earlier values are scaled to the later span's length.");
        return;
    }
    if (diff->per_core)
        report_add(report->notes, "Values are %s.", view_kind(diff->after)->rate_words);
    const Noise *noise = &diff->noise;
    if (noise->hidden || noise->baseline_hidden)
        report_add(report->notes, "~ marks a change that is within the noise of sampling, or that "
                                  "\"other\" may hide.");
    else if (noise->sample_value || noise->grain)
        report_add(report->notes, "~ marks a change that is within the noise of %s.",
                   noise->sample_value ? "sampling" : "thinning");
}

static Report make_report(const Diff *diff)
{
    Report report = report_make(diff->after);
    report.is_difference = true;
    report.unit = diff->unit;
    report.duration_ns = diff->per_core ? report.duration_ns : 0;
    report.noise = diff->noise;
    report.scopes_are_exact = scopes_are_exact(diff);
    list_hidden(diff, report.hidden);
    describe_side(&report, "Before", diff->before);
    describe_side(&report, "After", diff->after);
    return report;
}

bool diff_write(View *before, View *after, FILE *out, GError **error)
{
    if (!diff_check_format(after->format, error) || !diff_check(before, after, error))
        return false;

    Diff diff = diff_make(before, after);
    g_auto(Report) report = make_report(&diff);
    g_autoptr(Profile) both = overlay_sides(&diff, &report);
    explain(&diff, &report);
    CallTreeOptions columns = {
        .column = DIFFERENCE_AFTER,
        .has_baseline = true,
        .baseline_column = DIFFERENCE_BEFORE,
        .doubt_column = DIFFERENCE_DOUBT,
    };
    if (after->format == FORMAT_TOP)
        write_tables(&diff, both, &report, out);
    else
        view_write_tree(after, both, columns, &report, out);
    return view_flush(out, error);
}
