/* What a capture, and a burst in it, can be asked to do. */
#pragma once

#include "base/units.h"
#include "capture/kinds/burst_options.h"
#include "capture/sampler/budget.h"
#include "symbolizer/symbolizer.h"
#include "targets/targets.h"

#define CAPTURE_MAX_HZ 10000
#define CAPTURE_DEFAULT_SYMBOL_TIMEOUT_NS (5 * NS_PER_S)

/* Zero means the default. */
typedef struct {
    unsigned frequency;  /* of the continuous stream in Hz; 0 for none */
    int64_t interval_ns; /* the length of a window, which is how long an unused file stays open */
    const char *cgroup;  /* a folder of the v2 mount that limits both streams, or NULL */
    bool kinds[KIND_COUNT]; /* those that are not always on */
    bool isolated_cpus;     /* both streams sample those too */
    Limits limits;
    bool allow_unsafe_kernel;
    Targets *targets;
    SymbolizerOptions symbolizer; /* its memory comes from the limits */
    const char *spill_dir;
    /* The most profile_work_bytes that a window may have, asked once the limit is set; or NULL. */
    size_t (*max_window_bytes)(void);
    /* Called on any thread when an epoch has been named, which takes up to 40 s; or NULL. */
    void (*on_progress)(void);
} CaptureOptions;
