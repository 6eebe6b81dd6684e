/* The sizes that follow from the one memory limit. Only the kernel's maps and the counters have a
 * fixed one. The other tables take what they need from the limit, on leases. */
#pragma once

#include "base/lease.h"

#define MAX_DEPTH 1024
#define DEFAULT_DEPTH 512

/* What a user may set. Zero means the default, for a size the one that follows from the memory. */
typedef struct {
    size_t memory_bytes; /* of the whole program */
    unsigned max_depth;
    unsigned kernel_counts; /* entries in each of the kernel's count maps */
    size_t ring_bytes, counter_bytes, store_bytes, row_pool_bytes, symbolizer_bytes;
    unsigned open_files;
} Limits;

typedef struct {
    size_t memory;
    /* In the kernel. */
    size_t ring;
    unsigned depth, counts, sent_ids, known_files, verdicts;
    unsigned threads; /* where the kernel has no task storage */
    /* There are two counters and two stores: one fills while one is being named. */
    size_t counter, spill;
    unsigned open_files, jit_processes;
    /* What a table may not pass, even while there is room. */
    size_t row_pool, store, held_stacks, jit_index, symbolizer;
    /* What an epoch may add to a table before it ends early. */
    size_t epoch_stacks, epoch_texts;
} Budget;

typedef struct {
    const char *name; /* static: "row_pool", "stack_store", "open_files", ... */
    const char *unit; /* static: "bytes" or "entries" */
    uint64_t used, limit;
    const char *memory_path; /* static: where `used` stands in a MemoryReport, or NULL */
} TableUse;

/* What a table has and could get just now, at most `max`. */
static inline TableUse leased_table(const char *name, const char *memory_path, size_t used,
                                    Account account, size_t max)
{
    size_t possible = used + memory_room(account);
    return (TableUse){name, "bytes", used, MIN(possible, max), memory_path};
}

size_t budget_default_memory(long cpus);
/* The memory limit for this host when none is set. */
size_t budget_host_memory(void);
Budget budget_plan(const Limits *limits);
/* Sets the limit that leases draw on, less what the program needs in any case. */
bool budget_enforce(const Budget *budget, size_t map_bytes, GError **error);
