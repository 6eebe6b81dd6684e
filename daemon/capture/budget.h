/* The size of every table of the capture, as it follows from the one memory limit. */
#pragma once

#include "capture/capture.h"

typedef struct {
    size_t memory;
    /* In the kernel. */
    size_t row_pool, ring;
    unsigned depth, counts, sent_ids, known_files, verdicts;
    /* In the daemon. There are two stores and two counters: one fills while one is being named. */
    size_t store, counter, spill, held_stacks, dictionary, profile;
    size_t jit_index, named_frames;
    unsigned open_files, jit_processes;
    /* In the children. */
    size_t symbolizer;
    bool symbolizer_yields; /* to the rest of the program; not if its size was set */
} Budget;

size_t budget_default_memory(long cpus);
Budget budget_plan(const CaptureOptions *options);
