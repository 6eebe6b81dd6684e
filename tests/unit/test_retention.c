/* What the history keeps as it ages and fills. tests/e2e/test_retention.py does it with real loads.
 */
#include "history/stored.h"
#include "tests/unit/history_rig.h"

#define TIGHT_MEMORY (20 * MIB)

static const WindowSpec BUSY = {.duration_ns = 15 * NS_PER_S, .services = 2, .samples = 200};

static void catch_up(Host *host)
{
    for (unsigned calls = 1; !history_maintain(host->history); calls++)
        g_assert_cmpuint(calls, <, 100);
}

static void set_cap(Host *host, size_t bytes)
{
    host->max_bytes = bytes;
    restart(host);
}

/* The windows are tiny and, before the last day, long, so that this takes seconds. */
static void test_week(Host *host, G_GNUC_UNUSED const void *data)
{
    WindowSpec spec = {.duration_ns = 15 * MINUTE, .services = 16, .samples = 1, .max_depth = 1};
    live(host, 7 * 96, spec);
    spec.duration_ns = MINUTE;
    live(host, 1440, spec);

    assert_whole(host);
    int64_t now = host->now_ns;
    g_assert_cmpint(look(host->history, now - DAY, now).longest_ns, ==, MINUTE);
    g_assert_cmpint(look(host->history, now - 7 * DAY, now).longest_ns, ==, 15 * MINUTE);
    g_assert_cmpuint(look(host->history, 0, now - 7 * DAY).windows, ==, 6);
}

static void test_nothing_goes_while_there_is_room(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 12, (WindowSpec){.duration_ns = 15 * NS_PER_S, .services = 4, .samples = 600});
    int64_t end_ns = host->now_ns;
    g_assert_cmpuint(look(host->history, 0, end_ns).windows, ==, 12);

    host->now_ns += DAY;
    let_an_hour_pass(host);
    for (unsigned days = 0; days < 9; days++) {
        catch_up(host);
        Seen seen = look(host->history, 0, end_ns);
        g_assert_cmpuint(seen.windows, ==, days ? 1 : 3);
        g_assert_cmpuint(seen.with_lines, ==, seen.windows);
        g_assert_cmpuint(seen.thinned, ==, 0);
        append(host, 1, (WindowSpec){.duration_ns = DAY});
    }
    assert_whole(host);
}

/* Also: a cap that is lowered at once is reached by thinning, and deletes nothing. */
static void test_the_oldest_give_way_first(Host *host, G_GNUC_UNUSED const void *data)
{
    WindowSpec spec = BUSY;
    spec.duration_ns = 3 * MINUTE;
    live(host, 16, spec);
    Seen before = look(host->history, 0, INT64_MAX);
    for (unsigned halvings = 0; halvings < 2; halvings++) {
        set_cap(host, history_stats(host->history).bytes / 2);
        catch_up(host);
        assert_whole(host);
        g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes);
        g_assert_cmpuint(history_stats(host->history).bytes, >, host->max_bytes * 3 / 4);

        Seen older = look(host->history, 0, EPOCH + 24 * MINUTE);
        Seen newer = look(host->history, EPOCH + 24 * MINUTE, INT64_MAX);
        g_assert_cmpuint(look(host->history, 0, EPOCH + 1).thinned, ==, 1);
        g_assert_cmpuint(look(host->history, host->now_ns - 6 * MINUTE, INT64_MAX).thinned, ==, 0);
        g_assert_cmpuint(older.with_lines, ==, 0);
        g_assert_cmpuint(older.stacks, <, newer.stacks / 2);
        g_assert_cmpuint(older.stacks + newer.stacks, <, before.stacks);
        before = look(host->history, 0, INT64_MAX);
    }
}

/* Or a span over both would be as uncertain as the thinner, and as large as the other. */
static void test_neighbours_are_thinned_alike(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 2, (WindowSpec){.duration_ns = 3 * MINUTE, .services = 2, .samples = 1500});
    host->now_ns += DAY;
    let_an_hour_pass(host);
    set_cap(host, history_stats(host->history).bytes / 3);
    catch_up(host);
    Seen first = look(host->history, 0, EPOCH + 1);
    Seen second = look(host->history, EPOCH + 3 * MINUTE, EPOCH + 6 * MINUTE);
    g_assert_cmpuint(first.thinned + second.thinned, ==, 2);
    g_assert_cmpuint(MAX(first.stacks, second.stacks), <, 4 * MIN(first.stacks, second.stacks));
}

static void test_lines_go_before_stacks(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 13, BUSY);
    set_cap(host, history_stats(host->history).bytes * 3 / 4);
    catch_up(host);
    g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes);
    g_assert_cmpuint(look(host->history, 0, EPOCH + MINUTE).with_lines, ==, 0);
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).thinned, ==, 0);
    assert_whole(host);
}

static void test_cap(Host *host, G_GNUC_UNUSED const void *data)
{
    host->max_bytes = 128 * KIB;
    restart(host);
    WindowSpec spec = {.duration_ns = MINUTE, .services = 2, .samples = 60};
    for (unsigned i = 0; i < 45; i++) {
        live(host, 1, spec);
        g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes);
    }
    assert_whole(host);

    /* Windows this long have nothing to merge with, so the oldest must go. */
    spec.duration_ns = 4 * HOUR;
    live(host, 40, spec);
    HistoryStats stats = history_stats(host->history);
    g_assert_cmpuint(stats.bytes, <=, host->max_bytes);
    g_assert_cmpuint(stats.bytes, >, host->max_bytes / 2);
    g_assert_cmpint(stats.newest_ns, ==, host->now_ns);
    g_assert_cmpint(stats.oldest_ns, >, EPOCH + HOUR);
}

static unsigned count_waiting(History *history)
{
    unsigned count = 0;
    WindowName name = {0};
    for (char *notes; (notes = outbox_next(history, name.last + 1, &name)); count++)
        g_free(notes);
    return count;
}

/* After an outage, fresh windows are delivered while the older backlog still waits. */
static void test_cap_spares_waiting_windows(Host *host, G_GNUC_UNUSED const void *data)
{
    host->max_bytes = 128 * KIB;
    restart(host);
    WindowSpec spec = {.duration_ns = 4 * HOUR, .services = 1, .samples = 1};
    outbox_set_greeter(host->history, always_wait, NULL);
    live(host, 10, spec);
    outbox_set_greeter(host->history, NULL, NULL);
    live(host, 30, spec);
    g_assert_cmpuint(history_stats(host->history).bytes, ==, host->max_bytes);
    g_assert_cmpuint(count_waiting(host->history), ==, 10);

    outbox_set_greeter(host->history, always_wait, NULL);
    live(host, 30, spec);
    g_assert_cmpuint(history_stats(host->history).bytes, ==, host->max_bytes);
    g_assert_cmpuint(count_waiting(host->history), ==, history_stats(host->history).windows);
}

static void test_a_window_larger_than_the_cap(Host *host, G_GNUC_UNUSED const void *data)
{
    set_cap(host, 16 * KIB);
    live(host, 6, BUSY);
    g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes);
    assert_whole(host);
}

static void test_a_reader_and_a_lowered_cap(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 12, BUSY);
    set_cap(host, history_stats(host->history).bytes / 4);
    History *reader = open_state(host->state, (HistoryOptions){.read_only = true});
    append(host, 1, SMALL);
    g_assert_false(history_maintain(host->history));
    history_free(reader);
    catch_up(host);
    g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes);
    assert_whole(host);
}

static void test_a_reader_that_stays(Host *host, G_GNUC_UNUSED const void *data)
{
    set_cap(host, 256 * KIB);
    g_autoptr(History) reader = open_state(host->state, (HistoryOptions){.read_only = true});
    live(host, 100, SMALL);
    g_assert_cmpuint(history_stats(host->history).bytes, >, host->max_bytes);
    g_assert_cmpuint(history_stats(host->history).bytes, <=, host->max_bytes / 16 * 17);
}

/* The thinned file is there, and so still is the one that it was made from. */
static void test_crash_in_thinning(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 1, BUSY);
    host->now_ns += DAY;
    append(host, 1, SMALL);
    shell(host, "cp history/0000000001-* .");
    set_cap(host, 16 * KIB);
    catch_up(host);
    shell(host, "cp *.pb.gz history; test $(ls history | wc -l) = 3");
    restart(host);
    assert_whole(host);
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).thinned, ==, 1);
}

static void test_summaries(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 8, (WindowSpec){.duration_ns = 15 * NS_PER_S, .services = 4, .samples = 300});
    let_an_hour_pass(host);
    catch_up(host);

    Seen all = look(host->history, 0, INT64_MAX), brief = {0}, quick = {0};
    history_visit(&(Span){host->history, 0, INT64_MAX, READ_SUMMARIES}, see, &brief);
    history_visit(&(Span){host->history, 0, INT64_MAX, READ_QUICKLY}, see, &quick);
    g_assert_cmpuint(brief.taken, ==, host->taken);
    g_assert_cmpuint(brief.windows, ==, all.windows);
    g_assert_cmpuint(brief.thinned, ==, 2);
    g_assert_cmpuint(brief.stacks, <, all.stacks / 10);
    g_assert_cmpuint(all.thinned, ==, 0);
    g_assert_cmpuint(quick.stacks, ==, all.stacks);
}

static void test_a_merge_waits_for_memory(Host *host, G_GNUC_UNUSED const void *data)
{
    append(host, 4, BUSY);
    let_an_hour_pass(host);
    Lease query = {.account = ACCOUNT_WORK};
    g_assert_true(lease_resize(&query, memory_room(ACCOUNT_WORK)));
    g_assert_false(history_maintain(host->history));
    g_assert_cmpuint(history_stats(host->history).windows, ==, 5);

    lease_end(&query);
    g_assert_true(history_maintain(host->history));
    g_assert_cmpuint(history_stats(host->history).windows, ==, 2);
    g_assert_cmpuint(memory_leased(ACCOUNT_WORK), ==, 0);
}

static bool check_cost(StoredWindow *stored, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                       G_GNUC_UNUSED void *context)
{
    g_autoptr(Profile) window = stored_load(stored);
    g_assert_cmpuint(profile_work_bytes(window), <=, memory_floor(ACCOUNT_WORK));
    g_assert_cmpuint(profile_bytes(window) + stored_size(stored), <, stored_read_bytes(stored));
    return true;
}

static void test_tight_memory_makes_files_short(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 24, BUSY);
    append(host, 1, (WindowSpec){.duration_ns = DAY});
    catch_up(host);
    Seen seen = look(host->history, 0, INT64_MAX);
    g_assert_cmpuint(seen.windows, >, 2);
    g_assert_cmpuint(seen.windows, <, 20);
    g_assert_cmpuint(seen.thinned, ==, 0);
    assert_whole(host);

    append(host, 1, (WindowSpec){.duration_ns = MINUTE, .services = 8, .samples = 700});
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).thinned, ==, 1);
    assert_whole(host);
    history_visit_stored(&(Span){host->history, 0, INT64_MAX, READ_FULLY}, check_cost, NULL);
}

/* At this interval, the windows of an hour would take more memory than the index may. */
static void test_the_index_is_bounded(Host *host, G_GNUC_UNUSED const void *data)
{
    WindowSpec spec = {.duration_ns = NS_PER_S / 4, .services = 1, .samples = 1, .max_depth = 1};
    for (unsigned round = 0; round < 26; round++) {
        append(host, 100, spec);
        catch_up(host);
    }
    g_assert_cmpuint(history_stats(host->history).windows, <=, 2400);
    g_assert_cmpuint(history_stats(host->history).windows, >, 2000);
    assert_whole(host);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name, limit)                                                                           \
    g_test_add("/retention/" #name, Host, (void *)(limit), set_up, test_##name, tear_down)
    ADD(week, 0);
    ADD(nothing_goes_while_there_is_room, 0);
    ADD(the_oldest_give_way_first, 0);
    ADD(neighbours_are_thinned_alike, 0);
    ADD(lines_go_before_stacks, 0);
    ADD(cap, 0);
    ADD(cap_spares_waiting_windows, 0);
    ADD(a_window_larger_than_the_cap, 0);
    ADD(a_reader_and_a_lowered_cap, 0);
    ADD(a_reader_that_stays, 0);
    ADD(crash_in_thinning, 0);
    ADD(summaries, 0);
    ADD(a_merge_waits_for_memory, 0);
    ADD(tight_memory_makes_files_short, TIGHT_MEMORY);
    ADD(the_index_is_bounded, TIGHT_MEMORY);
    return g_test_run();
}
