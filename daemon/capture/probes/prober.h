/* Keeps uprobes in the processes of a burst, and in no others. A thread follows them as they fork,
 * execute and load libraries. See docs/internals/probes.md. One caller at a time. */
#pragma once

#include "capture/options.h"
#include "capture/sampler/sampler.h"

typedef struct Prober Prober;

/* The processes must have their mark. Returns once those that run, and the command, have their
 * probes. May wait for memory. */
Prober *prober_new(Sampler *sampler, PerfEvents *events, const SymbolizerOptions *symbolizer,
                   const BurstOptions *options, GError **error);
/* Takes the probes out. Returns sentences on what they cost and missed, each with a newline. */
char *prober_withdraw(Prober *prober);
/* May wait for a slow file. */
void prober_free(Prober *prober);

/* Call these every 100 ms or so. */
bool prober_is_too_hot(Prober *prober);
/* Whether processes have ended, whose open events only take up room. At most once a second. */
bool prober_has_remains(Prober *prober);
