/* Shared by capture.c, which runs the capture, and capture_stats.c, which tells of it. */
#pragma once

#include "capture/capture.h"
#include "capture/files/table_loader.h"
#include "capture/housekeeper.h"
#include "capture/intake/drain.h"
#include "capture/naming/profile_builder.h"
#include "capture/probes/prober.h"
#include "capture/sampler/timers.h"

typedef struct {
    Timers *timers;
    ProfileBuilder *builder; /* NULL while the stream is off */
    Ledger ledger;
} Stream;

/* What can be told without waiting for names. */
typedef struct {
    Ledger samples;
    unsigned frequency, cpus;
    CpuSet left_out;
    size_t profile_bytes, kernel_name_bytes;
    GArray *troubles; /* a copy, which nobody changes */
} Summary;

struct Capture {
    PerfEvents *events;
    Tables tables;
    NameSources sources;
    TableLoader *table_loader;
    Drain *drain;
    Housekeeper *housekeeper;
    SymbolizerOptions symbolizer;
    _Atomic bool has_burst;
    Prober *prober; /* of the burst, for the thread that has started it; or NULL */
    size_t (*max_window_bytes)(void); /* or NULL */
    void (*on_progress)(void);        /* likewise */

    GMutex naming; /* over the streams and the name sources; held while an epoch ends */
    Stream streams[STREAM_COUNT];
    struct stream_settings settings[STREAM_COUNT];
    bool samples_isolated_cpus;
    CpuSet left_out;                 /* of both streams' timers */
    uint32_t serial;                 /* for marks and spells */
    bool has_stale_events;           /* of the last burst */
    bool adopting_kinds[KIND_COUNT]; /* of the burst */
    _Atomic uint64_t ticks_before_burst;

    GMutex summary_lock;
    Summary summary;
};

/* The standing warnings. */
GPtrArray *capture_notes(Capture *capture);
