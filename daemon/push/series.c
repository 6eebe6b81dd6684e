#include "push/series.h"

#include "base/units.h"
#include "format/pprof.h"
#include "profile/profile_private.h"

/* 64-bit FNV-1a. Keys outlive the daemon, so this is part of the format. */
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

static uint64_t hash_service(uint64_t hash, const char *name, const Label *labels, size_t count)
{
    return hash_labels(hash_text(hash, name), labels, count);
}

static size_t count_stacks(const Profile *window, ServiceId id, const Kind *kind)
{
    int column = kind->pushed_name ? profile_find_column(window, kind_type(kind)) : -1;
    return column < 0 ? 0 : profile_stack_count(window, id, column);
}

static bool has_values(const Profile *window, ServiceId id)
{
    for (const Kind *kind = KINDS; kind < KINDS + KIND_COUNT; kind++)
        if (count_stacks(window, id, kind))
            return true;
    return false;
}

static int by_key(const void *left, const void *right)
{
    const Member *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

GArray *members_list(const Profile *window)
{
    GArray *list = g_array_new(false, false, sizeof(Member));
    int cpu = profile_find_column(window, kind_type(&KINDS[KIND_CPU]));
    for (ServiceId id = 0; id < profile_service_count(window); id++) {
        if (!has_values(window, id))
            continue;
        size_t count;
        const Label *labels = profile_service_labels(window, id, &count);
        Member member = {hash_service(HASH_START, profile_service_name(window, id), labels, count),
                         id, cpu < 0 ? 0 : service_weight(window, id, cpu)};
        g_array_append_val(list, member);
    }
    g_array_sort(list, by_key);
    return list;
}

/* Adds a series of each kind in which the services of `model` have a value. */
static void add_series(GArray *list, Series model)
{
    for (const Kind *kind = KINDS; kind < KINDS + KIND_COUNT; kind++) {
        Series series = model;
        for (guint i = 0; i < model.services->len; i++)
            series.stack_count +=
                count_stacks(model.window, g_array_index(model.services, ServiceId, i), kind);
        if (!series.stack_count)
            continue;
        series.kind = kind;
        series.column = profile_find_column(model.window, kind_type(kind));
        series.key = hash_service(hash_text(HASH_START, kind->pushed_name), model.name,
                                  model.labels, model.label_count);
        g_array_ref(series.services);
        g_array_append_val(list, series);
    }
}

static void add_named_series(GArray *list, const Profile *window, ServiceId id)
{
    g_autoptr(GArray) alone = g_array_append_val(g_array_new(false, false, sizeof(id)), id);
    Series model = {.window = window, .name = profile_service_name(window, id), .services = alone};
    model.labels = profile_service_labels(window, id, &model.label_count);
    add_series(list, model);
}

static void series_clear(void *series)
{
    g_array_unref(((Series *)series)->services);
}

GArray *series_list(const Profile *window, const Rest *rest)
{
    GArray *list = g_array_new(false, false, sizeof(Series));
    g_array_set_clear_func(list, series_clear);
    g_autoptr(GArray) members = members_list(window);
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(ServiceId));
    bool has_rest = rest->marks && strlen(rest->marks) == members->len;
    /* A rule can name a service `other` too, and the server keeps one profile for each series. */
    uint64_t other_key = hash_service(HASH_START, MARKER_OTHER, rest->labels, rest->label_count);
    for (guint i = 0; i < members->len; i++) {
        const Member *member = &g_array_index(members, Member, i);
        if (has_rest && (rest->marks[i] == MARK_OTHER || member->key == other_key))
            g_array_append_val(others, member->id);
        else
            add_named_series(list, window, member->id);
    }
    add_series(list,
               (Series){window, MARKER_OTHER, rest->labels, rest->label_count, .services = others});
    return list;
}

typedef struct {
    size_t begin, end;
} Range;

/* Below its leading one, each bit of the part's number picks a half. */
static Range part_range(const Series *series, unsigned part)
{
    Range range = {0, series->stack_count};
    for (int bit = g_bit_nth_msf(part, -1) - 1; bit >= 0; bit--) {
        size_t middle = range.begin + (range.end - range.begin) / 2;
        if (part >> bit & 1)
            range.begin = middle;
        else
            range.end = middle;
    }
    return range;
}

bool part_can_split(const Series *series, unsigned part)
{
    Range range = part_range(series, part);
    return range.end - range.begin > 1 && 2 * part + 1 <= MAX_PART;
}

int64_t part_time_ns(const ProfileInfo *window, unsigned part)
{
    return window->start_ns + (part - WHOLE_SERIES) * NS_PER_MS;
}

/* One allocation: the frames follow the scopes. */
typedef struct {
    Sample sample;
    int64_t value;
    Label scopes[];
} Stack;

typedef struct {
    const Series *series;
    const char *const *keep_scopes;
    Range range;
    size_t position;
    GPtrArray *stacks;
    GHashTable *known; /* the same stacks */
} Gathering;

static guint hash_stack(const void *data)
{
    const Sample *sample = data;
    return hash_labels(
        hash_bytes((const char *)sample->frames, sample->frame_count * sizeof(FrameId)),
        sample->scopes, sample->scope_count);
}

/* A profile holds each string once, so labels compare by their pointers. */
static gboolean same_stack(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    return a->scope_count == b->scope_count && a->frame_count == b->frame_count &&
           memcmp(a->scopes, b->scopes, a->scope_count * sizeof(Label)) == 0 &&
           memcmp(a->frames, b->frames, a->frame_count * sizeof(FrameId)) == 0;
}

static Stack *copy_stack(const Sample *sample, int64_t value, const char *const *keep_scopes)
{
    size_t frame_bytes = sample->frame_count * sizeof(FrameId), kept = 0;
    Stack *stack = g_malloc(sizeof(Stack) + sample->scope_count * sizeof(Label) + frame_bytes);
    for (size_t i = 0; keep_scopes && i < sample->scope_count; i++)
        if (g_strv_contains(keep_scopes, sample->scopes[i].key))
            stack->scopes[kept++] = sample->scopes[i];
    stack->value = value;
    stack->sample = (Sample){
        .scopes = stack->scopes,
        .scope_count = kept,
        .frames = memcpy(stack->scopes + kept, sample->frames, frame_bytes),
        .frame_count = sample->frame_count,
        .values = &stack->value,
    };
    return stack;
}

/* Stacks that differ only in their service, or in a stripped scope, become one. */
static void gather_stack(const Sample *sample, void *context)
{
    Gathering *gathering = context;
    int64_t value = sample->values[gathering->series->column];
    if (value <= 0)
        return;
    size_t position = gathering->position++;
    if (position < gathering->range.begin || position >= gathering->range.end)
        return;

    g_autofree Stack *stack = copy_stack(sample, value, gathering->keep_scopes);
    Stack *same = g_hash_table_lookup(gathering->known, stack);
    if (same) {
        same->value = value_sum(same->value, value);
        return;
    }
    g_hash_table_add(gathering->known, stack);
    g_ptr_array_add(gathering->stacks, g_steal_pointer(&stack));
}

GBytes *part_encode(const Series *series, unsigned part, const char *const *keep_scopes,
                    size_t max_samples)
{
    g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_stack, same_stack);
    Gathering gathering = {series, keep_scopes, part_range(series, part), 0, stacks, known};
    for (guint i = 0; i < series->services->len; i++)
        profile_visit(series->window, g_array_index(series->services, ServiceId, i), gather_stack,
                      &gathering);
    if (stacks->len > max_samples)
        return NULL;

    g_autoptr(Profile) heading =
        profile_new(series->kind->pushed_type ?: profile_column(series->window, series->column), 1);
    const ProfileInfo *whole = profile_read_info(series->window);
    *profile_info(heading) = (ProfileInfo){.start_ns = part_time_ns(whole, part),
                                           .duration_ns = whole->duration_ns,
                                           .period_ns = whole->period_ns};
    return pprof_encode_samples(heading, series->window, (const Sample *const *)stacks->pdata,
                                stacks->len);
}
