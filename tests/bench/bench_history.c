/* bench_history STATE_DIR HOURS: records HOURS of 16 busy services at 49 Hz, up to now, as fast as
 * it can. Prints what that cost and what is left of it. tests/bench/history.py then times dumps. */
#include <inttypes.h>
#include <stdio.h>

#include "history/history.h"
#include "tests/unit/made_up_window.h"

#define SERVICES 16
#define WINDOW_NS (15 * NS_PER_S)
#define HOUR_NS (3600 * NS_PER_S)
#define DISTINCT_WINDOWS 8

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static uint64_t record(History *history, int64_t start_ns, int64_t end_ns, int64_t window_ns,
                       unsigned samples)
{
    Profile *windows[DISTINCT_WINDOWS];
    for (size_t i = 0; i < DISTINCT_WINDOWS; i++)
        windows[i] = made_up_window((WindowSpec){.start_ns = i * window_ns,
                                                 .duration_ns = window_ns,
                                                 .services = SERVICES,
                                                 .samples = samples});

    double before = cpu_seconds();
    uint64_t count = (end_ns - start_ns) / window_ns;
    for (uint64_t i = 0; i < count; i++) {
        Profile *window = windows[i % DISTINCT_WINDOWS];
        profile_info(window)->start_ns = start_ns + i * window_ns;
        history_append(history, window);
        history_maintain(history);
    }
    if (count)
        printf("%" PRIu64 " windows of %d s and %zu nodes: %.1f ms of CPU each\n", count,
               (int)(window_ns / NS_PER_S), profile_node_count(windows[0]),
               (cpu_seconds() - before) * 1000 / count);
    for (size_t i = 0; i < DISTINCT_WINDOWS; i++)
        profile_free(windows[i]);
    return count * SERVICES * samples;
}

int main(int argc, char **argv)
{
    guint64 hours;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[2], 10, 1, 10000, &hours, NULL)) {
        fputs("usage: bench_history STATE_DIR HOURS\n", stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(History) history = history_open(&(HistoryOptions){.state_dir = argv[1]}, &error);
    if (!history) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }

    int64_t end_ns = realtime_ns() / (4 * WINDOW_NS) * (4 * WINDOW_NS);
    /* Before the last hour, windows are a minute long and just large enough to be pruned, which
     * leaves files of the same size much sooner. */
    uint64_t samples =
        record(history, end_ns - hours * HOUR_NS, end_ns - HOUR_NS, 4 * WINDOW_NS, 80);
    samples += record(history, end_ns - HOUR_NS, end_ns, WINDOW_NS, WINDOW_NS / MADE_UP_PERIOD_NS);
    HistoryStats stats = history_stats(history);
    printf("%" PRIu64 " samples; %.1f hours kept in %" PRIu64 " files, %.1f of %.0f MiB\n", samples,
           (double)(stats.newest_ns - stats.oldest_ns) / HOUR_NS, stats.windows,
           (double)stats.bytes / MIB, (double)stats.max_bytes / MIB);
    return 0;
}
