/* One stream's timers, one on each online CPU, and a thread that varies their periods as pace.h
 * plans. `period_ns` is the mean of each. Freeing it stops them. Not thread-safe. */
#pragma once

#include "capture/clocks.h"
#include "capture/sampler.h"

typedef struct Ticker Ticker;

Ticker *ticker_new(Clocks *clocks, Sampler *sampler, enum stream stream, uint64_t period_ns,
                   GError **error);
void ticker_free(Ticker *ticker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ticker, ticker_free)

/* Starts timers on CPUs that have come online, or come back. */
bool ticker_refresh(Ticker *ticker, GError **error);
unsigned ticker_cpus(const Ticker *ticker);
