#include "control/span.h"
#include "format/pprof.h"
#include "history/stored.h"
#include "tests/unit/history_rig.h"

static void test_span(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 8, SMALL);
    restart(host);
    assert_whole(host);
    g_assert_cmpuint(look(host->history, EPOCH + MINUTE, EPOCH + MINUTE + 16 * NS_PER_S).windows,
                     ==, 2);
    g_assert_cmpint(history_stats(host->history).oldest_ns, ==, EPOCH);
    g_assert_cmpint(history_stats(host->history).newest_ns, ==, EPOCH + 2 * MINUTE);
}

static bool see_two(Profile *window, size_t index, size_t count, void *context)
{
    return see(window, index, count, context) && index < 1;
}

static void test_visit_ends_early(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 8, SMALL);
    Seen seen = {0};
    history_visit(&(Span){host->history, 0, INT64_MAX, READ_FULLY}, see_two, &seen);
    g_assert_cmpuint(seen.windows, ==, 2);
}

static bool count_stored(G_GNUC_UNUSED StoredWindow *window, G_GNUC_UNUSED size_t index,
                         G_GNUC_UNUSED size_t count, void *visits)
{
    ++*(unsigned *)visits;
    return true;
}

/* In the second round it closes between the copy and the visit, with a start that differs a bit. */
static void test_open_window_is_visited_once(Host *host, G_GNUC_UNUSED const void *data)
{
    WindowSpec spec = {.duration_ns = MINUTE, .services = 1, .samples = 10};
    append(host, 2, spec);
    spec.start_ns = host->now_ns + 40;
    for (unsigned closes = 0; closes < 2; closes++) {
        OpenWindow open = {made_up_window(spec), history_stats(host->history).newest_number};
        append(host, closes, spec);
        unsigned visits = 0;
        Span span = {host->history, 0, INT64_MAX, READ_FULLY};
        g_auto(Lease) work = {.account = ACCOUNT_WORK};
        g_assert_true(span_visit_live(&span, open, &work, count_stored, &visits, NULL));
        g_assert_cmpuint(visits, ==, 3);
    }
}

static void test_lock(Host *host, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(history_open(&(HistoryOptions){.state_dir = host->state}, &error));
    g_assert_nonnull(strstr(error->message, "another daemon"));
}

/* Each state that a crash can leave: the result half written, then each number of sources gone. */
static void test_crash_in_merge(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 4, SMALL);
    let_an_hour_pass(host);
    shell(host, "cp -r history before");
    history_maintain(host->history);
    g_assert_cmpuint(history_stats(host->history).windows, ==, 2);
    shell(host, "cp history/*1-0000000004-1-* .; rm -r history; cp -r before history;"
                "head -c 99 *.pb.gz > history/$(ls *.pb.gz).AbCdEf");
    restart(host);
    assert_whole(host);
    shell(host, "diff -r before history");

    for (int gone = 0; gone < 4; gone++) {
        g_autofree char *script = g_strdup_printf(
            "cp *.pb.gz history; cp $(ls before/* | sed -n %d,4p) history", gone + 1);
        shell(host, script);
        g_autoptr(History) reader = open_state(host->state, (HistoryOptions){.read_only = true});
        g_assert_cmpuint(look(reader, 0, INT64_MAX).taken, ==, host->taken);
        restart(host);
        assert_whole(host);
        shell(host, "test $(ls history | wc -l) = 2");
    }
}

static void test_waiting_window(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 1, SMALL);
    outbox_set_greeter(host->history, always_wait, NULL);
    append(host, 1, SMALL);
    outbox_set_greeter(host->history, NULL, NULL);
    append(host, 6, SMALL);
    let_an_hour_pass(host);
    history_maintain(host->history);
    g_assert_cmpuint(look(host->history, EPOCH, EPOCH + MINUTE).windows, ==, 3);
    g_assert_cmpuint(look(host->history, EPOCH + MINUTE, EPOCH + 2 * MINUTE).windows, ==, 1);

    WindowName name;
    g_free(outbox_next(host->history, 0, &name));
    shell(host, "printf 'a line cut sho' >> $(ls history/*.pending)");
    restart(host);
    outbox_note(host->history, &name, "second\n");
    restart(host);
    g_autofree char *notes = outbox_next(host->history, 0, &name);
    g_assert_cmpstr(notes, ==, "first\nsecond\n");

    outbox_settle(host->history, &name);
    restart(host);
    history_maintain(host->history);
    g_assert_cmpuint(look(host->history, EPOCH, EPOCH + MINUTE).windows, ==, 1);
    assert_whole(host);
}

static void test_reader_beside_merges(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 8, SMALL);
    let_an_hour_pass(host);
    History *reader = open_state(host->state, (HistoryOptions){.read_only = true});
    history_maintain(host->history);
    g_assert_cmpuint(look(reader, 0, INT64_MAX).taken, ==, host->taken);
    history_free(reader);
    history_maintain(host->history);
    g_assert_cmpuint(history_stats(host->history).windows, ==, 3);
}

static void test_clock_step(Host *host, G_GNUC_UNUSED const void *data)
{
    for (int step = 0; step < 3; step++) {
        host->now_ns = EPOCH + (step == 1 ? 2 * HOUR : 0);
        live(host, 6, SMALL);
        restart(host);
    }
    host->now_ns += 3650 * DAY;
    live(host, 1, SMALL);
    g_assert_cmpuint(history_stats(host->history).windows, ==, 19);

    let_an_hour_pass(host);
    history_maintain(host->history);
    assert_whole(host);
    g_assert_cmpint(look(host->history, 0, EPOCH + DAY).longest_ns, ==, MINUTE);
}

static void test_damage(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 8, SMALL);
    let_an_hour_pass(host);
    shell(host, "truncate -s 100 history/0000000002-*; truncate -s 0 history/0000000006-*; touch "
                "history/notes.txt");
    restart(host);
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*/0000000002-*set aside*");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*/0000000006-*set aside*");
    live(host, 4, SMALL);
    g_test_assert_expected_messages();

    host->taken -= 2 * SMALL.services * SMALL.samples;
    restart(host);
    assert_whole(host);
    g_assert_cmpuint(history_stats(host->history).damaged, ==, 2);
    shell(host, "test -s history/0000000002-*.damaged; test -e history/notes.txt");
}

static bool check_stored(StoredWindow *window, G_GNUC_UNUSED size_t index,
                         G_GNUC_UNUSED size_t count, void *sound)
{
    *(unsigned *)sound += stored_check(window);
    return true;
}

static void test_damage_is_seen_without_unpacking(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 3, SMALL);
    shell(host,
          "printf xyzzy | dd bs=1 seek=300 conv=notrunc status=none of=$(ls history/0*2-0*2-*)");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*/0000000002-*set aside*");
    unsigned sound = 0;
    history_visit_stored(&(Span){host->history, 0, INT64_MAX, READ_FULLY}, check_stored, &sound);
    g_test_assert_expected_messages();
    g_assert_cmpuint(sound, ==, 2);
}

static void test_later_format(void)
{
    g_autoptr(Profile) window = made_up_window(SMALL);
    g_autoptr(GBytes) bytes = pprof_encode(window, (const char *[]){"smolder-history 3", NULL});
    g_autoptr(GError) error = NULL;
    g_assert_null(window_decode(bytes, &error));
    g_assert_nonnull(strstr(error->message, "\"smolder-history 3\""));
}

/* A file in the folder's place fails every write, even for root. */
static void test_unwritable(Host *host, G_GNUC_UNUSED const void *data)
{
    shell(host, "rmdir history; touch history");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "cannot write the history*");
    live(host, 4, SMALL);
    assert_whole(host);
    live(host, 20, SMALL);
    g_test_assert_expected_messages();
    HistoryStats stats = history_stats(host->history);
    g_assert_cmpuint(stats.dropped, >, 0);
    g_assert_cmpuint(stats.dropped + stats.in_memory, ==, 24);

    shell(host, "rm history");
    live(host, 1, SMALL);
    restart(host);
    host->taken -= stats.dropped * SMALL.services * SMALL.samples;
    assert_whole(host);
}

static void test_unwritten_are_thinned_first(Host *host, G_GNUC_UNUSED const void *data)
{
    shell(host, "rmdir history; touch history");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "cannot write the history*");
    WindowSpec spec = {.duration_ns = 15 * NS_PER_S, .services = 2, .samples = 150};
    outbox_set_greeter(host->history, always_wait, NULL);
    live(host, 1, spec);
    outbox_set_greeter(host->history, NULL, NULL);
    live(host, 5, spec);
    assert_whole(host);
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).thinned, ==, 5);
    g_assert_cmpuint(look(host->history, 0, EPOCH + 1).thinned, ==, 0);
    g_assert_cmpuint(memory_leased(ACCOUNT_UNWRITTEN), >, MAX_UNWRITTEN / 2);
    g_assert_cmpuint(memory_leased(ACCOUNT_UNWRITTEN), <=, MAX_UNWRITTEN);

    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "the history loses 6 windows, from * to *");
    g_clear_pointer(&host->history, history_free);
    g_test_assert_expected_messages();
    g_assert_cmpuint(memory_leased(ACCOUNT_UNWRITTEN), ==, 0);
}

static void test_unwritten_outlast_a_query(Host *host, G_GNUC_UNUSED const void *data)
{
    shell(host, "rmdir history; touch history");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "cannot write the history*");
    WindowSpec spec = {.duration_ns = 15 * NS_PER_S, .services = 2, .samples = 150};
    Lease query = {.account = ACCOUNT_WORK};
    g_assert_true(lease_resize(&query, memory_room(ACCOUNT_WORK)));
    while (memory_leased(ACCOUNT_UNWRITTEN) <= MAX_UNWRITTEN) {
        live(host, 1, spec);
        assert_whole(host);
    }
    lease_end(&query);
    live(host, 1, spec);
    g_assert_cmpuint(memory_leased(ACCOUNT_UNWRITTEN), <=, MAX_UNWRITTEN);
    assert_whole(host);
    shell(host, "rm history");
}

static void test_unwritten_get_a_last_try(Host *host, G_GNUC_UNUSED const void *data)
{
    shell(host, "rmdir history; touch history");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "cannot write the history*");
    live(host, 3, SMALL);
    shell(host, "rm history");
    restart(host);
    assert_whole(host);
}

static void test_format_2(void)
{
    g_autoptr(History) history =
        open_state("tests/fixtures/state-2", (HistoryOptions){.read_only = true});
    Seen all = look(history, 0, INT64_MAX), brief = {0};
    history_visit(&(Span){history, 0, INT64_MAX, READ_SUMMARIES}, see, &brief);
    g_assert_cmpuint(all.windows, ==, 3);
    g_assert_cmpuint(all.thinned, ==, 1);
    g_assert_cmpfloat(all.coarsest_grain, ==, 249);
    g_assert_cmpuint(all.with_lines, ==, 1);
    g_assert_cmpuint(all.taken, ==, 3220);
    g_assert_cmpuint(brief.taken, ==, all.taken);
    g_assert_cmpuint(brief.thinned, ==, 2);

    WindowName name;
    g_autofree char *notes = outbox_next(history, 0, &name);
    g_autoptr(StoredWindow) stored = stored_open(history, &name);
    g_autoptr(Profile) window = stored_load(stored);
    g_assert_cmpuint(profile_ledger(window).taken, ==, 20);
}

static void test_format_1_ages_on(Host *host, G_GNUC_UNUSED const void *data)
{
    g_autofree char *fixture = g_canonicalize_filename("tests/fixtures/state-1/history", NULL);
    g_autofree char *script = g_strdup_printf("cp -r '%s' .", fixture);
    shell(host, script);
    restart(host);
    Seen old = look(host->history, 0, INT64_MAX);
    host->taken = old.taken;
    host->now_ns = history_stats(host->history).newest_ns + DAY;
    live(host, 8, (WindowSpec){.duration_ns = DAY});

    WindowName name;
    g_free(outbox_next(host->history, 0, &name));
    g_autoptr(StoredWindow) stored = stored_open(host->history, &name);
    g_autoptr(Profile) waiting = stored_load(stored);
    g_assert_cmpuint(stored_read_bytes(stored), >, profile_bytes(waiting));
    outbox_settle(host->history, &name);
    history_maintain(host->history);
    Seen aged = look(host->history, 0, name.end_ns);
    g_assert_cmpuint(aged.windows, ==, 1);
    g_assert_cmpuint(aged.thinned, ==, 0);
    assert_whole(host);
}

static void test_what_was_pruned_stays_marked(Host *host, G_GNUC_UNUSED const void *data)
{
    g_autofree char *path = g_canonicalize_filename("tests/fixtures/state-1-pruned/history", NULL);
    g_autofree char *script = g_strdup_printf("cp -r '%s' .", path);
    shell(host, script);
    host->max_bytes = 20 * KIB;
    restart(host);
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).pruned, ==, 1066);
    host->now_ns = history_stats(host->history).newest_ns + DAY;
    live(host, 2, SMALL);
    Seen aged = look(host->history, 0, host->now_ns - DAY);
    g_assert_cmpuint(aged.thinned, ==, 1);
    g_assert_cmpuint(aged.taken, ==, 1600);
    g_assert_cmpfloat_with_epsilon(aged.pruned, 1066, 100);
}

static void test_format_1(void)
{
    g_autoptr(History) history =
        open_state("tests/fixtures/state-1", (HistoryOptions){.read_only = true});
    Seen seen = look(history, 0, INT64_MAX);
    g_assert_cmpuint(seen.windows, ==, 3);
    g_assert_cmpuint(seen.taken, ==, 44);

    WindowName name;
    g_autofree char *notes = outbox_next(history, 0, &name);
    g_autoptr(StoredWindow) stored = stored_open(history, &name);
    g_autoptr(Profile) window = stored_load(stored);
    size_t count;
    g_assert_cmpstr(profile_service_labels(window, 0, &count)->value, ==, "service0.service");
    g_assert_cmpstr(profile_frame(window, 0).build_id, ==,
                    "5eedc0de5eedc0de5eedc0de5eedc0de5eedc0de");
    Frame frame = profile_frame(window, 0);
    g_assert_cmpuint(frame.line, ==, (frame.address - 0x1000) / 211 % 997);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name) g_test_add("/history/" #name, Host, NULL, set_up, test_##name, tear_down)
    ADD(span);
    ADD(visit_ends_early);
    ADD(open_window_is_visited_once);
    ADD(lock);
    ADD(crash_in_merge);
    ADD(waiting_window);
    ADD(reader_beside_merges);
    ADD(clock_step);
    ADD(damage);
    ADD(damage_is_seen_without_unpacking);
    ADD(unwritable);
    ADD(unwritten_are_thinned_first);
    ADD(unwritten_outlast_a_query);
    ADD(unwritten_get_a_last_try);
    ADD(format_1_ages_on);
    ADD(what_was_pruned_stays_marked);
    g_test_add_func("/history/later_format", test_later_format);
    g_test_add_func("/history/format_1", test_format_1);
    g_test_add_func("/history/format_2", test_format_2);
    return g_test_run();
}
