/* bench_replay STATE_DIR URL WINDOWS TAIL_PERCENT LIBC PROGRAM...: feeds the windows of a made-up
 * host of 192 busy CPUs through the daemon's stages from the drain on, as fast as they go. Prints a
 * line of JSON for each window, for tests/bench/replay.py. Making up the samples and putting
 * their counts in the kernel's maps is the sampler's work, which is timed apart. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/pages.h"
#include "config/config.h"
#include "history/window_file.h"
#include "push/pusher.h"
#include "tests/bench/replay.h"

#define CPUS 192
#define HZ 49
#define WINDOW_SECONDS 15
#define WINDOW_NS (WINDOW_SECONDS * NS_PER_S)
#define PUSH_TIMEOUT_NS (600 * NS_PER_S)

enum {
    ARG_STATE_DIR = 1,
    ARG_URL,
    ARG_WINDOWS,
    ARG_TAIL_PERCENT,
    ARG_LIBC,
    ARG_PROGRAMS
};

static History *history;
static Pusher *pusher;

/* Returns the number of stacks that it has kept. */
static size_t store_window(Replay *replay, int64_t start_ns)
{
    g_autoptr(Profile) window = builder_take(replay->builder, monotonic_ns());
    profile_info(window)->start_ns = start_ns;
    profile_info(window)->duration_ns = WINDOW_NS;
    history_append(history, window);

    size_t stacks = 0;
    for (ServiceId service = 0; service < profile_service_count(window); service++)
        stacks += profile_stack_count(window, service, COLUMN_SAMPLES);
    return stacks;
}

static double cpu_seconds(int pid)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double children_seconds(Replay *replay)
{
    struct rusage ended;
    getrusage(RUSAGE_CHILDREN, &ended);
    int pid = symbol_reader_stats(replay->sources.symbols).pid;
    return ended.ru_utime.tv_sec + ended.ru_stime.tv_sec +
           (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) / 1e6 + (pid ? cpu_seconds(pid) : 0);
}

static void run(Replay *replay, unsigned windows)
{
    int64_t start_ns = (realtime_ns() / WINDOW_NS - windows) / 4 * 4 * WINDOW_NS;
    for (unsigned i = 0; i < windows; i++) {
        double own = cpu_seconds(0), children = children_seconds(replay);
        replay->epochs = replay->sampler_ns = 0;
        table_clear(&replay->distinct);
        replay_samples(replay, CPUS * HZ * WINDOW_SECONDS);
        size_t stacks = store_window(replay, start_ns + i * WINDOW_NS);
        history_maintain(history);
        pusher_flush(pusher, PUSH_TIMEOUT_NS);
        malloc_trim(0);
        double sampler = (double)replay->sampler_ns / NS_PER_S;
        printf("{\"own\": %f, \"children\": %f, \"sampler\": %f, \"distinct\": %u, \"kept\": %zu, "
               "\"epochs\": %u, \"limit\": %zu, \"samples\": %" PRIu64 ", \"complete\": %" PRIu64
               "}\n",
               cpu_seconds(0) - own - sampler, children_seconds(replay) - children, sampler,
               replay->distinct.count, stacks, replay->epochs, replay->tables.budget.memory,
               replay->host.samples, replay->ledger.complete);
        fflush(stdout);
    }
}

static bool start(Replay *replay, char **argv, GError **error)
{
    if (!start_stages(replay, CPUS, error))
        return false;
    replay->waits_at_swaps = true;
    replay->distinct = table_make(sizeof(uint64_t), sizeof(uint64_t));
    replay->builder =
        builder_new(STREAM_CONTINUOUS, window_max_read_bytes(), cpu_stream(NS_PER_S / HZ));
    replay->host =
        (Host){.hz = HZ, .tail_percent = g_ascii_strtoull(argv[ARG_TAIL_PERCENT], NULL, 10)};
    start_host(replay, argv[ARG_STATE_DIR], argv + ARG_LIBC);

    g_autoptr(Config) config = config_new();
    PushOptions push = config->push;
    push.url = argv[ARG_URL];
    push.interval_ns = WINDOW_NS;
    push.timeout_ns = PUSH_TIMEOUT_NS;
    push.rate = 1024 * MIB;
    push.targets = &config->targets;
    history = history_open(&(HistoryOptions){.state_dir = argv[ARG_STATE_DIR]}, error);
    return history && (pusher = pusher_new(&push, history, error));
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);
    if (argc <= ARG_PROGRAMS) {
        fputs("usage: bench_replay STATE_DIR URL WINDOWS TAIL_PERCENT LIBC PROGRAM...\n", stderr);
        return 2;
    }
    pages_back_large_blocks();
    static Replay replay;
    g_autoptr(GError) error = NULL;
    if (!start(&replay, argv, &error)) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    run(&replay, g_ascii_strtoull(argv[ARG_WINDOWS], NULL, 10));
    return 0;
}
