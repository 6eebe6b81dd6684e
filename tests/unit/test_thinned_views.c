/* Reports and differences over thinned data, and views with little memory. */
#include <stdlib.h>

#include "profile/thin.h"
#include "random_profile.h"
#include "report/diff.h"
#include "report/view_private.h"

static size_t fixed_room(G_GNUC_UNUSED size_t wanted, void *bytes)
{
    return GPOINTER_TO_SIZE(bytes);
}

static ViewOptions within(size_t bytes, ViewOptions options)
{
    options.room = fixed_room;
    options.room_context = GSIZE_TO_POINTER(bytes);
    return options;
}

static View *view_of(Profile *profile, ViewOptions options)
{
    View *view = view_new(&options, NULL);
    view_add(view, profile);
    return view;
}

/* The view, or its difference from `before`. */
static char *text_of(View *before, View *view)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(GError) error = NULL;
    if (before)
        diff_write(before, view, out, &error);
    else
        view_write(view, out, &error);
    g_assert_no_error(error);
    fclose(out);
    return text;
}

static char *report(Profile *profile, ViewOptions options)
{
    g_autoptr(View) view = view_of(profile, options);
    return text_of(NULL, view);
}

static double number_after(const char *text, const char *words)
{
    const char *at = strstr(text, words);
    g_assert_nonnull(at);
    return g_ascii_strtod(at + strlen(words), NULL);
}

static void test_every_report_tells(void)
{
    static const ViewFormat FORMATS[] = {FORMAT_TOP, FORMAT_TREE, FORMAT_TIMELINE, FORMAT_HTML};
    g_autoptr(Profile) whole = random_profile((Shape){1, 5000, 1, 8, false}, 1);
    g_autoptr(Profile) thinned = profile_thinned(whole, 0.1);
    double hz = NS_PER_S / (TICK_NS + profile_grain(thinned, 0, COLUMN_CPU).mean);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        g_autofree char *fresh = report(whole, (ViewOptions){.format = FORMATS[i]});
        g_assert_true(strstr(fresh, "% of stacks complete") && !strstr(fresh, "Thinned"));
        g_autofree char *text = report(thinned, (ViewOptions){.format = FORMATS[i]});
        g_assert_null(strstr(text, "% of stacks complete"));
        g_assert_cmpfloat_with_epsilon(number_after(text, "an effective "), hz, hz / 20);
    }
    g_autofree char *waits = report(thinned, (ViewOptions){.type = "offcpu"});
    g_assert_nonnull(strstr(waits, "Thinned to one stack for every"));
}

static const FunctionRow *row_like(const FunctionIndex *index, const FunctionRow *like)
{
    static const FunctionRow NONE;
    for (size_t i = 0; i < index->function_count; i++)
        if (g_str_equal(index->functions[i].name, like->name))
            return &index->functions[i];
    return &NONE;
}

/* The view thins many times, in the middle of profiles, of which some were thinned before. */
static void test_small_view_is_right_within_its_error(void)
{
    g_autoptr(View) whole = view_new(&(ViewOptions){.format = FORMAT_TREE}, NULL);
    ViewOptions options = within(MIB, (ViewOptions){.format = FORMAT_TREE});
    g_autoptr(View) small = view_new(&options, NULL);
    for (uint32_t seed = 0; seed < 6; seed++) {
        g_autoptr(Profile) window = random_profile((Shape){1, 8000, 1, 30, false}, seed);
        g_autoptr(Profile) stored = profile_thinned(window, seed % 2 ? 1 : 0.3);
        view_add(whole, window);
        view_add(small, stored);
        g_assert_cmpuint(profile_bytes(small->kept), <, MIB / 3 * 2);
    }
    g_autofree char *text = text_of(NULL, small);
    double error = number_after(text, "right within ") / 100 * (double)whole->total;
    g_assert_cmpfloat(error, <, 0.15 * (double)whole->total);

    g_auto(FunctionIndex) truth = function_index_make(whole->kept);
    g_auto(FunctionIndex) seen = function_index_make(small->kept);
    g_assert_cmpint(seen.scopes->total[KEPT_VALUE], ==, whole->total);
    g_assert_cmpint(seen.scopes->total[KEPT_COUNT], ==, whole->ledger.taken);
    for (const FunctionRow *row = truth.functions; row < truth.functions + truth.function_count;
         row++) {
        g_assert_cmpfloat(llabs(row_like(&seen, row)->self[0] - row->self[0]), <, error);
        g_assert_cmpfloat(llabs(row_like(&seen, row)->total[0] - row->total[0]), <, error);
    }
}

static void test_services_stay_exact_under_by(void)
{
    g_autoptr(Profile) profile = random_profile((Shape){5, 8000, 1, 30, false}, 1);
    ViewOptions options = {.by = "service"};
    g_autofree char *whole = report(profile, options);
    g_autofree char *small = report(profile, within(MIB, options));
    g_assert_nonnull(strstr(small, "Thinned"));
    *strstr(whole, "SELF") = '\0';
    g_assert_nonnull(strstr(small, strstr(whole, "TOTAL%")));
}

static void test_timeline_coarsens(void)
{
    ViewOptions options = {.format = FORMAT_TIMELINE, .max_nodes = 1};
    g_autoptr(View) whole = view_new(&options, NULL);
    options = within(MIB, options);
    g_autoptr(View) small = view_new(&options, NULL);
    g_autoptr(Profile) window = random_profile((Shape){100, 4, 1, 1, false}, 1);
    for (int64_t step = 1; step <= 600; step++) {
        *profile_info(window) =
            (ProfileInfo){step * 15 * NS_PER_S, 10 * NS_PER_S, .period_ns = TICK_NS};
        view_add(whole, window);
        view_add(small, window);
    }
    g_assert_cmpuint(timeline_bytes(whole->timeline), >, MIB);
    g_assert_cmpuint(timeline_bytes(small->timeline), <, MIB / 2);
    g_autofree char *expected = text_of(NULL, whole);
    g_autofree char *text = text_of(NULL, small);
    g_assert_cmpstr(text, ==, expected);
}

static void test_too_many_services_are_refused(void)
{
    g_autoptr(Profile) profile = random_profile((Shape){5000, 4, 1, 1, false}, 1);
    g_autoptr(View) view = view_of(profile, within(MIB, (ViewOptions){0}));
    g_autoptr(GError) error = NULL;
    g_assert_false(view_check(view, &error));
    g_assert_nonnull(strstr(error->message, "smolder dump"));
    g_assert_cmpuint(profile_bytes(view->kept), <, MIB);
}

/* The rows that a difference does not mark as noise. */
static char *real_changes(Profile *before, Profile *after, char *type)
{
    ViewOptions options = {.for_diff = true, .max_nodes = 100000, .type = type, .sort = "self"};
    g_autoptr(View) earlier = view_of(before, options);
    g_autoptr(View) later = view_of(after, options);
    g_autofree char *text = text_of(earlier, later);
    g_auto(GStrv) lines = g_strsplit(strstr(text, "CHANGE"), "\n", -1);
    g_assert_cmpuint(g_strv_length(lines), >, FUNCTIONS);
    g_autoptr(GRegex) unmarked =
        g_regex_new(" [-+][0-9.]+( [a-zµ]+)?(?![0-9.]|( [a-zµ]+)?~) ", 0, 0, NULL);
    GString *real = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        if (g_regex_match(unmarked, *line, 0, NULL))
            g_string_append_printf(real, "%s;", strrchr(*line, ' ') + 1);
    return g_string_free(real, false);
}

static void test_diff_of_the_same_samples(void)
{
    for (uint32_t seed = 0; seed < 8; seed++) {
        g_autoptr(Profile) fresh = random_profile((Shape){3, 6000, 1, 6, false}, seed);
        profile_info(fresh)->duration_ns = 100 * NS_PER_S;
        g_autoptr(Profile) thinned = profile_thinned(fresh, 0.8 / (1 << seed));
        g_autofree char *aged = real_changes(thinned, fresh, NULL);
        g_autofree char *waits = real_changes(fresh, thinned, "offcpu");
        g_assert_cmpstr(aged, ==, "");
        g_assert_cmpstr(waits, ==, "");
    }
}

/* A small service's change is not lost in a large one's grain. */
static void test_diff_sees_a_real_change(void)
{
    g_autoptr(Profile) fresh = random_profile((Shape){1, 20000, 1, 6, false}, 1);
    profile_info(fresh)->duration_ns = 100 * NS_PER_S;
    FrameId frame = profile_intern_frame(fresh, &(Frame){.function = "grew"});
    int64_t values[CAPTURE_COLUMN_COUNT] = {20, 20 * TICK_NS};
    Sample sample = {profile_intern_service(fresh, "small", NULL, 0), NULL, 0, &frame, 1, values};
    profile_add(fresh, &sample);
    g_autoptr(Profile) thinned = profile_thinned(fresh, 0.02);
    g_assert_cmpfloat(profile_grain(thinned, 0, COLUMN_SAMPLES).mean, >, 60);
    for (int i = 0; i < 3; i++)
        profile_add(fresh, &sample);
    g_autofree char *real = real_changes(thinned, fresh, NULL);
    g_assert_cmpstr(real, ==, "small;grew;");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/thinned/every-report-tells", test_every_report_tells);
    g_test_add_func("/thinned/small-view", test_small_view_is_right_within_its_error);
    g_test_add_func("/thinned/by-service", test_services_stay_exact_under_by);
    g_test_add_func("/thinned/timeline", test_timeline_coarsens);
    g_test_add_func("/thinned/too-many-services", test_too_many_services_are_refused);
    g_test_add_func("/thinned/diff-same", test_diff_of_the_same_samples);
    g_test_add_func("/thinned/diff-real", test_diff_sees_a_real_change);
    return g_test_run();
}
