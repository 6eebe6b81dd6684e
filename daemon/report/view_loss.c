/* What a View knows of detail that is gone: by thinning, an older release's pruning, a failed
 * walk or a CPU without a timer. */
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "format/quantity.h"
#include "report/view_private.h"

#define MAX_CAUSES 256
#define CAUSES_SHOWN 3
#define CAUSE_SHOWN_FROM_PERCENT 1
/* Three standard errors of a share of one half, which has the largest. */
#define STATED_ERRORS (3 * 0.5)

const char *view_service_name(const View *view, ServiceId kept)
{
    size_t count;
    const Label *labels = profile_service_labels(view->kept, kept, &count);
    return count && view->format != FORMAT_PPROF ? labels->value
                                                 : profile_service_name(view->kept, kept);
}

static void add_loss(Loss *sum, Loss more)
{
    sum->grain = MAX(sum->grain, more.grain);
    sum->hidden += more.hidden;
}

void view_note_loss(View *view, const char *service, Loss loss)
{
    add_loss(&view->loss, loss);
    if (!view->losses)
        return;
    Loss *own = g_hash_table_lookup(view->losses, service);
    if (!own)
        g_hash_table_insert(view->losses, g_strdup(service), own = g_new0(Loss, 1));
    add_loss(own, loss);
}

size_t view_value_column(const View *view)
{
    return view->format == FORMAT_PPROF ? (size_t)profile_find_column(view->kept, view->type)
                                        : KEPT_VALUE;
}

/* What one sample adds to the view's values, or 0 if they were not sampled by smolder. */
static double sample_value(const View *view)
{
    bool counts_samples =
        !view->info.foreign && g_str_equal(view->type, CAPTURE_COLUMNS[COLUMN_SAMPLES].type);
    bool is_sampled = view->ledger.taken && (counts_samples || view_is_own_cpu(view));
    return is_sampled ? fabs((double)view->total) / (double)view->ledger.taken : 0;
}

/* To two digits. */
static Quantity short_number(double number)
{
    Quantity text;
    int places = number > 0 ? CLAMP(1 - (int)floor(log10(number)), 0, 9) : 0;
    snprintf(text.text, sizeof text.text, "%.*f", places, number);
    return text;
}

static char *describe_thinning(const View *view)
{
    double total = MAX(1, fabs((double)view->total)), sample = sample_value(view);
    /* Where thinning has left nothing of the selection, it may still have held one grain. */
    double variance = MAX(profile_variance(view->kept, view_value_column(view)),
                          view->loss.grain * MIN(view->loss.grain, total));
    double step = sample + (view->total ? variance / total : view->loss.grain);
    Quantity points = short_number(MIN(100, 100 * STATED_ERRORS * sqrt(step / total)));
    double period_ns = view_is_own_cpu(view) ? sample : (double)view->longest_period_ns;
    if (sample && period_ns)
        return g_strdup_printf("Thinned to an effective %s Hz: shares are right within %s points.",
                               short_number(NS_PER_S / period_ns * sample / step).text,
                               points.text);
    return g_strdup_printf("Thinned to one stack for every %s: shares are right within %s points.",
                           quantity_rounded(step, view->unit).text, points.text);
}

/* Of all that may have been selected, since --focus and --where cannot see into `other`. */
static double pruned_percent(const View *view)
{
    return percent(view->loss.hidden, (double)view->total + (double)view->filtered +
                                          (double)view->idle + (double)view->unlabelled);
}

/* NULL if there are none, or if the view is not of ticks: nothing else needs a timer. */
static char *name_left_out_cpus(const View *view)
{
    enum kind kind = view->type ? kind_with_type(view->type) : KIND_COUNT;
    g_autofree char *list = cpu_set_list(&view->info.left_out);
    if (!list || kind == KIND_COUNT || !KINDS[kind].is_ticks)
        return NULL;
    return g_strdup_printf("isolated CPU%s %s (" LEFT_OUT_REMEDY ")",
                           strpbrk(list, ",-") ? "s" : "", list);
}

void view_qualify_absence(const View *view, GError **error)
{
    g_autofree char *cpus = name_left_out_cpus(view);
    if (cpus)
        g_prefix_error(error, "outside %s, ", cpus);
    if (view->info.summarized)
        g_prefix_error_literal(error, "in this long span's summaries (--full reads every stack), ");
    else if (view->loss.grain)
        g_prefix_error_literal(error, "in this thinned profile, which lacks rare stacks, ");
    if (view->loss.hidden)
        g_prefix_error(error, "outside the %.1f%% that was pruned into \"other\", ",
                       pruned_percent(view));
}

void view_note_cause(View *view, const char *cause, int64_t value)
{
    double *sum = g_hash_table_lookup(view->causes, cause);
    if (!sum && *cause && g_hash_table_size(view->causes) < MAX_CAUSES)
        g_hash_table_insert(view->causes, g_strdup(cause), sum = g_new0(double, 1));
    if (sum)
        *sum += (double)value;
}

static int costliest_first(const void *a, const void *b, void *causes)
{
    double x = *(double *)g_hash_table_lookup(causes, a),
           y = *(double *)g_hash_table_lookup(causes, b);
    return x != y ? (x < y) - (x > y) : strcmp(a, b);
}

static void add_causes(GPtrArray *caveats, const View *view)
{
    g_autoptr(GList) causes =
        g_list_sort_with_data(g_hash_table_get_keys(view->causes), costliest_first, view->causes);
    unsigned shown = 0;
    for (GList *cause = causes; cause && shown++ < CAUSES_SHOWN; cause = cause->next) {
        double value = *(double *)g_hash_table_lookup(view->causes, cause->data);
        double share = percent(value, (double)view->total);
        /* Beside idle waits, all the rest may be next to nothing. */
        bool is_trifle = view->idle && percent(value, MAX(1, view_value_per_core(view))) <
                                           CAUSE_SHOWN_FROM_PERCENT;
        if (share >= CAUSE_SHOWN_FROM_PERCENT && !is_trifle)
            g_ptr_array_add(caveats, g_strdup_printf("%.1f%% is [incomplete] in %s.", share,
                                                     (char *)cause->data));
    }
}

GStrv view_caveats(const View *view)
{
    GPtrArray *caveats = g_ptr_array_new_null_terminated(1, NULL, true);
    g_auto(GStrv) remarks = g_strsplit(view->info.remarks, "\n", -1);
    for (char **remark = remarks; *remark; remark++)
        if (**remark)
            g_ptr_array_add(caveats, text_printable(*remark));
    if (view->loss.grain)
        g_ptr_array_add(caveats, describe_thinning(view));
    if (view->has_thinned_calls || (view->loss.grain && view_has_table(view, TABLE_OF_SPANS)))
        g_ptr_array_add(
            caveats,
            g_strdup("The calls were thinned for room, so their counts and percentiles are "
                     "estimates. Time fewer functions, or give the daemon more memory."));
    if (view->info.summarized)
        g_ptr_array_add(caveats,
                        g_strdup("This long span was read from summaries. --full reads every "
                                 "stack that the history has."));
    if (view->loss.hidden)
        g_ptr_array_add(
            caveats, g_strdup_printf("%.1f%% was pruned and ends in \"other\", so any function may "
                                     "have that much more than it shows.",
                                     pruned_percent(view)));
    g_autofree char *cpus = name_left_out_cpus(view);
    if (cpus)
        g_ptr_array_add(caveats,
                        g_strdup_printf("Not sampled: %s, for all or part of this time.", cpus));
    add_causes(caveats, view);
    return (GStrv)g_ptr_array_free(caveats, false);
}
