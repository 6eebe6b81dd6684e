#include "capture/sampler/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"
#include "bpf/shared.h"
#include "symbolizer/symbolizer.h"

#define BASE_MEMORY (64 * MIB)
#define BASE_CPUS 16
#define MEMORY_PER_FURTHER_CPU MIB
#define MAX_SPILL_BYTES (64 * MIB)
#define MAX_ROW_POOL_BYTES (1024 * MIB)
/* What no lease covers: the daemon's libraries and stacks, with each symbolizer's; and one part in
 * SMALL_TABLES_SHARE for connections, kernel names, containers and other small tables. */
#define DAEMON_BYTES (2560 * KIB)
#define SMALL_TABLES_SHARE 24
#define OTHER_DESCRIPTORS 256 /* half of them for the slabs of the row pool */

size_t budget_default_memory(long cpus)
{
    return BASE_MEMORY + MAX(0, cpus - BASE_CPUS) * MEMORY_PER_FURTHER_CPU;
}

size_t budget_host_memory(void)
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

static size_t if_above(size_t bytes, size_t usual)
{
    return bytes > usual ? bytes : 0;
}

/* A table that is set larger than it could be in the default limit raises that limit. */
static size_t memory_limit(const Limits *limits)
{
    if (limits->memory_bytes)
        return limits->memory_bytes;
    size_t memory = budget_host_memory();
    /* There are two maps, and an entry takes twice its size. */
    size_t counts = 4 * (sizeof(struct count_key) + sizeof(struct count)) * limits->kernel_counts;
    size_t more = if_above(limits->ring_bytes + 2 * limits->counter_bytes + counts, memory / 8) +
                  if_above(limits->row_pool_bytes, memory / 2) +
                  if_above(limits->symbolizer_bytes, memory / 2) +
                  if_above(2 * limits->store_bytes, memory / 4);
    return memory + more + more / 2;
}

Budget budget_plan(const Limits *limits)
{
    size_t memory = memory_limit(limits);
    /* Kernel maps cost their full size from the start, and gain little from growing for ever. */
    size_t kernel = MIN(memory, 256 * MIB);
    size_t page = sysconf(_SC_PAGESIZE);
    unsigned open_files = MIN(limits->open_files ?: kernel / (64 * KIB), affordable_files());
    return (Budget){
        .memory = memory,
        .ring = power_of_two_below(MAX(limits->ring_bytes ?: kernel / 32, page)),
        .depth = MIN(limits->max_depth ?: DEFAULT_DEPTH, MAX_USER_FRAMES),
        .counts = limits->kernel_counts ?: kernel / (32 * KIB),
        .sent_ids = power_of_two_below(kernel / (4 * KIB)),
        .known_files = MAX(kernel / (16 * KIB), 2 * open_files),
        .verdicts = kernel / (32 * KIB),
        .threads = kernel / (4 * KIB),
        .counter = limits->counter_bytes ?: memory / 128,
        .spill = MAX_SPILL_BYTES,
        .open_files = open_files,
        .jit_processes = MIN(kernel / (128 * KIB), affordable_files() / 2),
        .row_pool = MAX(limits->row_pool_bytes ?: MIN(memory, MAX_ROW_POOL_BYTES), page),
        .store = limits->store_bytes ?: memory,
        .held_stacks = kernel / 2,
        .jit_index = memory / 8,
        .symbolizer = limits->symbolizer_bytes ?: memory / 16 * 7,
        .epoch_stacks = limits->store_bytes ?: memory / 48,
        .epoch_texts = memory / 128,
    };
}

bool budget_enforce(const Budget *budget, size_t map_bytes, GError **error)
{
    size_t fixed = map_bytes + 2 * budget->counter + DAEMON_BYTES + 2 * SYMBOLIZER_IDLE_BYTES +
                   budget->memory / SMALL_TABLES_SHARE;
    return memory_set_limit(budget->memory, fixed, error);
}
