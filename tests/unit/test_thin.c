/* Thinning, on made-up profiles with fixed seeds. */
#include "format/pprof.h"
#include "profile/thin.h"
#include "random_profile.h"

typedef struct {
    const Profile *profile;
    int64_t totals[ROOTS][CAPTURE_COLUMN_COUNT], longest;
    double self[FUNCTIONS][CAPTURE_COLUMN_COUNT];
    size_t stacks;
} Sums;

static double thinning_error(const Profile *profile, ServiceId service, size_t column, double value)
{
    double grain = profile_grain(profile, service, column).mean;
    return sqrt(grain * MAX(fabs(value), grain));
}

static void add_up(const Sample *sample, void *context)
{
    Sums *sums = context;
    size_t root = 0;
    const char *leaf = "";
    if (sample->frame_count) {
        for (size_t i = 1; i < ROOTS; i++)
            if (g_str_equal(profile_frame(sums->profile, sample->frames[0]).function, MARKERS[i]))
                root = i;
        leaf = profile_frame(sums->profile, sample->frames[sample->frame_count - 1]).function;
    }
    g_assert_cmpstr(leaf, !=, MARKER_OTHER);
    sums->stacks++;
    for (size_t i = 0; i < profile_column_count(sums->profile); i++) {
        if (profile_column(sums->profile, i)->is_max)
            sums->longest = MAX(sums->longest, sample->values[i]);
        else
            sums->totals[root][i] += sample->values[i];
        if (*leaf == 'f')
            sums->self[g_ascii_strtoull(leaf + 1, NULL, 10)][i] += (double)sample->values[i];
    }
}

static Sums sums_of(const Profile *profile, ServiceId service)
{
    Sums sums = {.profile = profile};
    profile_visit(profile, service, add_up, &sums);
    return sums;
}

static void assert_same_totals(const Profile *whole, const Profile *thinned)
{
    g_assert_cmpuint(profile_service_count(thinned), ==, profile_service_count(whole));
    for (ServiceId service = 0; service < profile_service_count(whole); service++) {
        Sums before = sums_of(whole, service), after = sums_of(thinned, service);
        g_assert_cmpmem(after.totals, sizeof after.totals, before.totals, sizeof before.totals);
        g_assert_cmpint(after.longest, ==, before.longest);
    }
}

static size_t scalable_bytes(const Profile *profile)
{
    return profile_work_bytes(profile) - PROFILE_LEAST_WORK_BYTES;
}

static void test_totals_and_size(void)
{
    static const Shape SHAPES[] = {
        {1, 3000, 1, 20, false}, {8, 3000, 3000, 8, false}, {3, 2000, 4, 10, true},
        {2000, 4, 2, 40, false}, {1, 300, 1, 400, false},
    };
    for (uint32_t seed = 0; seed < 2 * G_N_ELEMENTS(SHAPES); seed++) {
        g_autoptr(Profile) whole = random_profile(SHAPES[seed % G_N_ELEMENTS(SHAPES)], seed);
        g_autoptr(Profile) least = profile_thinned(whole, 0);
        assert_same_totals(whole, least);
        for (unsigned step = 0; step < 4; step++) {
            double keep = 0.95 / (1 << step), wanted = keep * (double)scalable_bytes(whole);
            g_autoptr(Profile) thinned = profile_thinned(whole, keep);
            assert_same_totals(whole, thinned);
            g_assert_cmpfloat(profile_variance(thinned, COLUMN_SAMPLES), >, 0);
            g_assert_cmpfloat(scalable_bytes(thinned), <=, MAX(wanted, scalable_bytes(least)));
            g_assert_cmpfloat(scalable_bytes(thinned), >, 0.7 * wanted);
        }
        g_assert_cmpuint(scalable_bytes(least), <, scalable_bytes(whole) / 2);
    }
}

static void test_small_service_stays_whole(void)
{
    g_autoptr(Profile) whole = random_profile((Shape){20, 20000, 1, 12, false}, 1);
    g_autoptr(Profile) thinned = profile_thinned(whole, 0.5);
    Sums before = sums_of(whole, 19), after = sums_of(thinned, 19);
    g_assert_cmpuint(after.stacks, ==, before.stacks);
    g_assert_cmpmem(after.self, sizeof after.self, before.self, sizeof before.self);
    g_assert_cmpfloat(profile_grain(thinned, 19, COLUMN_CPU).mean, ==, 0);
    g_assert_cmpfloat(profile_grain(thinned, 0, COLUMN_CPU).mean, >, TICK_NS);
}

/* Over many draws, each in two steps, no function is off on average, or by more than is stated. */
static void test_unbiased_within_the_error(void)
{
    enum {
        DRAWS = 100,
        CHECKED = 40
    };
    static const size_t COLUMNS[] = {COLUMN_SAMPLES, COLUMN_CPU, COLUMN_OFFCPU};
    g_autoptr(Profile) whole = random_profile((Shape){1, 4000, 50, 4, false}, 2);
    Sums truth = sums_of(whole, 0);
    double sums[CHECKED][3] = {0}, squares[CHECKED][3] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        profile_info(whole)->start_ns++;
        g_autoptr(Profile) half = profile_thinned(whole, 0.6);
        g_autoptr(Profile) thinned = profile_thinned(half, 0.5);
        Sums seen = sums_of(thinned, 0);
        for (size_t f = 0; f < CHECKED; f++) {
            for (size_t c = 0; c < G_N_ELEMENTS(COLUMNS); c++) {
                double value = truth.self[f][COLUMNS[c]];
                double off = (seen.self[f][COLUMNS[c]] - value) /
                             thinning_error(thinned, 0, COLUMNS[c], value);
                sums[f][c] += off;
                squares[f][c] += off * off;
            }
        }
    }
    for (size_t c = 0; c < G_N_ELEMENTS(COLUMNS); c++) {
        double pooled = 0;
        for (size_t f = 0; f < CHECKED; f++) {
            g_assert_cmpfloat(fabs(sums[f][c]) / sqrt(DRAWS), <, 4);
            pooled += squares[f][c] / DRAWS / CHECKED;
        }
        g_assert_cmpfloat(pooled, <, 1);
        /* Most of the waiting is in heavy stacks, which have no error at all. */
        g_assert_true(pooled > 0.25 || COLUMNS[c] == COLUMN_OFFCPU);
    }
}

static void test_like_threads(void)
{
    enum {
        THREADS = 3000,
        EACH = 4
    };
    g_autoptr(Profile) whole = profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT);
    ServiceId service = profile_intern_service(whole, "s", NULL, 0);
    for (unsigned i = 0; i < THREADS * EACH; i++) {
        g_autofree char *tid = g_strdup_printf("%u", i / EACH);
        FrameId frame = function(whole, i % EACH, 1);
        profile_add(whole, &(Sample){service, &(Label){SCOPE_TID, tid}, 1, &frame, 1,
                                     (int64_t[]){1, TICK_NS}});
    }
    for (unsigned percent = 10; percent < 100; percent += 3) {
        g_autoptr(Profile) thinned = profile_thinned(whole, percent / 100.0);
        Sums seen = sums_of(thinned, 0);
        for (size_t f = 0; f < EACH; f++)
            g_assert_cmpfloat(fabs(seen.self[f][COLUMN_SAMPLES] - THREADS), <=,
                              4 * thinning_error(thinned, 0, COLUMN_SAMPLES, THREADS));
    }
}

/* A start line without the lines that count from it would mislead Go's compiler. */
static void assert_start_lines(const Profile *profile, bool has_lines)
{
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        Frame frame = profile_frame(profile, id);
        if (frame.kind == FRAME_NATIVE)
            g_assert_cmpuint(frame.start_line, ==,
                             has_lines ? g_ascii_strtoull(frame.function + 1, NULL, 10) + 1 : 0);
    }
}

static void test_grain_travels(void)
{
    g_autoptr(Profile) whole = random_profile((Shape){2, 2000, 1, 10, false}, 3);
    g_autoptr(Profile) thinned = profile_thinned(whole, 0.2);
    double grain = profile_grain(thinned, 1, COLUMN_CPU).mean;
    g_assert_cmpfloat(grain, >, 0);

    g_autoptr(GBytes) file = pprof_encode_file(thinned);
    g_autoptr(Profile) read = pprof_decode(file, NULL, NULL);
    g_autoptr(Profile) copy = profile_without_lines(read);
    g_assert_cmpfloat(profile_grain(copy, 1, COLUMN_CPU).mean, ==, grain);
    g_assert_cmpuint(profile_frame_count(copy), <, profile_frame_count(read));
    assert_same_totals(whole, copy);
    assert_start_lines(read, true);
    assert_start_lines(copy, false);
    profile_merge(read, whole);
    assert_start_lines(read, true);
    profile_merge(copy, whole);
    g_assert_cmpfloat_with_epsilon(profile_grain(copy, 1, COLUMN_CPU).mean, grain / 2, 1);
    g_assert_cmpfloat_with_epsilon(profile_grain(copy, 1, COLUMN_CPU).coarsest, grain, 1);
    g_assert_cmpfloat(profile_variance(whole, COLUMN_SAMPLES), ==, 0);
}

static void test_uses_its_room_and_maps_frames(void)
{
    for (uint32_t seed = 0; seed < 6; seed++) {
        g_autoptr(Profile) whole = random_profile((Shape){1 + 3 * seed, 3000, 4, 12, false}, seed);
        size_t max_bytes = profile_share_of_work(whole, 0.2 + 0.1 * seed);
        g_autofree FrameId *new_ids = NULL;
        g_autoptr(Profile) thinned =
            profile_thinned_mapping(whole, footprint_work_bytes, max_bytes, &new_ids);
        g_assert_cmpuint(profile_work_bytes(thinned), <=, max_bytes);
        g_assert_cmpuint(max_bytes - profile_work_bytes(thinned), <,
                         (max_bytes - PROFILE_LEAST_WORK_BYTES) / 16);

        size_t moved = 0;
        for (FrameId id = 0; id < profile_frame_count(whole); id++) {
            if (!new_ids[id])
                continue;
            Frame before = profile_frame(whole, id),
                  after = profile_frame(thinned, new_ids[id] - 1);
            g_assert_cmpstr(before.function, ==, after.function);
            g_assert_cmpuint(before.address, ==, after.address);
            moved++;
        }
        g_assert_cmpuint(moved, ==, profile_frame_count(thinned));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/thin/totals-and-size", test_totals_and_size);
    g_test_add_func("/thin/small-service-stays-whole", test_small_service_stays_whole);
    g_test_add_func("/thin/unbiased-within-the-error", test_unbiased_within_the_error);
    g_test_add_func("/thin/like-threads", test_like_threads);
    g_test_add_func("/thin/grain-travels", test_grain_travels);
    g_test_add_func("/thin/room-and-frame-ids", test_uses_its_room_and_maps_frames);
    return g_test_run();
}
