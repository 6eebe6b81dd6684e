#include "push/series.h"

#include "base/units.h"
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

/* Stacks that differ only in their service, or in a stripped scope, become one sample. Like the
 * sampler, this tells stacks apart by a hash of 64 bits. */
typedef struct {
    uint64_t hash;
    int64_t value;
} Sum;

/* The first visit of a part adds up its samples, and the second writes each where it came first. */
typedef struct {
    const Series *series;
    const char *const *keep_scopes;
    Range range;
    size_t position;
    GArray *scopes;
    Table sums;
    bool *is_first;        /* for each stack of the range */
    PprofEncoder *encoder; /* NULL in the first visit */
    uint32_t written;
} Gathering;

static Sample strip_scopes(Gathering *gathering, const Sample *sample)
{
    Sample stripped = {.frames = sample->frames, .frame_count = sample->frame_count};
    if (!gathering->keep_scopes)
        return stripped;
    Label *kept = (Label *)g_array_set_size(gathering->scopes, sample->scope_count)->data;
    for (size_t i = 0; i < sample->scope_count; i++)
        if (g_strv_contains(gathering->keep_scopes, sample->scopes[i].key))
            kept[stripped.scope_count++] = sample->scopes[i];
    stripped.scopes = kept;
    return stripped;
}

/* Returns whether it is the first of its sum. A profile holds each string once, so labels count by
 * their pointers. */
static bool add_to_sum(Table *sums, const Sample *sample, int64_t value)
{
    uint64_t hash =
        hash_bytes((const char *)sample->frames, sample->frame_count * sizeof(FrameId)) +
        3 * hash_bytes((const char *)sample->scopes, sample->scope_count * sizeof(Label));
    Sum *sum = table_at(sums, table_intern(sums, &hash));
    bool is_first = !sum->value;
    sum->value = value_sum(sum->value, value);
    return is_first;
}

static void gather_stack(const Sample *sample, void *context)
{
    Gathering *gathering = context;
    int64_t value = sample->values[gathering->series->column];
    if (value <= 0)
        return;
    size_t position = gathering->position++;
    if (position < gathering->range.begin || position >= gathering->range.end)
        return;

    bool *is_first = &gathering->is_first[position - gathering->range.begin];
    Sample stripped = strip_scopes(gathering, sample);
    if (!gathering->encoder) {
        *is_first = add_to_sum(&gathering->sums, &stripped, value);
    } else if (*is_first) {
        stripped.values = &((Sum *)table_at(&gathering->sums, gathering->written++))->value;
        pprof_encoder_add(gathering->encoder, &stripped);
    }
}

static void visit_part(Gathering *gathering)
{
    const Series *series = gathering->series;
    gathering->position = 0;
    for (guint i = 0; i < series->services->len; i++)
        profile_visit(series->window, g_array_index(series->services, ServiceId, i), gather_stack,
                      gathering);
}

static void gathering_clear(Gathering *gathering)
{
    g_array_unref(gathering->scopes);
    table_clear(&gathering->sums);
    g_free(gathering->is_first);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathering, gathering_clear)

GBytes *part_encode(PprofEncoder *encoder, const Series *series, unsigned part,
                    const char *const *keep_scopes, size_t max_samples)
{
    Range range = part_range(series, part);
    g_auto(Gathering) gathering = {
        series,
        keep_scopes,
        range,
        .scopes = g_array_new(false, false, sizeof(Label)),
        .sums = table_make(offsetof(Sum, value), sizeof(Sum)),
        .is_first = g_new(bool, range.end - range.begin),
    };
    table_reserve(&gathering.sums, range.end - range.begin);
    visit_part(&gathering);
    if (gathering.sums.count > max_samples)
        return NULL;

    g_autoptr(Profile) heading =
        profile_new(series->kind->pushed_type ?: profile_column(series->window, series->column), 1);
    const ProfileInfo *whole = profile_read_info(series->window);
    *profile_info(heading) = (ProfileInfo){.start_ns = part_time_ns(whole, part),
                                           .duration_ns = whole->duration_ns,
                                           .period_ns = whole->period_ns};
    pprof_encoder_begin(encoder, heading);
    gathering.encoder = encoder;
    visit_part(&gathering);
    return pprof_encoder_end(encoder);
}
