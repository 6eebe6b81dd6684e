/* The pusher's parts that need no server. The rest is in tests/e2e. */
#include <glib/gstdio.h>

#include "base/secret_file.h"
#include "format/pprof.h"
#include "push/answer.h"
#include "push/places.h"
#include "push/schedule.h"
#include "push/series.h"
#include "push/settings.h"
#include "tests/unit/made_up_window.h"

static void add_value(const Sample *sample, void *total)
{
    *(int64_t *)total += sample->values[0];
}

static int64_t part_total(const Series *whole, unsigned part)
{
    g_autoptr(PprofEncoder) encoder = pprof_encoder_new(whole->window);
    g_autoptr(GBytes) bytes = part_encode(encoder, whole, part, NULL, SIZE_MAX);
    g_autoptr(Profile) profile = pprof_decode(bytes, NULL, NULL);
    int64_t total = 0;
    profile_visit(profile, 0, add_value, &total);
    return total;
}

static void test_halves_add_up(void)
{
    g_autoptr(Profile) window = made_up_window((WindowSpec){.services = 1, .samples = 101});
    g_autoptr(GArray) series = series_list(window, &(Rest){0});
    const Series *whole = &g_array_index(series, Series, 0);
    g_assert_cmpint(part_total(whole, WHOLE_SERIES), ==, 101 * MADE_UP_PERIOD_NS);
    for (unsigned part = WHOLE_SERIES; part < 32; part++)
        g_assert_cmpint(part_total(whole, part), ==,
                        part_total(whole, 2 * part) + part_total(whole, 2 * part + 1));
}

/* Every kind of frame and field, which the history's file must give back for the bytes to match. */
static void add_odd_stacks(Profile *window)
{
    const Frame frames[] = {
        {.function = MARKER_INCOMPLETE, .kind = FRAME_MARKER},
        {.function = "a.out+0x1200", .module = "/a.out", .address = 0x1200, .unnamed = true},
        {.function = "run",
         .system_name = "_Z3runv",
         .module = "/a.out",
         .address = 0x40,
         .line = 3},
        {.function = "step",
         .file = "\xff.h",
         .module = "/a.out",
         .address = 0x40,
         .inlined = true},
        {.function = "main", .file = "app.py", .line = 7, .kind = FRAME_PYTHON},
        {.function = "JS:*fib", .address = 0x7f0000001000, .kind = FRAME_JIT},
        {.function = "schedule",
         .module = "[kernel]",
         .address = 0xffffffff81000000,
         .kind = FRAME_KERNEL},
    };
    FrameId ids[G_N_ELEMENTS(frames)];
    for (size_t i = G_N_ELEMENTS(frames); i-- > 0;)
        ids[i] = profile_intern_frame(window, &frames[i]);
    for (size_t depth = G_N_ELEMENTS(frames); depth > 0; depth--)
        profile_add(
            window,
            &(Sample){.frames = ids, .frame_count = depth, .values = (int64_t[]){1, 2, 3, 4, 4}});
}

static void test_same_bytes_from_disk(void)
{
    static const char *const scopes[] = {SCOPE_THREAD, NULL};
    g_autoptr(Profile) fresh = made_up_window(
        (WindowSpec){.start_ns = NS_PER_S, .services = 4, .samples = 200, .off_cpu = true});
    add_odd_stacks(fresh);
    g_autoptr(GBytes) file = window_encode(fresh);
    g_autoptr(Profile) reread = window_decode(file, NULL);

    const Rest rest = {.marks = "onon"};
    g_autoptr(GArray) before = series_list(fresh, &rest), after = series_list(reread, &rest);
    g_assert_cmpuint(after->len, ==, 6);
    /* What one encoder has written before must leave no trace. */
    g_autoptr(PprofEncoder) used = pprof_encoder_new(fresh);
    for (guint i = 0; i < after->len; i++) {
        const Series *a = &g_array_index(before, Series, i), *b = &g_array_index(after, Series, i);
        g_assert_cmpuint(a->key, ==, b->key);
        for (unsigned part = WHOLE_SERIES; part < 8; part++) {
            g_autoptr(PprofEncoder) unused = pprof_encoder_new(reread);
            g_autoptr(GBytes) first = part_encode(used, a, part, scopes, SIZE_MAX);
            g_autoptr(GBytes) again = part_encode(unused, b, part, scopes, SIZE_MAX);
            g_assert_true(g_bytes_equal(first, again));
        }
    }
}

static void test_receipts(void)
{
    g_autoptr(Receipts) receipts =
        receipts_parse("smolder-delivery 1\nprofiles 3\nsplit 0a 1\nsent 0a 2\n\x01\nsent 0a "
                       "2\nrejected 0b 1\nsent 0c 1");
    g_assert_cmpint(receipts_state(receipts, 0xa, 2), ==, PART_SENT);
    g_assert_cmpint(receipts_state(receipts, 0xb, 1), ==, PART_REJECTED);
    g_assert_cmpint(receipts_state(receipts, 0xc, 1), ==, PART_OPEN);
    g_assert_cmpuint(receipts->open_count, ==, 2);
    g_assert_null(receipts_parse("smolder-delivery 3\n"));
}

static void test_notes_keep_the_rest(void)
{
    Rest written = {"non", (Label[]){{"env", "a b%\n"}}, 1};
    g_autofree char *notes = receipts_first_notes(3, &written);
    g_autoptr(Receipts) receipts = receipts_parse(notes);
    const Rest *rest = &receipts->rest;
    g_assert_cmpstr(rest->marks, ==, "non");
    g_assert_cmpuint(rest->label_count, ==, 1);
    g_assert_cmpstr(rest->labels[0].value, ==, "a b%\n");
    g_assert_cmpuint(receipts->open_count, ==, 3);
}

static void add_service(Profile *window, const char *name, int64_t samples)
{
    FrameId frame = profile_intern_frame(window, &(Frame){.function = "main"});
    if (samples)
        profile_add(window, &(Sample){profile_intern_service(window, name, NULL, 0),
                                      .frames = &frame, .frame_count = 1,
                                      .values = (int64_t[]){samples, samples * MADE_UP_PERIOD_NS}});
}

/* 300 services that each get `mean` samples by chance. */
static Profile *crowded_window(GRand *random, double mean)
{
    Profile *window = made_up_window((WindowSpec){0});
    for (int i = 0; i < 300; i++) {
        int samples = 0;
        for (int tick = 0; tick < 100; tick++)
            samples += g_rand_double(random) < mean / 100;
        g_autofree char *name = g_strdup_printf("quiet%d", i);
        add_service(window, name, samples);
    }
    return window;
}

/* Adds the names that the window is pushed under to `names`, and checks its total. */
static void push_window(Places *places, unsigned place_count, const Profile *window,
                        GHashTable *names)
{
    g_autofree char *marks = places_assign(places, window, place_count);
    g_autoptr(GArray) list = series_list(window, &(Rest){.marks = marks});
    g_assert_cmpuint(list->len, <=, place_count + 1);
    int64_t pushed = 0;
    for (guint i = 0; i < list->len; i++) {
        const Series *series = &g_array_index(list, Series, i);
        g_hash_table_add(names, g_strdup(series->name));
        pushed += part_total(series, WHOLE_SERIES);
    }
    g_assert_cmpint(pushed, ==, profile_ledger(window).taken * MADE_UP_PERIOD_NS);
}

static GHashTable *names_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void test_chance_moves_no_place_and_a_busy_newcomer_gets_one(void)
{
    const double means[] = {0.5, 2, 30};
    for (size_t i = 0; i < G_N_ELEMENTS(means); i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(i);
        g_autoptr(Places) places = places_new();
        g_autoptr(GHashTable) names = names_new();
        for (int turn = 0; turn < 60; turn++) {
            g_autoptr(Profile) window = crowded_window(random, means[i]);
            push_window(places, 256, window, names);
        }
        g_assert_cmpuint(g_hash_table_size(names), ==, 256 + 1);

        g_autoptr(Profile) window = crowded_window(random, means[i]);
        add_service(window, "busy", 15 * 49 * 2);
        push_window(places, 256, window, names);
        g_assert_true(g_hash_table_contains(names, "busy"));
        g_assert_cmpuint(g_hash_table_size(names), ==, 256 + 2);
    }
}

/* Pushes a window of the services a, b and c. Returns whether `name` has a place in it. */
static bool is_named(Places *places, unsigned place_count, const int samples[3], const char *name)
{
    g_autoptr(Profile) window = made_up_window((WindowSpec){0});
    for (int i = 0; i < 3; i++)
        add_service(window, (char[]){'a' + i, '\0'}, samples[i]);
    g_autoptr(GHashTable) names = names_new();
    push_window(places, place_count, window, names);
    return g_hash_table_contains(names, name);
}

static void test_services_that_take_turns_keep_their_places(void)
{
    g_autoptr(Places) places = places_new();
    for (int turn = 0; turn < 60; turn++) {
        int samples[3] = {0};
        samples[turn % 3] = 700;
        g_assert_false(is_named(places, 2, samples, "c"));
    }
}

static void test_a_silent_service_gives_up_its_place(void)
{
    g_autoptr(Places) places = places_new();
    g_assert_true(is_named(places, 1, (int[]){700, 0, 0}, "a"));
    for (int silent = 1; silent <= 40; silent++)
        g_assert_cmpint(is_named(places, 1, (int[]){0, 1, 0}, "b"), ==, silent == 40);
}

static void test_a_lower_limit_keeps_the_heaviest(void)
{
    g_autoptr(Places) places = places_new();
    g_assert_true(is_named(places, 3, (int[]){10, 12, 11}, "a"));
    g_assert_true(is_named(places, 1, (int[]){10, 12, 11}, "b"));
}

static void test_a_service_that_a_rule_calls_other_joins_the_rest(void)
{
    g_autoptr(Profile) window = made_up_window((WindowSpec){0});
    add_service(window, "other", 5);
    add_service(window, "light", 1);
    g_autoptr(Places) places = places_new();
    g_autofree char *marks = places_assign(places, window, 1);
    g_autoptr(GArray) list = series_list(window, &(Rest){.marks = marks});
    g_assert_cmpuint(list->len, ==, 1);
    g_assert_cmpint(part_total((Series *)list->data, WHOLE_SERIES), ==, 6 * MADE_UP_PERIOD_NS);
}

static Delivery *add(Schedule *schedule)
{
    Delivery *delivery = delivery_new(&(WindowName){0}, receipts_parse(""));
    g_ptr_array_add(schedule->deliveries, delivery);
    return delivery;
}

static void test_order(void)
{
    Schedule schedule;
    schedule_init(&schedule);
    Delivery *oldest = add(&schedule), *old = add(&schedule), *fresh = add(&schedule);
    fresh->due_ns = 5;
    fresh->fresh_until_ns = 100;
    int64_t wake_ns;
    g_assert_true(schedule_next(&schedule, 0, &wake_ns) == oldest);
    g_assert_true(schedule_next(&schedule, 5, &wake_ns) == fresh);

    schedule_failed(&schedule, oldest, 5, 0, NS_PER_S);
    schedule_defer(oldest, 5, NS_PER_S);
    g_assert_true(schedule_next(&schedule, 6, &wake_ns) == fresh);
    g_assert_null(schedule_next(&schedule, 100, &wake_ns));
    g_assert_true(schedule_next(&schedule, 60 * NS_PER_S, &wake_ns) == old);
    schedule_clear(&schedule);
}

static void test_backoff(void)
{
    Schedule schedule;
    schedule_init(&schedule);
    Delivery *delivery = add(&schedule);
    int64_t max_ns = 60 * NS_PER_S, previous_ns = 0;
    for (unsigned i = 0; i < 100; i++) {
        int64_t ceiling_ns = i < 7 ? NS_PER_S / 2 << i : max_ns, wake_ns;
        schedule_failed(&schedule, delivery, 0, 0, max_ns);
        g_assert_null(schedule_next(&schedule, 0, &wake_ns));
        g_assert_cmpint(wake_ns, >=, ceiling_ns / 2);
        g_assert_cmpint(wake_ns, <=, ceiling_ns);
        g_assert_cmpint(wake_ns, !=, previous_ns);
        previous_ns = wake_ns;
    }
    schedule_clear(&schedule);
}

#define OUTSIDE(time, bounds)                                                                      \
    "profile with labels '{a=\"ends at\"}' is outside of ingestion window (profile timestamp: "    \
    "2026-03-01 " time " +0000 UTC, the ingestion window " bounds ")"
#define STARTS "starts at 2026-03-01 02:00:00.25 +0000 UTC"
#define ENDS "ends at 2026-03-01 03:10:00.25 +0000 UTC"

static void test_verdicts(void)
{
    static const struct {
        long status;
        const char *body;
        Verdict verdict;
    } cases[] = {
        {204, "", VERDICT_STORED},
        {200, "\n<!DOCTYPE html><title>Sign in</title>", VERDICT_RETRY},
        {400, "{\"message\": \"uncompressed profile payload size exceeds limit of 1 MB\"}",
         VERDICT_TOO_LARGE},
        {422,
         "{\"message\": \"parsing IngestInput-pprof failed decompressed size exceeds maximum\"}",
         VERDICT_TOO_LARGE},
        {400, "bad", VERDICT_REFUSED},
        {400, "Client sent an HTTP request to an HTTPS server.", VERDICT_RETRY},
        {400, "{\"message\": \"invalid label SSL-mode\"}", VERDICT_REFUSED},
        {400, OUTSIDE("01:00:00", STARTS " and " ENDS), VERDICT_TOO_OLD},
        {400, OUTSIDE("01:00:00", STARTS), VERDICT_TOO_OLD},
        {400, OUTSIDE("03:10:00.3", STARTS " and " ENDS), VERDICT_TOO_NEW},
        {422, OUTSIDE("03:10:00.25", ENDS), VERDICT_TOO_NEW},
        {400, OUTSIDE("03:10:00", ""), VERDICT_RETRY},
        {400, "outside of ingestion window", VERDICT_RETRY},
        {403, "", VERDICT_RETRY},
        {408, "", VERDICT_RETRY},
        {422, "{\"message\": \"unknown: rpc error: code = Unavailable\"}", VERDICT_RETRY},
        {422, "{\"message\": \"parsing IngestInput-pprof failed\"}", VERDICT_REFUSED},
        {502, "\xff[1, 2", VERDICT_RETRY},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Answer answer = answer_from_reply(cases[i].status, cases[i].body, (const char *[]){NULL});
        g_assert_cmpint(answer.verdict, ==, cases[i].verdict);
        g_assert_true(g_utf8_validate(answer.message, -1, NULL));
    }
}

static void test_secret_of_two_lines(void)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_assert_true(g_file_set_contents(path, "hunter2\r\nX-Injected: 1\n", -1, NULL));
    g_autoptr(GError) error = NULL;
    g_assert_null(read_secret(path, &error));
    g_assert_nonnull(strstr(error->message, "one line"));
    g_unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/push/halves_add_up", test_halves_add_up);
    g_test_add_func("/push/same_bytes_from_disk", test_same_bytes_from_disk);
    g_test_add_func("/push/receipts", test_receipts);
    g_test_add_func("/push/notes_keep_the_rest", test_notes_keep_the_rest);
    g_test_add_func("/push/chance_moves_no_place_and_a_busy_newcomer_gets_one",
                    test_chance_moves_no_place_and_a_busy_newcomer_gets_one);
    g_test_add_func("/push/services_that_take_turns_keep_their_places",
                    test_services_that_take_turns_keep_their_places);
    g_test_add_func("/push/a_silent_service_gives_up_its_place",
                    test_a_silent_service_gives_up_its_place);
    g_test_add_func("/push/a_lower_limit_keeps_the_heaviest",
                    test_a_lower_limit_keeps_the_heaviest);
    g_test_add_func("/push/a_service_that_a_rule_calls_other_joins_the_rest",
                    test_a_service_that_a_rule_calls_other_joins_the_rest);
    g_test_add_func("/push/order", test_order);
    g_test_add_func("/push/backoff", test_backoff);
    g_test_add_func("/push/verdicts", test_verdicts);
    g_test_add_func("/push/secret_of_two_lines", test_secret_of_two_lines);
    return g_test_run();
}
