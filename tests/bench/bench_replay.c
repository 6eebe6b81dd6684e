/* bench_replay STATE_DIR URL WINDOWS TAIL_PERCENT LIBC PROGRAM...: feeds the windows of a made-up
 * host of 192 busy CPUs through the daemon's stages from the drain on, as fast as they go. Prints a
 * line of JSON for each window, for tests/bench/replay.py. Making up the samples, which is the
 * sampler's work, counts against the stages. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/pages.h"
#include "capture/harvest.h"
#include "capture/parts.h"
#include "history/window_file.h"
#include "push/pusher.h"
#include "tests/bench/made_up_host.h"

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

typedef struct {
    Tables tables;
    NameSources sources;
    Host host;
    Harvest *harvest;
    Ledger ledger;
    History *history;
    Pusher *pusher;
    unsigned epochs;
} Replay;

static void end_epoch(Replay *replay)
{
    Intake *intake = replay->host.intake;
    intake_begin_closing(intake);
    drain_counts(&replay->host, intake_take_closing_count, intake->closing);
    Segment *segment = intake_finish_closing(intake);
    harvest_add(replay->harvest, segment, &replay->sources, &replay->ledger);
    intake_recycle(intake, segment);
    replay->epochs++;
}

/* The drain looks up at least whenever the counts are half full. */
static void sample_window(Replay *replay)
{
    Host *host = &replay->host;
    for (unsigned i = 0; i < CPUS * HZ * WINDOW_SECONDS; i++) {
        take_sample(host);
        if (g_hash_table_size(host->counts) < replay->tables.budget.counts / 2)
            continue;
        drain_counts(host, intake_take_count, host->intake->open);
        if (intake_is_crowded(host->intake))
            end_epoch(replay);
    }
    end_epoch(replay);
}

/* Returns the number of distinct stacks. */
static size_t store_window(Replay *replay, int64_t start_ns)
{
    g_autoptr(Profile) window = harvest_take(replay->harvest, monotonic_ns());
    profile_info(window)->start_ns = start_ns;
    profile_info(window)->duration_ns = WINDOW_NS;
    history_append(replay->history, window);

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
        replay->epochs = 0;
        sample_window(replay);
        size_t stacks = store_window(replay, start_ns + i * WINDOW_NS);
        history_maintain(replay->history);
        pusher_flush(replay->pusher, PUSH_TIMEOUT_NS);
        malloc_trim(0);
        printf("{\"own\": %f, \"children\": %f, \"stacks\": %zu, \"epochs\": %u, \"limit\": %zu, "
               "\"samples\": %" PRIu64 ", \"complete\": %" PRIu64 "}\n",
               cpu_seconds(0) - own, children_seconds(replay) - children, stacks, replay->epochs,
               replay->tables.budget.memory, replay->host.samples, replay->ledger.complete);
        fflush(stdout);
    }
}

static void start_host(Replay *replay, int argc, char **argv)
{
    Sampler *sampler = replay->tables.sampler;
    Host *host = &replay->host;
    *host = (Host){
        .intake = intake_new(&replay->tables, argv[ARG_STATE_DIR]),
        .libc = code_open(argv[ARG_LIBC], sampler),
        .programs = g_new(Code, argc),
        .tail_percent = g_ascii_strtoull(argv[ARG_TAIL_PERCENT], NULL, 10),
        .sent = g_new0(uint64_t, replay->tables.budget.sent_ids),
        .counts = g_hash_table_new_full(hash_counted, same_counted, g_free, NULL),
    };
    for (int i = ARG_PROGRAMS; i < argc; i++)
        host->programs[host->program_count++] = code_open(argv[i], sampler);
    report_files(host);
    while (files_use_now(replay->tables.files).opening)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

/* The sampler is loaded, for its maps and the kernel's names, but no timer drives it. */
static bool start_stages(Replay *replay, char **argv, GError **error)
{
    CaptureOptions options = {.memory_bytes = budget_default_memory(CPUS),
                              .symbolizer.thrifty = true};
    Tables *tables = &replay->tables;
    tables->budget = budget_plan(&options);
    if (!(tables->sampler = sampler_new(&options, &tables->budget, error)) ||
        !budget_enforce(&tables->budget, sampler_map_bytes(tables->sampler), error))
        return false;
    parts_make(tables, &replay->sources, &options);
    services_configure(tables->services, NULL);
    replay->harvest = harvest_new(STREAM_CONTINUOUS, window_max_read_bytes(), NS_PER_S / HZ, false);

    PushOptions push = {argv[ARG_URL], WINDOW_NS, .timeout_ns = PUSH_TIMEOUT_NS,
                        .rate = 1024 * MIB};
    replay->history = history_open(&(HistoryOptions){.state_dir = argv[ARG_STATE_DIR]}, error);
    return replay->history && (replay->pusher = pusher_new(&push, replay->history, error));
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
    if (!start_stages(&replay, argv, &error)) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    start_host(&replay, argc, argv);
    run(&replay, g_ascii_strtoull(argv[ARG_WINDOWS], NULL, 10));
    return 0;
}
