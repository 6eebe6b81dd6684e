#include "push/series.h"

#include "base/units.h"
#include "format/pprof.h"

static const ProfileType TYPES[] = {{"process_cpu", "cpu"}, {"offcpu", "offcpu"}};

/* 64-bit FNV-1a. Keys and the order of samples outlive the daemon, so this is part of the format.
 */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return (hash ^ number) * HASH_PRIME;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = hash_number(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

static uint64_t hash_labels(uint64_t hash, const Label *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = hash_text(hash_text(hash, labels[i].key), labels[i].value);
    return hash;
}

static uint64_t hash_frame(Frame frame)
{
    const char *texts[] = {frame.function, frame.system_name, frame.file, frame.module,
                           frame.build_id};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        hash = hash_text(hash, texts[i]);
    return hash_number(hash_number(hash_number(hash, frame.address), frame.line), frame.inlined);
}

static uint64_t series_key(const Profile *window, ServiceId service, const ProfileType *type)
{
    size_t count;
    const Label *labels = profile_service_labels(window, service, &count);
    uint64_t hash = hash_text(HASH_START, type->name);
    return hash_labels(hash_text(hash, profile_service_name(window, service)), labels, count);
}

typedef struct {
    int column;
    bool found;
} ValueSearch;

static void look_for_value(const Sample *sample, void *context)
{
    ValueSearch *search = context;
    search->found |= sample->values[search->column] > 0;
}

GArray *series_list(const Profile *window)
{
    GArray *list = g_array_new(false, false, sizeof(Series));
    for (const ProfileType *type = TYPES; type < TYPES + G_N_ELEMENTS(TYPES); type++) {
        int column = profile_find_column(window, type->column);
        for (ServiceId id = 0; column >= 0 && id < profile_service_count(window); id++) {
            ValueSearch search = {.column = column};
            profile_visit(window, id, look_for_value, &search);
            Series series = {window, id, type, series_key(window, id, type)};
            if (search.found)
                g_array_append_val(list, series);
        }
    }
    return list;
}

typedef struct {
    guint first_frame, frame_count, first_scope, scope_count;
    int64_t value;
} Stack;

/* A frame of the window, numbered within the series. */
typedef struct {
    FrameId id;
    uint64_t hash;
} UsedFrame;

struct SortedSeries {
    Series series;
    int column;
    GArray *stacks;      /* Stack */
    GArray *paths;       /* guint, into `frames`: every stack's frames, one stack after another */
    GArray *scopes;      /* Label, likewise */
    GArray *frames;      /* UsedFrame */
    GHashTable *numbers; /* FrameId to 1 + its place in `frames` */
};

static guint number_frame(SortedSeries *sorted, FrameId id)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(sorted->numbers, GUINT_TO_POINTER(id)));
    if (number)
        return number - 1;
    UsedFrame frame = {id, hash_frame(profile_frame(sorted->series.window, id))};
    g_array_append_val(sorted->frames, frame);
    g_hash_table_insert(sorted->numbers, GUINT_TO_POINTER(id),
                        GUINT_TO_POINTER(sorted->frames->len));
    return sorted->frames->len - 1;
}

static void collect_stack(const Sample *sample, void *context)
{
    SortedSeries *sorted = context;
    Stack stack = {sorted->paths->len, sample->frame_count, sorted->scopes->len,
                   sample->scope_count, sample->values[sorted->column]};
    if (stack.value <= 0)
        return;
    g_array_append_val(sorted->stacks, stack);
    g_array_append_vals(sorted->scopes, sample->scopes, sample->scope_count);
    g_array_set_size(sorted->paths, stack.first_frame + stack.frame_count);
    for (guint i = 0; i < stack.frame_count; i++)
        g_array_index(sorted->paths, guint, stack.first_frame + i) =
            number_frame(sorted, sample->frames[i]);
}

static guint frame_number(const SortedSeries *sorted, const Stack *stack, guint depth)
{
    return g_array_index(sorted->paths, guint, stack->first_frame + depth);
}

static const UsedFrame *frame_at(const SortedSeries *sorted, const Stack *stack, guint depth)
{
    return &g_array_index(sorted->frames, UsedFrame, frame_number(sorted, stack, depth));
}

static const Label *scope_at(const SortedSeries *sorted, const Stack *stack, guint index)
{
    return &g_array_index(sorted->scopes, Label, stack->first_scope + index);
}

static uint64_t hash_scopes(const SortedSeries *sorted, const Stack *stack)
{
    return stack->scope_count
               ? hash_labels(HASH_START, scope_at(sorted, stack, 0), stack->scope_count)
               : 0;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Stacks that share callers end up together, so the halves of a part share few frames. */
static int compare_stacks(const void *left, const void *right, void *sorted)
{
    const Stack *a = left, *b = right;
    for (guint depth = 0; depth < MIN(a->frame_count, b->frame_count); depth++) {
        int order =
            compare_numbers(frame_at(sorted, a, depth)->hash, frame_at(sorted, b, depth)->hash);
        if (order)
            return order;
    }
    return compare_numbers(a->frame_count, b->frame_count)
               ?: compare_numbers(hash_scopes(sorted, a), hash_scopes(sorted, b));
}

SortedSeries *series_sort(const Series *series)
{
    SortedSeries *sorted = g_new(SortedSeries, 1);
    *sorted = (SortedSeries){
        .series = *series,
        .column = profile_find_column(series->window, series->type->column),
        .stacks = g_array_new(false, false, sizeof(Stack)),
        .paths = g_array_new(false, false, sizeof(guint)),
        .scopes = g_array_new(false, false, sizeof(Label)),
        .frames = g_array_new(false, false, sizeof(UsedFrame)),
        .numbers = g_hash_table_new(NULL, NULL),
    };
    profile_visit(series->window, series->service, collect_stack, sorted);
    g_array_sort_with_data(sorted->stacks, compare_stacks, sorted);
    return sorted;
}

void sorted_series_free(SortedSeries *sorted)
{
    if (!sorted)
        return;
    g_array_unref(sorted->stacks);
    g_array_unref(sorted->paths);
    g_array_unref(sorted->scopes);
    g_array_unref(sorted->frames);
    g_hash_table_unref(sorted->numbers);
    g_free(sorted);
}

typedef struct {
    guint begin, end;
} Range;

/* Below its leading one, each bit of the part's number picks a half. */
static Range part_range(const SortedSeries *sorted, unsigned part)
{
    Range range = {0, sorted->stacks->len};
    for (int bit = g_bit_nth_msf(part, -1) - 1; bit >= 0; bit--) {
        guint middle = range.begin + (range.end - range.begin) / 2;
        if (part >> bit & 1)
            range.begin = middle;
        else
            range.end = middle;
    }
    return range;
}

bool part_can_split(const SortedSeries *sorted, unsigned part)
{
    Range range = part_range(sorted, part);
    return range.end - range.begin > 1 && 2 * part + 1 <= MAX_PART;
}

int64_t part_time_ns(const ProfileInfo *window, unsigned part)
{
    return window->start_ns + (part - WHOLE_SERIES) * NS_PER_MS;
}

typedef struct {
    Profile *profile;
    ServiceId service;
    FrameId *ids;   /* for each UsedFrame, 1 + its id in `profile` */
    GArray *path;   /* FrameId */
    GArray *scopes; /* Label */
} PartBuilder;

static void add_stack(PartBuilder *builder, const SortedSeries *sorted, const Stack *stack,
                      const char *const *keep_scopes)
{
    g_array_set_size(builder->path, stack->frame_count);
    for (guint depth = 0; depth < stack->frame_count; depth++) {
        FrameId *id = &builder->ids[frame_number(sorted, stack, depth)];
        if (!*id) {
            Frame frame = profile_frame(sorted->series.window, frame_at(sorted, stack, depth)->id);
            *id = 1 + profile_intern_frame(builder->profile, &frame);
        }
        g_array_index(builder->path, FrameId, depth) = *id - 1;
    }

    g_array_set_size(builder->scopes, 0);
    for (guint i = 0; keep_scopes && i < stack->scope_count; i++)
        if (g_strv_contains(keep_scopes, scope_at(sorted, stack, i)->key))
            g_array_append_vals(builder->scopes, scope_at(sorted, stack, i), 1);

    profile_add(builder->profile, &(Sample){
                                      .service = builder->service,
                                      .scopes = (Label *)builder->scopes->data,
                                      .scope_count = builder->scopes->len,
                                      .frames = (FrameId *)builder->path->data,
                                      .frame_count = builder->path->len,
                                      .values = &stack->value,
                                  });
}

static void count_sample(G_GNUC_UNUSED const Sample *sample, void *count)
{
    ++*(size_t *)count;
}

GBytes *part_encode(const SortedSeries *sorted, unsigned part, const char *const *keep_scopes,
                    size_t max_samples)
{
    const Profile *window = sorted->series.window;
    g_autoptr(Profile) profile = profile_new(profile_column(window, sorted->column), 1);
    const ProfileInfo *whole = profile_read_info(window);
    *profile_info(profile) = (ProfileInfo){.start_ns = part_time_ns(whole, part),
                                           .duration_ns = whole->duration_ns,
                                           .period_ns = whole->period_ns};

    g_autofree FrameId *ids = g_new0(FrameId, sorted->frames->len);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GArray) scopes = g_array_new(false, false, sizeof(Label));
    PartBuilder builder = {profile, profile_intern_service(profile, "", NULL, 0), ids, path,
                           scopes};
    Range range = part_range(sorted, part);
    for (guint i = range.begin; i < range.end; i++)
        add_stack(&builder, sorted, &g_array_index(sorted->stacks, Stack, i), keep_scopes);

    /* Stacks that differ only in a stripped scope have become one. */
    size_t samples = 0;
    if (range.end - range.begin > max_samples)
        profile_visit(profile, builder.service, count_sample, &samples);
    return samples > max_samples
               ? NULL
               : pprof_encode(profile, &(PprofOptions){.omit_service_labels = true});
}
