/* replay_capture FILE CPUS HZ SECONDS LIBC PROGRAM...: feeds a capture of a made-up busy host
 * through the daemon's stages, under the default memory limit for so many CPUs. Writes it to FILE
 * as pprof, and prints its figures as JSON. With $LONG_JOB, from halfway a job takes all that it
 * can. */
#include <inttypes.h>
#include <stdio.h>

#include "base/pages.h"
#include "format/pprof.h"
#include "tests/bench/replay.h"

/* As under redis-benchmark. */
#define TAIL_PERCENT 75

enum {
    ARG_FILE = 1,
    ARG_CPUS,
    ARG_HZ,
    ARG_SECONDS,
    ARG_LIBC,
    ARG_PROGRAMS
};

static unsigned number(const char *text)
{
    return g_ascii_strtoull(text, NULL, 10);
}

static bool replay_capture(Replay *replay, char **argv, GError **error)
{
    unsigned cpus = number(argv[ARG_CPUS]), hz = number(argv[ARG_HZ]);
    if (!start_stages(replay, cpus, error))
        return false;
    replay->builder =
        builder_new(STREAM_BURST, memory_floor(ACCOUNT_WORK), cpu_stream(NS_PER_S / hz));
    replay->host = (Host){.stream = STREAM_BURST, .hz = hz, .tail_percent = TAIL_PERCENT};
    start_host(replay, g_get_tmp_dir(), argv + ARG_LIBC);
    uint64_t samples = (uint64_t)cpus * hz * number(argv[ARG_SECONDS]);
    replay_samples(replay, samples / 2);
    g_auto(Lease) job = {ACCOUNT_WORK, 0};
    if (g_getenv("LONG_JOB"))
        lease_await(&job, memory_floor(ACCOUNT_WORK), memory_floor(ACCOUNT_WORK), 0);
    replay_samples(replay, samples - samples / 2);

    g_autoptr(Profile) profile = builder_take(replay->builder, monotonic_ns());
    g_autoptr(GBytes) file = pprof_encode_file(profile);
    printf("{\"limit\": %zu, \"samples\": %" PRIu64 ", \"complete\": %" PRIu64 "}\n",
           replay->tables.budget.memory, replay->host.samples, replay->ledger.complete);
    return g_file_set_contents(argv[ARG_FILE], g_bytes_get_data(file, NULL),
                               (gssize)g_bytes_get_size(file), error);
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);
    if (argc <= ARG_PROGRAMS) {
        fputs("usage: replay_capture FILE CPUS HZ SECONDS LIBC PROGRAM...\n", stderr);
        return 2;
    }
    pages_back_large_blocks();
    static Replay replay;
    g_autoptr(GError) error = NULL;
    if (replay_capture(&replay, argv, &error))
        return 0;
    fprintf(stderr, "%s\n", error->message);
    return 1;
}
