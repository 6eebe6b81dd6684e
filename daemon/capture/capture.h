/* From timer ticks to named profiles; the daemon's one door to BPF. Thread-safe.
 *
 * Two streams share the sampler without affecting each other's totals: the continuous one, cut into
 * windows, and at most one burst, which has its own rate and targets. */
#pragma once

#include "base/memory.h"
#include "capture/naming/troubles.h"
#include "capture/options.h"

typedef struct Capture Capture;

typedef struct {
    Ledger samples;   /* of the continuous stream, up to the last window closed or looked at */
    uint64_t spilled; /* counter entries that went to the spill file */
    uint64_t drains;
    unsigned frequency, cpus;
    CpuSet left_out; /* isolated CPUs that have no timer */
    size_t memory_limit, bpf_map_bytes;
    SymbolizerStats symbolizers[2]; /* for rows, for names */
    GArray *tables;                 /* TableUse */
    GArray *troubles;               /* Trouble, the costliest first */
    GPtrArray *notes;               /* strings: standing warnings, each with its remedy */
} CaptureStats;

/* Loads the sampler and starts the continuous stream. */
Capture *capture_new(const CaptureOptions *options, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

/* Takes over frequency, interval_ns, kinds, isolated_cpus and targets; the rest needs a restart. A
 * failure changes nothing. */
bool capture_reconfigure(Capture *capture, const CaptureOptions *options, GError **error);

/* Closes the open window and returns it. Blocks the caller, never the drain, while it is named. */
Profile *capture_take_window(Capture *capture);
/* A copy of the open window so far. */
Profile *capture_peek_window(Capture *capture);

/* Loads the tables of a program that is about to run, and of the C library and the loader, so that
 * its first samples need not wait for them. Some could not: an interpreter's frames, or a walk over
 * two stacks. */
void capture_prepare_for(Capture *capture, const char *program);

/* Fails with ERROR_BUSY while another burst runs, and with ERROR_NOT_FOUND for an unknown pid. */
bool capture_start_burst(Capture *capture, const BurstOptions *options, GError **error);
/* The thread that has started it calls this every BURST_TENDING_NS. Returns false if it must be
 * finished now, for the sake of its processes. */
#define BURST_TENDING_NS (100 * NS_PER_MS)
bool capture_tend_burst(Capture *capture);
/* Ticks counted in the burst so far, by the sampler's own counter. */
uint64_t capture_burst_progress(Capture *capture);
/* `ledger` may be NULL. Its `taken` is the sampler's own count, not the profile's total. */
Profile *capture_finish_burst(Capture *capture, Ledger *ledger);

/* One line on what was found in the kernel. */
char *capture_describe_kernel(Capture *capture);
CaptureStats *capture_stats(Capture *capture);
void capture_stats_free(CaptureStats *stats);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureStats, capture_stats_free)

/* The rules in force, with a reference. */
Targets *capture_targets(Capture *capture);
void capture_report_memory(Capture *capture, MemoryReport *report);
