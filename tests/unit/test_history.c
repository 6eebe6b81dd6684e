#include <glib/gstdio.h>

#include "control/span.h"
#include "format/pprof.h"
#include "history/outbox.h"
#include "tests/unit/made_up_window.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EPOCH (20000 * DAY)

typedef struct {
    char *state, *folder;
    History *history;
    size_t max_bytes;
    int64_t now_ns;
    uint64_t taken;
} Host;

static History *open_state(const char *state, HistoryOptions options)
{
    g_autoptr(GError) error = NULL;
    options.state_dir = state;
    History *history = history_open(&options, &error);
    g_assert_no_error(error);
    return history;
}

static void restart(Host *host)
{
    history_free(host->history);
    host->history = open_state(
        host->state, (HistoryOptions){.max_bytes = host->max_bytes, .memory_bytes = 16 * KIB});
}

static void shell(const Host *host, const char *script)
{
    int status;
    g_assert_true(g_spawn_sync(host->state, (char *[]){"/bin/sh", "-ec", (char *)script, NULL},
                               NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

/* In memory, because a simulated week waits for thousands of fsyncs. */
static void set_up(Host *host, G_GNUC_UNUSED const void *data)
{
    host->state = g_mkdtemp(g_strdup("/dev/shm/smolder-test-XXXXXX"));
    host->folder = g_build_filename(host->state, "history", NULL);
    host->now_ns = EPOCH;
    restart(host);
}

static void tear_down(Host *host, G_GNUC_UNUSED const void *data)
{
    history_free(host->history);
    shell(host, "rm -rf ./*");
    g_rmdir(host->state);
    g_free(host->folder);
    g_free(host->state);
}

static void append(Host *host, unsigned count, WindowSpec spec)
{
    for (unsigned i = 0; i < count; i++, host->now_ns += spec.duration_ns) {
        spec.start_ns = host->now_ns;
        g_autoptr(Profile) window = made_up_window(spec);
        history_append(host->history, window);
        host->taken += spec.services * spec.samples;
    }
}

static void live(Host *host, unsigned count, WindowSpec spec)
{
    for (unsigned i = 0; i < count; i++) {
        append(host, 1, spec);
        history_maintain(host->history);
    }
}

static const WindowSpec SMALL = {.duration_ns = 15 * NS_PER_S, .services = 2, .samples = 5};

/* Makes the windows so far old enough to be merged. */
static void let_an_hour_pass(Host *host)
{
    append(host, 1, (WindowSpec){.duration_ns = HOUR});
}

typedef struct {
    uint64_t taken, windows;
    int64_t longest_ns, last_start_ns;
} Seen;

static bool see(Profile *window, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                void *context)
{
    Seen *seen = context;
    g_assert_cmpint(profile_info(window)->start_ns, >=, seen->last_start_ns);
    seen->last_start_ns = profile_info(window)->start_ns;
    seen->longest_ns = MAX(seen->longest_ns, profile_info(window)->duration_ns);
    seen->taken += profile_ledger(window).taken;
    seen->windows++;
    return true;
}

static Seen look(History *history, int64_t since_ns, int64_t until_ns)
{
    Seen seen = {0};
    history_visit(&(Span){history, since_ns, until_ns, READ_FULLY}, see, &seen);
    return seen;
}

static void assert_whole(const Host *host)
{
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).taken, ==, host->taken);
}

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

/* The windows are tiny and, before the last day, long, so that this takes seconds. test_full_size
 * bounds the files' size, and tests/bench/bench_history.c lives the week at full size. */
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

static void test_full_size(Host *host, G_GNUC_UNUSED const void *data)
{
    live(host, 4, (WindowSpec){.duration_ns = 15 * NS_PER_S, .services = 16, .samples = 735});
    uint64_t captured_bytes = history_stats(host->history).bytes;
    let_an_hour_pass(host);
    history_maintain(host->history);
    HistoryStats stats = history_stats(host->history);

    g_assert_cmpuint(stats.windows, ==, 2);
    g_assert_cmpuint((1440 + 6 * 96) * stats.bytes + 3 * captured_bytes, <, stats.max_bytes);
    assert_whole(host);
}

static void test_busy_host_merges_sooner(Host *host, G_GNUC_UNUSED const void *data)
{
    host->max_bytes = MIB;
    restart(host);
    live(host, 2, (WindowSpec){.duration_ns = 30 * NS_PER_S, .services = 4, .samples = 200});
    live(host, 3, SMALL);
    g_assert_cmpuint(history_stats(host->history).windows, ==, 5);
    live(host, 1, SMALL);
    g_assert_cmpuint(history_stats(host->history).windows, ==, 5);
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
    live(host, 30, spec);
    HistoryStats stats = history_stats(host->history);
    g_assert_cmpuint(stats.bytes, <=, host->max_bytes);
    g_assert_cmpuint(stats.bytes, >, host->max_bytes / 2);
    g_assert_cmpint(stats.newest_ns, ==, host->now_ns);
    g_assert_cmpint(stats.oldest_ns, >, EPOCH + HOUR);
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

static char *always_wait(G_GNUC_UNUSED const WindowName *name, G_GNUC_UNUSED const Profile *window,
                         G_GNUC_UNUSED void *context)
{
    return g_strdup("first\n");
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

static void test_later_format(void)
{
    g_autoptr(Profile) window = made_up_window(SMALL);
    g_autoptr(GBytes) bytes = pprof_encode(
        window, &(PprofOptions){.comments = (const char *[]){"smolder-history 3", NULL}});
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

static void test_format_1(void)
{
    g_autoptr(History) history =
        open_state("tests/fixtures/state-1", (HistoryOptions){.read_only = true});
    Seen seen = look(history, 0, INT64_MAX);
    g_assert_cmpuint(seen.windows, ==, 3);
    g_assert_cmpuint(seen.taken, ==, 44);

    WindowName name;
    g_autofree char *notes = outbox_next(history, 0, &name);
    g_autoptr(Profile) window = outbox_load(history, &name, NULL);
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
    ADD(week);
    ADD(full_size);
    ADD(busy_host_merges_sooner);
    ADD(cap);
    ADD(crash_in_merge);
    ADD(waiting_window);
    ADD(cap_spares_waiting_windows);
    ADD(reader_beside_merges);
    ADD(clock_step);
    ADD(damage);
    ADD(unwritable);
    g_test_add_func("/history/later_format", test_later_format);
    g_test_add_func("/history/format_1", test_format_1);
    return g_test_run();
}
