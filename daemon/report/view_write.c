#include "report/view_private.h"

#include "base/error.h"
#include "format/pprof.h"
#include "format/quantity.h"
#include "report/spans/span_table.h"
#include "report/tables.h"
#include "report/waits/wait_table.h"

bool view_check_selection(const View *view, GError **error)
{
    if (view->is_overfull)
        return fail(error, "this has too many services or groups for the daemon's memory. Ask for "
                           "a shorter span or fewer services, or use \"smolder dump\".");
    if (g_hash_table_size(view->seen_types) == 0)
        return fail_as(error, ERROR_NOT_FOUND, "there is no profile to show");
    g_autofree char *types = list_names(view->seen_types);
    const Kind *kind = view_kind(view);
    g_autofree char *hint =
        kind->setting ? g_strdup_printf(" %s is kept under --%s.", kind->title, kind->setting)
        : kind->flag  ? g_strdup_printf(" Only a capture with --%s has that one.", kind->flag)
                      : NULL;
    if (!view->unit)
        return fail_as(error, ERROR_NOT_FOUND, "there is no sample type \"%s\". Types: %s.%s",
                       view->type, types, hint ?: "");
    if (view->mismatch)
        return fail(error, "%s. Choose one with --type, or view them apart. Types: %s.",
                    view->mismatch->message, types);
    if (scope_filter_check(view->filter, error))
        return true;
    view_qualify_absence(view, error);
    return false;
}

bool view_flush(FILE *out, GError **error)
{
    return (fflush(out) == 0 && !ferror(out)) || fail_errno(error, "cannot write the output");
}

static void write_pprof(View *view, FILE *out)
{
    ProfileInfo *info = profile_info(view->kept);
    *info = view->info;
    g_strlcpy(info->default_type, view->type, sizeof(info->default_type));
    g_autoptr(GBytes) packed = pprof_encode_file(view->kept);
    fwrite(g_bytes_get_data(packed, NULL), 1, g_bytes_get_size(packed), out);
}

/* Formats that carry no unit hold counts of samples, as their other readers expect. */
static size_t tree_column(const View *view)
{
    bool is_bare = view->format == FORMAT_FOLDED || view->format == FORMAT_PYROSCOPE_TREE;
    return is_bare && view_is_own_cpu(view) && view->ledger.taken ? KEPT_COUNT : KEPT_VALUE;
}

static void write_top(const View *view, Report *report, FILE *out)
{
    Output output = view_output(view, view->unit, out);
    if (view_has_table(view, TABLE_OF_SPANS)) {
        span_table_write(view->kept, view->order == ORDER_SELF, report, &output);
        return;
    }
    if (view_has_table(view, TABLE_OF_WAITS)) {
        wait_table_write(view->kept, view->drop_idle, view_value_per_core(view), report, &output);
        return;
    }
    g_auto(FunctionIndex) of_tree = function_index_make(view->kept);
    output_begin(&output, report);
    function_table_write(view->index ? indexer_result(view->index) : of_tree,
                         view->order == ORDER_TOTAL, &output);
    output_end(&output);
}

static void write_timeline(const View *view, const Report *report, FILE *out)
{
    report_write_text(report, out);
    timeline_write(view->timeline, view_kind(view)->rate_column, view->unit,
                   view_limit(view, DEFAULT_ROWS), out);
}

static bool fail_as_empty(const View *view, GError **error)
{
    g_autofree char *selection = scope_filter_describe(view->filter);
    if (selection)
        return fail_as(error, ERROR_NOT_FOUND, "no sample of the type \"%s\" has %s.", view->type,
                       selection);
    const char *why =
        view_kind(view)->flag || view_is_own_cpu(view) ? view_kind(view)->when_empty : NULL;
    return fail_as(error, ERROR_NOT_FOUND, "there are no samples of the type \"%s\" to show%s%s.",
                   view->type, why ? ": " : "", why ?: "");
}

static bool check_not_empty(const View *view, GError **error)
{
    if (view->stack_count == 0 && view->filtered)
        return fail_as(error, ERROR_NOT_FOUND, "--focus and --ignore leave none of the stacks (%s)",
                       quantity_rounded((double)view->filtered, view->unit).text);
    return view->stack_count || view->may_be_empty || fail_as_empty(view, error);
}

bool view_check(const View *view, GError **error)
{
    if (!view_check_selection(view, error))
        return false;
    if (!check_not_empty(view, error)) {
        view_qualify_absence(view, error);
        return false;
    }
    if (view->format == FORMAT_TIMELINE && !(view->info.start_ns && view_value_per_core(view)))
        return fail(error, "a timeline needs profiles of time, or of faulted memory, that tell "
                           "their start and length");
    return true;
}

bool view_write(View *view, FILE *out, GError **error)
{
    view_fit_for_writing(view);
    if (!view_check(view, error))
        return false;

    g_auto(Report) report = report_make(view);
    report_describe(&report, view);
    report_explain(&report, view, view);
    if (view->format == FORMAT_PPROF)
        write_pprof(view, out);
    else if (view->format == FORMAT_TOP)
        write_top(view, &report, out);
    else if (view->format == FORMAT_TIMELINE)
        write_timeline(view, &report, out);
    else
        view_write_tree(view, view->kept, (CallTreeOptions){.column = tree_column(view)}, &report,
                        out);
    return view_flush(out, error);
}
