#include "report/diff.h"

#include "base/error.h"
#include "report/diff_tables.h"

bool diff_check_format(ViewFormat format, GError **error)
{
    return (format != FORMAT_TIMELINE && format != FORMAT_PPROF &&
            format != FORMAT_PYROSCOPE_TREE) ||
           fail_as(error, ERROR_USAGE,
                   "a difference can be shown as top, tree, json, html, svg or folded");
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

static Profile *overlay_sides(const Comparison *diff, Report *report)
{
    g_autofree double *before_doubts = comparison_doubts(diff, diff->before);
    g_autofree double *after_doubts = comparison_doubts(diff, diff->after);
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

static void explain(const Comparison *diff, Report *report)
{
    if (diff->after->format != FORMAT_TOP || diff->after->is_json) {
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

static Report make_report(const Comparison *diff)
{
    Report report = report_make(diff->after);
    report.is_difference = true;
    report.unit = diff->unit;
    report.duration_ns = diff->per_core ? report.duration_ns : 0;
    report.covered_ns = diff->per_core ? report.covered_ns : 0;
    report.noise = diff->noise;
    report.scopes_are_exact = comparison_scopes_are_exact(diff);
    comparison_list_hidden(diff, report.hidden);
    describe_side(&report, "Before", diff->before);
    describe_side(&report, "After", diff->after);
    report_explain(&report, diff->before, diff->after);
    return report;
}

bool diff_write(View *before, View *after, FILE *out, GError **error)
{
    if (!diff_check_format(after->format, error) || !diff_check(before, after, error))
        return false;

    Comparison diff = comparison_make(before, after);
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
        diff_tables_write(&diff, both, &report, out);
    else
        view_write_tree(after, both, columns, &report, out);
    return view_flush(out, error);
}
