#include "report/difference.h"

#include <math.h>

/* A table shows dozens of rows, so at two standard errors some would stand out by chance. */
#define STANDARD_ERRORS 3
/* Thinning errs in every row, also of the same samples, and its errors are the largest changes. */
#define THINNING_ERRORS 3.5

static const Column COLUMNS[DIFFERENCE_COLUMN_COUNT] = {
    [DIFFERENCE_AFTER] = {"after", "", false},
    [DIFFERENCE_BEFORE] = {"before", "", false},
    [DIFFERENCE_SAMPLES] = {"samples", "", false},
    [DIFFERENCE_DOUBT] = {"doubt", "", false},
};

/* "MODULE/BUILD_ID" for each build that has unnamed frames in a stack. A deploy may move the file,
 * so only its base name counts. */
static GHashTable *unnamed_builds(const Profile *profile)
{
    GHashTable *builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        Frame frame = profile_frame(profile, id);
        if (!frame.unnamed || !*frame.module)
            continue;
        char *module = g_path_get_basename(frame.module);
        g_hash_table_insert(builds, g_strconcat(module, "/", frame.build_id, NULL), module);
    }
    return builds;
}

static void find_rebuilt(GHashTable *ours, GHashTable *theirs, GHashTable *rebuilt)
{
    g_autoptr(GHashTable) their_modules = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter each;
    void *build, *module;
    for (g_hash_table_iter_init(&each, theirs); g_hash_table_iter_next(&each, NULL, &module);)
        g_hash_table_add(their_modules, module);
    for (g_hash_table_iter_init(&each, ours); g_hash_table_iter_next(&each, &build, &module);)
        if (g_hash_table_contains(their_modules, module) && !g_hash_table_contains(theirs, build))
            g_hash_table_add(rebuilt, g_strdup(module));
}

typedef struct {
    Profile *into;
    DifferenceSide side;
    size_t value_column;
    bool by_service;
    FrameId *frames; /* of `into`, for each of the side's */
    bool *collapsed;
    GArray *stack;
} Overlay;

static void map_frames(Overlay *overlay, GHashTable *rebuilt)
{
    for (FrameId id = 0; id < profile_frame_count(overlay->side.profile); id++) {
        Frame frame = profile_frame(overlay->side.profile, id);
        g_autofree char *module = frame.unnamed ? g_path_get_basename(frame.module) : NULL;
        overlay->collapsed[id] = module && g_hash_table_contains(rebuilt, module);
        if (overlay->collapsed[id])
            frame =
                (Frame){.function = module, .module = module, .kind = frame.kind, .unnamed = true};
        overlay->frames[id] = profile_intern_frame(overlay->into, &frame);
    }
}

static void add_stack(const Sample *sample, void *context)
{
    Overlay *overlay = context;
    FrameId *stack = (FrameId *)g_array_set_size(overlay->stack, sample->frame_count)->data;
    size_t depth = 0;
    for (size_t i = 0; i < sample->frame_count; i++) {
        FrameId id = overlay->frames[sample->frames[i]];
        /* Another build inlines differently, so even the number of frames tells nothing. */
        if (!(depth > 0 && overlay->collapsed[sample->frames[i]] && stack[depth - 1] == id))
            stack[depth++] = id;
    }

    int64_t values[DIFFERENCE_COLUMN_COUNT] = {0};
    double scaled = round((double)sample->values[0] * overlay->side.scale);
    values[overlay->value_column] =
        overlay->side.scale == 1 ? sample->values[0] : (int64_t)CLAMP(scaled, -0x1p62, 0x1p62);
    values[DIFFERENCE_SAMPLES] = sample->values[1];
    values[DIFFERENCE_DOUBT] =
        (int64_t)MIN(ceil(fabs(scaled) * overlay->side.doubts[sample->service]), 0x1p62);
    const char *name = profile_service_name(overlay->side.profile, sample->service);
    Sample both = {
        .service = profile_intern_service(overlay->into, overlay->by_service ? name : "", NULL, 0),
        .frames = stack,
        .frame_count = depth,
        .values = values,
    };
    profile_add(overlay->into, &both);
}

static void add_side(Overlay overlay, GHashTable *rebuilt)
{
    size_t frame_count = profile_frame_count(overlay.side.profile);
    g_autofree FrameId *frames = g_new(FrameId, frame_count);
    g_autofree bool *collapsed = g_new(bool, frame_count);
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(FrameId));
    overlay.frames = frames;
    overlay.collapsed = collapsed;
    overlay.stack = stack;
    map_frames(&overlay, rebuilt);
    profile_visit_all(overlay.side.profile, add_stack, &overlay);
}

Profile *difference_new(DifferenceSide before, DifferenceSide after, GHashTable *rebuilt)
{
    g_autoptr(GHashTable) builds_before = unnamed_builds(before.profile);
    g_autoptr(GHashTable) builds_after = unnamed_builds(after.profile);
    find_rebuilt(builds_before, builds_after, rebuilt);
    find_rebuilt(builds_after, builds_before, rebuilt);

    Overlay overlay = {
        .into = profile_new(COLUMNS, DIFFERENCE_COLUMN_COUNT),
        .side = after,
        .value_column = DIFFERENCE_AFTER,
        .by_service = profile_has_several_services(before.profile) ||
                      profile_has_several_services(after.profile),
    };
    add_side(overlay, rebuilt);
    overlay.side = before;
    overlay.value_column = DIFFERENCE_BEFORE;
    add_side(overlay, rebuilt);
    return overlay.into;
}

/* If nothing changed, each sample falls on the later side with one chance, so that side's count is
 * binomial. The half allows for counts being whole. */
static double sampling_margin(double samples, const Noise *noise)
{
    if (!noise->sample_value)
        return 0;
    double both = noise->sample_value + noise->baseline_sample_value;
    double chance = noise->baseline_sample_value / both;
    return (STANDARD_ERRORS * sqrt(samples * chance * (1 - chance)) + 0.5) * both;
}

bool difference_is_noise(const int64_t *values, const Noise *noise)
{
    double change = difference_change(values);
    double hidden = change > 0 ? noise->baseline_hidden : noise->hidden;
    double thinning = THINNING_ERRORS * sqrt((double)values[DIFFERENCE_DOUBT] * noise->grain);
    return fabs(change) - hidden <=
           hypot(sampling_margin((double)values[DIFFERENCE_SAMPLES], noise), thinning);
}
