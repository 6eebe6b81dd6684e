/* Gathers profiles into a View. view_write.c writes it. */
#include "report/view_private.h"

#include <math.h>

#include "base/error.h"

static const char *const FORMAT_NAMES[] = {
    [FORMAT_TOP] = "top",           [FORMAT_TREE] = "tree",
    [FORMAT_TIMELINE] = "timeline", [FORMAT_FOLDED] = "folded",
    [FORMAT_PPROF] = "pprof",       [FORMAT_PYROSCOPE_TREE] = "pyroscope-tree",
    [FORMAT_HTML] = "html",         [FORMAT_SVG] = "svg",
    [FORMAT_JSON] = "json",         NULL,
};

static const Column KEPT_COLUMNS[KEPT_COLUMN_COUNT] = {
    [KEPT_VALUE] = {"value", "", false},
    [KEPT_COUNT] = {"count", UNIT_EVENTS_BEHIND, false},
    [KEPT_LONGEST] = {"longest", "", true},
};

bool view_parse_format(const char *name, ViewFormat *format, GError **error)
{
    for (ViewFormat each = 0; FORMAT_NAMES[each]; each++) {
        if (g_ascii_strcasecmp(name, FORMAT_NAMES[each]) == 0) {
            *format = each;
            return true;
        }
    }
    g_autofree char *names = g_strjoinv(", ", (char **)FORMAT_NAMES);
    return fail_as(error, ERROR_USAGE, "--format: \"%s\" is none of %s", name, names);
}

static bool parse_order(const char *name, RowOrder *order, GError **error)
{
    if (!name)
        return true;
    *order = g_ascii_strcasecmp(name, "self") == 0    ? ORDER_SELF
             : g_ascii_strcasecmp(name, "total") == 0 ? ORDER_TOTAL
                                                      : ORDER_DEFAULT;
    return *order || fail_as(error, ERROR_USAGE, "--sort: \"%s\" is neither self nor total", name);
}

static Detail detail_for(ViewFormat format, const ViewOptions *options)
{
    if (format == FORMAT_PPROF)
        return DETAIL_ALL;
    if (options->lines)
        return DETAIL_LINES_IN_NAMES;
    if (format == FORMAT_TOP && options->for_diff)
        return DETAIL_ORIGINS;
    return format == FORMAT_HTML ? DETAIL_LINES : DETAIL_NAMES;
}

View *view_new(const ViewOptions *options, GError **error)
{
    ViewFormat format = options->format == FORMAT_JSON ? FORMAT_TOP : options->format;
    bool is_table = format == FORMAT_TOP || format == FORMAT_TIMELINE;
    bool is_report =
        is_table || format == FORMAT_TREE || format == FORMAT_HTML || format == FORMAT_SVG;

    g_autoptr(View) view = g_new0(View, 1);
    view->format = format;
    view->is_json = options->format == FORMAT_JSON;
    view->is_report = is_report;
    view->lines = options->lines;
    view->max_nodes = options->max_nodes;
    view->may_be_empty = options->may_be_empty;
    view->room = options->room;
    view->room_context = options->room_context;
    if (options->for_diff)
        view->losses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    view->reverse = options->reverse && !is_table;
    view->drop_idle = is_report && !options->show_idle && !(options->focus && *options->focus);
    view->type = g_strdup(options->type);
    view->seen_types = name_set_new();
    view->hosts = name_set_new();
    view->causes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    view->kept = profile_new(KEPT_COLUMNS, format == FORMAT_PPROF ? 0 : KEPT_COLUMN_COUNT);
    /* An index grows with the number of functions, and unlike a tree it cannot be thinned. */
    if (format == FORMAT_TOP && !options->for_diff && !options->room)
        view->index = indexer_new(view->kept);
    view->timeline = timeline_new();

    LensOptions lens = {
        .focus = options->focus,
        .ignore = options->ignore,
        .renames = options->renames,
        .reverse = view->reverse,
        .detail = detail_for(format, options),
        .hides_internals = format == FORMAT_TOP && !options->show_internals,
    };
    view->filter = scope_filter_new(options->services, options->where, options->by, error);
    if (!view->filter || !(view->lens = lens_new(&lens, error)) ||
        !parse_order(options->sort, &view->order, error))
        return NULL;
    return g_steal_pointer(&view);
}

void view_free(View *view)
{
    if (!view)
        return;
    scope_filter_free(view->filter);
    lens_free(view->lens);
    g_free(view->type);
    g_free(view->unit);
    g_hash_table_unref(view->seen_types);
    g_hash_table_unref(view->hosts);
    g_hash_table_unref(view->causes);
    g_clear_error(&view->mismatch);
    g_clear_pointer(&view->losses, g_hash_table_unref);
    indexer_free(view->index);
    profile_free(view->kept);
    timeline_free(view->timeline);
    g_free(view);
}

static const char *default_type(const Profile *profile)
{
    const ProfileInfo *info = profile_read_info(profile);
    if (*info->default_type && profile_find_column(profile, info->default_type) >= 0)
        return info->default_type;
    const char *cpu = CAPTURE_COLUMNS[COLUMN_CPU].type;
    if (!info->foreign && profile_find_column(profile, cpu) >= 0)
        return cpu;
    size_t last = profile_column_count(profile) - 1;
    while (last > 0 && profile_column(profile, last)->is_max)
        last--;
    return profile_column(profile, last)->type;
}

/* The profile's column for the view's type, or -1. A window of the history may lack a type that
 * its neighbours have; for another tool's file, that is a mistake worth telling. */
static int choose_column(View *view, const Profile *profile)
{
    for (size_t i = 0; i < profile_column_count(profile); i++)
        if (!profile_column(profile, i)->is_max)
            g_hash_table_add(view->seen_types, g_strdup(profile_column(profile, i)->type));
    if (!view->type)
        view->type = g_strdup(default_type(profile));

    int column = profile_find_column(profile, view->type);
    if (column < 0 || profile_column(profile, column)->is_max) {
        if (!view->mismatch && (profile_read_info(profile)->foreign || view->info.foreign))
            fail(&view->mismatch, "not every profile has the sample type \"%s\"", view->type);
        return -1;
    }
    const char *unit = profile_column(profile, column)->unit;
    if (!view->unit)
        view->unit = g_strdup(unit);
    if (!view->mismatch && !g_str_equal(unit, view->unit))
        fail(&view->mismatch, "the profiles give \"%s\" in both %s and %s", view->type, view->unit,
             unit);
    return column;
}

static void note_origin(View *view, const ProfileInfo *info)
{
    profile_info_merge(&view->info, info);
    timeline_begin_step(view->timeline, info->start_ns, info->duration_ns);
    if (*info->hostname)
        g_hash_table_add(view->hosts, g_strdup(info->hostname));
    if (info->period_ns > 0) {
        view->longest_period_ns = MAX(view->longest_period_ns, info->period_ns);
        if (!view->shortest_period_ns || info->period_ns < view->shortest_period_ns)
            view->shortest_period_ns = info->period_ns;
    }
}

/* One profile on its way in. */
typedef struct {
    View *view;
    const Profile *from;
    int columns[KEPT_COLUMN_COUNT];      /* of `from`, or -1 */
    int call_columns[KEPT_COLUMN_COUNT]; /* likewise, for a table of spans */
    ServiceId service;                   /* of what is kept */
    Grain *grains;                       /* of the current service, for each column of `from` */
    /* For pprof: the kept column for each of `from`, and room for a sample's values. */
    size_t *places;
    int64_t *placed;
    GArray *stack;
    GString *group;
} Intake;

/* Such a table keeps the samples of calls too, under their LABEL_LASTED. */
static bool lists_spans(const View *view)
{
    return view_has_table(view, TABLE_OF_SPANS) && !view->losses;
}

static void find_companion_columns(const Intake *intake, const Kind *kind, int *columns)
{
    int count = profile_find_column(intake->from, kind->columns[0].type);
    int longest =
        kind->column_count > 2 ? profile_find_column(intake->from, kind->columns[2].type) : -1;
    if (count >= 0 && !g_str_equal(profile_column(intake->from, count)->unit, "count"))
        count = -1;
    columns[KEPT_COUNT] = count;
    columns[KEPT_LONGEST] = longest;
}

static void push_scopes(Intake *intake, const Sample *sample)
{
    const char *const *keys = scope_filter_keys(intake->view->filter);
    static const char *const OF_SPANS[] = {SCOPE_PROCESS, SCOPE_THREAD, NULL};
    if (!keys && lists_spans(intake->view))
        keys = OF_SPANS;
    for (; keys && *keys; keys++) {
        const char *value = sample_label(intake->from, sample, *keys);
        g_autofree char *missing =
            value ? NULL : g_strdup_printf(MISSING_SCOPE_PREFIX "%s]", *keys);
        FrameId id = lens_scope(intake->view->lens, value ? value : missing);
        g_array_append_val(intake->stack, id);
    }
}

static bool indexes_functions(const View *view)
{
    return view->index && !view_has_table(view, TABLE_OF_WAITS) && !lists_spans(view);
}

static void keep_uncertainty(Intake *intake, size_t kept_column, size_t column, int64_t value)
{
    Grain grain = intake->grains[column];
    service_add_uncertainty(intake->view->kept, intake->service, kept_column,
                            (Uncertainty){grain.mean * fabs((double)value), grain.coarsest});
}

/* pprof keeps every column, where it has it. */
static const int64_t *place_values(Intake *intake, const Sample *sample)
{
    for (size_t i = 0; i < profile_column_count(intake->from); i++) {
        intake->placed[intake->places[i]] = sample->values[i];
        keep_uncertainty(intake, intake->places[i], i, sample->values[i]);
    }
    return intake->placed;
}

static void count_sample(Intake *intake, const Sample *sample, const int64_t *values)
{
    View *view = intake->view;
    uint64_t complete = view->ledger.complete;
    view->total = value_sum(view->total, values[KEPT_VALUE]);
    ledger_add(&view->ledger, intake->from, sample, values[KEPT_COUNT]);
    const char *cause = sample_failure(intake->from, sample);
    if (cause)
        view_note_cause(view, cause, values[KEPT_VALUE]);
    if (sample_is_pruned(intake->from, sample))
        view->pruned_complete += view->ledger.complete - complete;
}

/* The kernel has no lines to give, so its caller is the one that counts. */
static bool lacks_line(const Profile *profile, const Sample *sample)
{
    for (size_t i = sample->frame_count; i-- > 0;) {
        Frame frame = profile_frame(profile, sample->frames[i]);
        if (frame.kind != FRAME_KERNEL)
            return frame.line == 0;
    }
    return true;
}

static void keep_sample(Intake *intake, const Sample *sample, const int64_t *values,
                        const Label *lasted)
{
    View *view = intake->view;
    Sample kept = {.scopes = lasted, .scope_count = lasted != NULL, .values = values};
    if (view->format == FORMAT_PPROF) {
        kept = *sample;
        kept.values = place_values(intake, sample);
    } else if (!lasted) {
        keep_uncertainty(intake, KEPT_VALUE, intake->columns[KEPT_VALUE], values[KEPT_VALUE]);
    }
    kept.service = intake->service;
    kept.frames = (const FrameId *)intake->stack->data;
    kept.frame_count = intake->stack->len;
    if (view->format == FORMAT_TIMELINE) {
        sample_scope_name(view->kept, &kept, !scope_filter_keys(view->filter), intake->group);
        timeline_add(view->timeline, intake->group->str, values[KEPT_VALUE]);
    } else if (indexes_functions(view)) {
        indexer_add(&kept, view->index);
    } else {
        profile_add(view->kept, &kept);
    }
    if (view->lines && view->format == FORMAT_TOP && !view_has_table(view, TABLE_OF_WAITS) &&
        !lasted && lacks_line(view->kept, &kept))
        view->lineless = value_sum(view->lineless, values[KEPT_VALUE]);
}

static ServiceId target_service(const Intake *intake, ServiceId source)
{
    const View *view = intake->view;
    const char *name = profile_service_name(intake->from, source);
    size_t count;
    const Label *labels = profile_service_labels(intake->from, source, &count);
    if (view->format == FORMAT_PPROF)
        return profile_intern_service(view->kept, name, labels, count);
    if (!scope_filter_keys(view->filter))
        return profile_intern_service(view->kept, name, NULL, 0);
    /* Services stay apart unseen, for thinning to keep their totals; but a wait is one row. */
    bool lists_waits = view_has_table(view, TABLE_OF_WAITS) && !view->losses;
    return profile_intern_service(view->kept, "", &(Label){KEPT_SERVICE_LABEL, name}, !lists_waits);
}

#define NO_SERVICE_YET UINT32_MAX

static void aim_lens(const Intake *intake)
{
    View *view = intake->view;
    WaitOptions waits = {0};
    if (view_kind(view)->table == TABLE_OF_WAITS && view->is_report)
        waits = (WaitOptions){true, view->drop_idle, view->format == FORMAT_TOP};
    const Kind *kind = view_captured_kind(view);
    lens_aim(view->lens, intake->from, view->kept, waits, kind && kind->table == TABLE_OF_CALLERS);
}

/* Pruning took the labels of a light process or thread along with its frames. */
static void note_pruned(const Intake *intake, const Sample *sample, int64_t value, bool is_selected)
{
    View *view = intake->view;
    if (!scope_filter_may_accept(view->filter, intake->from, sample))
        return;
    view_note_loss(view, profile_service_name(intake->from, sample->service),
                   (Loss){.hidden = fabs((double)value)});
    if (!is_selected)
        view->unlabelled = value_sum(view->unlabelled, value);
}

/* `lasted` is NULL unless the columns are those of calls. */
static void take_values(Intake *intake, const Sample *sample, const int *columns,
                        const Label *lasted)
{
    View *view = intake->view;
    if (view->room && view_fit_for_gathering(view))
        aim_lens(intake);
    int64_t values[KEPT_COLUMN_COUNT];
    for (size_t i = 0; i < KEPT_COLUMN_COUNT; i++)
        values[i] = columns[i] < 0 ? 0 : sample->values[columns[i]];
    if (view->is_overfull)
        return;
    bool is_selected = scope_filter_accepts(view->filter, intake->from, sample);
    if (sample_is_pruned(intake->from, sample))
        note_pruned(intake, sample, values[KEPT_VALUE], is_selected);
    if (!is_selected || (view->format != FORMAT_PPROF && !values[lasted ? KEPT_COUNT : KEPT_VALUE]))
        return;

    g_array_set_size(intake->stack, 0);
    if (view->format != FORMAT_PPROF)
        push_scopes(intake, sample);
    StackFate fate = lens_map(view->lens, sample, intake->stack);
    view->stack_count += fate != STACK_FILTERED;
    if (fate != STACK_KEPT && !lasted) {
        int64_t *sum = fate == STACK_IDLE ? &view->idle : &view->filtered;
        *sum = value_sum(*sum, values[KEPT_VALUE]);
    }
    /* A table of waits lists the largest idle ones apart. */
    if (fate == STACK_FILTERED ||
        (fate == STACK_IDLE && (view->format != FORMAT_TOP || view->losses)))
        return;
    /* Only now, so that a service with nothing to show does not count as one of several. */
    if (intake->service == NO_SERVICE_YET)
        intake->service = target_service(intake, sample->service);
    keep_sample(intake, sample, values, lasted);
    if (fate == STACK_KEPT && !lasted)
        count_sample(intake, sample, values);
}

static void take_sample(const Sample *sample, void *context)
{
    Intake *intake = context;
    take_values(intake, sample, intake->columns, NULL);
    if (intake->call_columns[KEPT_VALUE] >= 0)
        take_values(
            intake, sample, intake->call_columns,
            &(Label){LABEL_LASTED, sample_label(intake->from, sample, LABEL_LASTED) ?: "?"});
}

static void take_service(Intake *intake, ServiceId service)
{
    View *view = intake->view;
    for (size_t i = 0; i < profile_column_count(intake->from); i++)
        intake->grains[i] = profile_grain(intake->from, service, i);
    int calls = intake->call_columns[KEPT_VALUE];
    view->has_thinned_calls |= calls >= 0 && intake->grains[calls].coarsest;
    intake->service = NO_SERVICE_YET;
    profile_visit(intake->from, service, take_sample, intake);
    /* Also if none of its samples was selected: thinning may have taken them all. */
    if (scope_filter_may_accept(view->filter, intake->from, &(Sample){.service = service}))
        view_note_loss(view, profile_service_name(intake->from, service),
                       (Loss){.grain = intake->grains[intake->columns[KEPT_VALUE]].coarsest});
}

static void take_profile(View *view, const Profile *from, int column)
{
    size_t columns = profile_column_count(from);
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GString) group = g_string_new(NULL);
    g_autofree Grain *grains = g_new(Grain, columns);
    g_autofree size_t *places = g_new(size_t, columns);
    for (size_t i = 0; i < columns && view->format == FORMAT_PPROF; i++)
        places[i] = profile_match_column(view->kept, profile_column(from, i));
    g_autofree int64_t *placed = g_new0(int64_t, profile_column_count(view->kept));
    Intake intake = {
        .view = view,
        .from = from,
        .columns[KEPT_VALUE] = column,
        .grains = grains,
        .places = places,
        .placed = placed,
        .stack = stack,
        .group = group,
    };
    find_companion_columns(&intake, view_kind(view), intake.columns);
    const Kind *calls = &KINDS[KIND_CALLS];
    intake.call_columns[KEPT_VALUE] =
        lists_spans(view) ? profile_find_column(from, kind_type(calls)) : -1;
    find_companion_columns(&intake, calls, intake.call_columns);
    aim_lens(&intake);
    for (ServiceId service = 0; service < profile_service_count(from); service++)
        take_service(&intake, service);
}

void view_add(View *view, Profile *profile)
{
    int column = choose_column(view, profile);
    if (column < 0)
        return;
    note_origin(view, profile_info(profile));
    profile_info(view->kept)->period_ns = view->shortest_period_ns;
    if (!indexes_functions(view))
        view_fit_for_gathering(view);
    take_profile(view, profile, column);
}
