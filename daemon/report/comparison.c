#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "format/quantity.h"

/* A unit's size among those that it converts to, or 0. Times are positive and counts negative. */
static double unit_size(const char *unit)
{
    if (g_str_equal(unit, "count"))
        return -MILLION;
    return g_str_equal(unit, UNIT_MILLIONTHS) ? -1 : (double)unit_nanoseconds(unit);
}

double unit_ratio(const char *from, const char *to)
{
    if (g_str_equal(from, to))
        return 1;
    return unit_size(from) * unit_size(to) > 0 ? unit_size(from) / unit_size(to) : 0;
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
double *comparison_doubts(const Comparison *diff, const View *view)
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

static Noise find_noise(const Comparison *diff)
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

Comparison comparison_make(const View *before, const View *after)
{
    Comparison diff = {.before = before, .after = after};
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

static bool scopes_are_services(const Comparison *diff)
{
    const char *const *keys = scope_filter_keys(diff->after->filter);
    return !keys || !*keys || (g_str_equal(*keys, "service") && !keys[1]);
}

/* Pruning kept each service's total, and may have hidden any function, or any other scope. */
bool comparison_scopes_are_exact(const Comparison *diff)
{
    const View *before = diff->before, *after = diff->after;
    return scopes_are_services(diff) && !before->filtered && !after->filtered &&
           !before->unlabelled && !after->unlabelled;
}

static Hidden hidden_in(const Comparison *diff, const char *service)
{
    return (Hidden){service, ceil(loss_of(diff->after, service).hidden * diff->after_scale),
                    ceil(loss_of(diff->before, service).hidden * diff->before_scale)};
}

void comparison_list_hidden(const Comparison *diff, GArray *list)
{
    if (!scopes_are_services(diff) || !(diff->noise.hidden || diff->noise.baseline_hidden))
        return;
    for (ServiceId id = 0; id < profile_service_count(diff->after->kept); id++) {
        Hidden hidden = hidden_in(diff, view_service_name(diff->after, id));
        g_array_append_val(list, hidden);
    }
}

bool comparison_is_noise(const Comparison *diff, const char *scope, const char *function,
                         const int64_t *values)
{
    Noise noise = diff->noise;
    /* Where pruning put what it took: `other`, and the scope of what has lost its label. */
    bool holds_pruned = function ? g_str_equal(function, MARKER_OTHER)
                                 : strstr(scope, MISSING_SCOPE_PREFIX) != NULL;
    if (holds_pruned && (noise.hidden || noise.baseline_hidden))
        return true;
    if (!function && comparison_scopes_are_exact(diff)) {
        noise.hidden = noise.baseline_hidden = 0;
    } else if (scopes_are_services(diff)) {
        Hidden hidden = hidden_in(diff, scope);
        noise.hidden = hidden.after;
        noise.baseline_hidden = hidden.before;
    }
    return difference_is_noise(values, &noise);
}
