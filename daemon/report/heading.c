/* Says what a report is of, and what it leaves out. */
#include "report/view_private.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/when.h"
#include "format/quantity.h"

static bool is_cpu_time(const View *view)
{
    return g_str_equal(view->type, CAPTURE_COLUMNS[COLUMN_CPU].type) &&
           unit_nanoseconds(view->unit);
}

Report report_make(const View *view)
{
    const Kind *kind = view_kind(view);
    bool in_ns = is_cpu_time(view) && unit_nanoseconds(view->unit) == 1;
    return (Report){
        .title = is_cpu_time(view) || kind->flag ? kind->title : view->type,
        .unit = view->unit,
        .facts = g_ptr_array_new_null_terminated(1, g_free, true),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .duration_ns = in_ns ? timeline_covered_ns(view->timeline) : 0,
        .total = view->total,
        .covered_ns = timeline_covered_ns(view->timeline),
        .reversed = view->reverse,
        .hidden = g_array_new(false, false, sizeof(Hidden)),
    };
}

void report_clear(Report *report)
{
    g_ptr_array_unref(report->facts);
    g_ptr_array_unref(report->notes);
    g_array_unref(report->hidden);
}

double view_value_per_core(const View *view)
{
    const Kind *kind = view_kind(view);
    double tick = kind->flag || unit_nanoseconds(view->unit) ? rate_nanoseconds(view->unit) : 0;
    return tick && kind->rate_column ? (double)timeline_covered_ns(view->timeline) / tick : 0;
}

static void describe_span(Report *report, const View *view)
{
    const ProfileInfo *info = &view->info;
    Quantity length = quantity_of_ns(info->duration_ns);
    if (!info->start_ns) {
        if (info->duration_ns)
            report_add(report->facts, "%s", length.text);
        return;
    }
    g_autofree char *start = format_moment(info->start_ns);
    g_autofree char *end = format_moment(value_sum(info->start_ns, info->duration_ns));
    if (info->duration_ns)
        report_add(report->facts, "%s to %s (%s)", start, end, length.text);
    else
        report_add(report->facts, "%s", start);

    int64_t covered = timeline_covered_ns(view->timeline);
    if ((double)covered < 0.98 * (double)info->duration_ns && covered > 0)
        report_add(report->notes, "There is data for only %s of this span.",
                   quantity_of_ns(covered).text);
}

static void describe_rate(Report *report, const View *view)
{
    /* Other tools put all sorts of things in the period. */
    enum kind kind = kind_with_type(view->type);
    if (!view->longest_period_ns || view->info.foreign ||
        (kind < KIND_COUNT && !KINDS[kind].is_ticks))
        return;
    double lowest = (double)NS_PER_S / (double)view->longest_period_ns;
    double highest = (double)NS_PER_S / (double)view->shortest_period_ns;
    if (highest - lowest < 1)
        report_add(report->facts, "%.0f Hz", highest);
    else
        report_add(report->facts, "%.0f to %.0f Hz", lowest, highest);
}

static void describe_amount(Report *report, const View *view)
{
    Quantity total = quantity_rounded((double)view->total, view->unit);
    double per_core = view_value_per_core(view);
    if (is_cpu_time(view) && per_core)
        report_add(report->facts, "%s in total (%.3f cores)", total.text,
                   (double)view->total / per_core);
    else
        report_add(report->facts, "%s in total", total.text);

    const Ledger *ledger = &view->ledger;
    if (view->info.foreign || !ledger->taken)
        return;
    report_add(report->facts, "%" PRIu64 " %s%s", ledger->taken, view_kind(view)->event,
               ledger->taken == 1 ? "" : "s");
    /* Rounded down: 100% means all. */
    double complete = (double)(ledger->complete - view->pruned_complete);
    report_add(report->facts,
               view->loss.grain ? "%.1f%% complete before thinning" : "%.1f%% of stacks complete",
               (double)(uint64_t)(1000.0 * complete / (double)ledger->taken) / 10);
}

void report_describe(Report *report, const View *view)
{
    if (g_hash_table_size(view->hosts)) {
        g_autofree char *hosts = list_names(view->hosts);
        report_add(report->facts, "host %s", hosts);
    }
    g_autofree char *selection = scope_filter_describe(view->filter);
    if (selection)
        report_add(report->facts, "%s", selection);
    else if (profile_service_count(view->kept) && !profile_has_several_services(view->kept) &&
             *profile_service_name(view->kept, 0))
        report_add(report->facts, "service %s", profile_service_name(view->kept, 0));
    describe_span(report, view);
    describe_rate(report, view);
    describe_amount(report, view);

    double whole = (double)view->total + (double)view->filtered + (double)view->idle;
    if (view->filtered)
        report_add(report->notes, "--focus and --ignore leave out %s (%.1f%%).",
                   quantity_rounded((double)view->filtered, view->unit).text,
                   percent((double)view->filtered, whole));
    if (view->idle)
        report_add(report->notes,
                   "Idle waits of %s (%.1f%%) are not counted: threads that waited for work.%s",
                   quantity_rounded((double)view->idle, view->unit).text,
                   percent((double)view->idle, whole),
                   view->format == FORMAT_HTML ? "" : " --show-idle counts them.");
    if (view->lineless)
        report_add(report->notes,
                   "%.1f%% has no source line: its code lacks debug information, or the history "
                   "has given up its lines for room.",
                   percent((double)view->lineless, (double)view->total));
    g_auto(GStrv) caveats = view_caveats(view);
    for (char **caveat = caveats; *caveat; caveat++)
        report_add(report->notes, "%s", *caveat);
}

void report_explain(Report *report, const View *one, const View *other)
{
    const Kind *kind = view_captured_kind(other);
    if (kind && kind->note)
        report_add(report->notes, "%s", kind->note);
    unsigned unseen = lens_unseen(one->lens) | lens_unseen(other->lens);
    if (unseen & UNSEEN_GOROUTINES)
        report_add(report->notes, "This sees threads, not goroutines: one that waits for the "
                                  "network, a channel or a lock leaves its thread idle.");
    if (unseen & UNSEEN_TASKS)
        report_add(report->notes, "This sees threads, not an event loop's tasks: one that waits "
                                  "leaves the loop idle.");
    if (lens_has_charged_scripts(one->lens) || lens_has_charged_scripts(other->lens))
        report_add(report->notes, "The interpreter's unnamed code counts as the script function "
                                  "above it. --show-internals lists it.");
    if (lens_has_charged_callers(one->lens) || lens_has_charged_callers(other->lens))
        report_add(report->notes, "Libraries and allocators count as the function that called "
                                  "them. --show-internals lists them.");
}
