/* From timer ticks to named profiles; the daemon's one door to BPF. Thread-safe.
 *
 * Two streams share the sampler without affecting each other's totals: the continuous one, cut into
 * windows, and at most one burst, which has its own rate and targets. */
#pragma once

#include "base/memory.h"
#include "base/units.h"
#include "capture/naming/troubles.h"
#include "capture/sampler/budget.h"
#include "profile/profile.h"
#include "symbolizer/symbolizer.h"
#include "targets/targets.h"

#define CAPTURE_MAX_HZ 10000
#define CAPTURE_DEFAULT_SYMBOL_TIMEOUT_NS (5 * NS_PER_S)

typedef struct Capture Capture;

/* Zero means the default. */
typedef struct {
    unsigned frequency;  /* of the continuous stream in Hz; 0 for none */
    int64_t interval_ns; /* the length of a window, which is how long an unused file stays open */
    const char *cgroup;  /* a folder of the v2 mount that limits both streams, or NULL */
    bool kinds[KIND_COUNT]; /* those that are not always on */
    Limits limits;
    bool allow_unsafe_kernel;
    bool jvm_attach; /* ask each JVM for its perf map, which signals and pauses it */
    Targets *targets;
    SymbolizerOptions symbolizer; /* its memory comes from the limits */
    const char *spill_dir;
    /* The most profile_work_bytes that a window may have, asked once the limit is set; or NULL. */
    size_t (*max_window_bytes)(void);
    /* Called on any thread when an epoch has been named, which takes up to 40 s; or NULL. */
    void (*on_progress)(void);
} CaptureOptions;

typedef struct {
    unsigned frequency;
    const int *pids; /* with their threads and later children; none means everything */
    size_t pid_count;
    int command_pid; /* one more, which counts from its next execve; or 0 */
    bool kinds[KIND_COUNT];
    int64_t min_weight; /* of an event, for the kinds that can leave light ones out */
} BurstOptions;

typedef struct {
    Ledger samples;   /* of the continuous stream, up to the last window closed or looked at */
    uint64_t spilled; /* counter entries that went to the spill file */
    uint64_t drains;
    unsigned frequency, cpus;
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

/* Takes over frequency, interval_ns, kinds and targets; the rest needs a restart. A failure
 * changes nothing. */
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
/* Ticks counted in the burst so far, by the sampler's own counter. */
uint64_t capture_burst_progress(Capture *capture);
/* `ledger` may be NULL. Its `taken` is the sampler's own count, not the profile's total. */
Profile *capture_finish_burst(Capture *capture, Ledger *ledger);

CaptureStats *capture_stats(Capture *capture);
void capture_stats_free(CaptureStats *stats);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureStats, capture_stats_free)

/* The rules in force, with a reference. */
Targets *capture_targets(Capture *capture);
void capture_report_memory(Capture *capture, MemoryReport *report);
