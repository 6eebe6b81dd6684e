/* The sizes that follow from the one memory limit. Only the kernel's maps and the counters have a
 * fixed one. The other tables take what they need from the limit, on leases. */
#pragma once

#include "capture/capture.h"

typedef struct {
    size_t memory;
    /* In the kernel. */
    size_t ring;
    unsigned depth, counts, sent_ids, known_files, verdicts;
    /* There are two counters and two stores: one fills while one is being named. */
    size_t counter, spill;
    unsigned open_files, jit_processes;
    /* What a table may not pass, even while there is room. */
    size_t row_pool, store, held_stacks, jit_index, symbolizer;
    /* What an epoch may add to a table before it ends early. */
    size_t epoch_stacks, epoch_texts;
} Budget;

size_t budget_default_memory(long cpus);
Budget budget_plan(const CaptureOptions *options);
/* Sets the limit that leases draw on, less what the program needs in any case. */
bool budget_enforce(const Budget *budget, size_t map_bytes, GError **error);
