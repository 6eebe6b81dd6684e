/* The thread that empties the sampler's ring and maps into the router. It never waits for a file, a
 * symbolizer or a caller. Thread-safe, but one epoch ends at a time. */
#pragma once

#include "capture/intake/router.h"

typedef struct Drain Drain;

/* `on_crowded` asks for the epoch to be ended early. It must not block. */
Drain *drain_new(const Tables *tables, const char *spill_dir, void (*on_crowded)(void *context),
                 void *context);
void drain_free(Drain *drain);

/* Ends the epoch, and returns all of it once its held stacks have ended or had their time. */
RawEpoch *drain_end_epoch(Drain *drain);
void drain_recycle(Drain *drain, RawEpoch *raw);

/* Returns once the stacks that have been sent have ended or had their time. */
void drain_catch_up(void *drain);
/* Closes the files that no unnamed sample needs. */
void drain_close_unused_files(Drain *drain);

typedef struct {
    uint64_t drains, spilled_entries;
    size_t store_bytes, counter_bytes, spill_bytes, held_bytes;
    bool is_crowded;
} DrainUse;
DrainUse drain_use(Drain *drain);
