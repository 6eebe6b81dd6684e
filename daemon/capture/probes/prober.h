/* Keeps uprobes in the processes of a burst, and in no others. A thread follows them as they fork,
 * execute and load libraries. See docs/internals/probes.md. One caller at a time. */
#pragma once

#include "capture/kinds/burst_options.h"
#include "capture/sampler/sampler.h"
#include "symbolizer/symbolizer.h"

typedef struct Prober Prober;

/* The processes must have their mark. Finds where their probes go, for which it may wait for
 * memory. */
Prober *prober_new(Sampler *sampler, PerfEvents *events, const SymbolizerOptions *symbolizer,
                   const BurstOptions *options, GError **error);
/* Returns once the processes that run, and the command, have their probes. */
bool prober_start(Prober *prober, GError **error);
/* Takes the probes out. Appends sentences on what they cost and missed, each with a newline. */
void prober_withdraw(Prober *prober, GString *remarks);
/* May wait for a slow file. */
void prober_free(Prober *prober);

/* Call these every 100 ms or so. The first returns false if the probes are too hot. */
bool prober_watch(Prober *prober);
/* Whether processes have ended, whose open events only take up room. At most once a second. */
bool prober_has_remains(Prober *prober);
