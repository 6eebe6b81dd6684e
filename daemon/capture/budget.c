#include "capture/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"
#include "bpf/shared.h"

#define BASE_MEMORY (64 * MIB)
#define BASE_CPUS 16
#define MEMORY_PER_FURTHER_CPU MIB
#define DEFAULT_DEPTH 512
#define MAX_SPILL_BYTES (64 * MIB)
#define BYTES_PER_NAMED_FRAME 160
#define OTHER_DESCRIPTORS 128

size_t budget_default_memory(long cpus)
{
    return BASE_MEMORY + MAX(0, cpus - BASE_CPUS) * MEMORY_PER_FURTHER_CPU;
}

size_t capture_default_memory(void)
{
    return budget_default_memory(sysconf(_SC_NPROCESSORS_ONLN));
}

static size_t power_of_two_below(size_t n)
{
    return (size_t)1 << (g_bit_storage(n) - 1);
}

/* An open file costs two descriptors, its own and its root's, and a CPU two for each stream. A
 * process with generated code costs three, and there is room for one to every two files. */
static unsigned affordable_files(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);

    long spare = (long)MIN(limit.rlim_cur, INT32_MAX) - OTHER_DESCRIPTORS -
                 4 * sysconf(_SC_NPROCESSORS_ONLN);
    return MAX(spare * 2 / 7, 16);
}

Budget budget_plan(const CaptureOptions *options)
{
    size_t memory = options->memory_bytes ?: capture_default_memory();
    /* Kernel maps cost their full size from the start, and gain little from growing for ever. */
    size_t kernel = MIN(memory, 256 * MIB);
    /* What does not grow with the host is paid for by the first 64 MB. */
    size_t profile = memory / 12 + (memory - MIN(memory, BASE_MEMORY)) / 6;
    size_t page = sysconf(_SC_PAGESIZE);
    unsigned open_files = MIN(options->open_files ?: kernel / (64 * KIB), affordable_files());
    return (Budget){
        .memory = memory,
        .row_pool = MAX(options->row_pool_bytes ?: kernel / 8, page),
        .ring = power_of_two_below(MAX(options->ring_bytes ?: kernel / 32, page)),
        .depth = MIN(options->max_depth ?: DEFAULT_DEPTH, MAX_USER_FRAMES),
        .counts = options->kernel_counts ?: kernel / (32 * KIB),
        .sent_ids = power_of_two_below(kernel / (4 * KIB)),
        .known_files = MAX(kernel / (16 * KIB), 2 * open_files),
        .verdicts = kernel / (32 * KIB),
        .store = options->store_bytes ?: memory / 24,
        .counter = options->counter_bytes ?: memory / 128,
        .spill = MAX_SPILL_BYTES,
        .held_stacks = options->held_stack_bytes ?: MIN(memory / 16, 8 * MIB),
        .dictionary = memory / 32,
        .profile = profile,
        .named_frames = profile / BYTES_PER_NAMED_FRAME,
        .jit_index = memory / 16,
        .open_files = open_files,
        .jit_processes = MIN(kernel / (128 * KIB), affordable_files() / 2),
        .symbolizer = options->symbolizer.memory_bytes ?: memory / 16 * 7,
        .symbolizer_yields = !options->symbolizer.memory_bytes,
    };
}
