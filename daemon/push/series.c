#include "push/series.h"

#include "base/units.h"
#include "format/pprof.h"
#include "profile/table.h"

static const ProfileType TYPES[] = {{"process_cpu", "cpu"}, {"offcpu", "offcpu"}};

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

static uint64_t series_key(const Profile *window, ServiceId service, const ProfileType *type)
{
    size_t count;
    const Label *labels = profile_service_labels(window, service, &count);
    uint64_t hash = hash_text(HASH_START, type->name);
    return hash_labels(hash_text(hash, profile_service_name(window, service)), labels, count);
}

GArray *series_list(const Profile *window)
{
    GArray *list = g_array_new(false, false, sizeof(Series));
    for (const ProfileType *type = TYPES; type < TYPES + G_N_ELEMENTS(TYPES); type++) {
        int column = profile_find_column(window, type->column);
        for (ServiceId id = 0; column >= 0 && id < profile_service_count(window); id++) {
            Series series = {window, id,
                             type,   series_key(window, id, type),
                             column, profile_stack_count(window, id, column)};
            if (series.stack_count)
                g_array_append_val(list, series);
        }
    }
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

/* Stacks that differ only in a stripped scope become one. */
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
    profile_visit(series->window, series->service, gather_stack, &gathering);
    if (stacks->len > max_samples)
        return NULL;

    g_autoptr(Profile) heading = profile_new(profile_column(series->window, series->column), 1);
    const ProfileInfo *whole = profile_read_info(series->window);
    *profile_info(heading) = (ProfileInfo){.start_ns = part_time_ns(whole, part),
                                           .duration_ns = whole->duration_ns,
                                           .period_ns = whole->period_ns};
    return pprof_encode_samples(heading, series->window, (const Sample *const *)stacks->pdata,
                                stacks->len);
}
