/* Makes and frees what lies between the sampler and a named profile. */
#pragma once

#include "capture/naming/frame_names.h"
#include "capture/options.h"

/* `tables` comes with its budget and its sampler. Starts threads. */
void setup_tables(Tables *tables, NameSources *sources, const CaptureOptions *options);
/* Frees the sampler too. Parts that were never made are zero. */
void setup_undo(Tables *tables, NameSources *sources);

SymbolizerOptions setup_symbolizer_options(const Budget *budget, const CaptureOptions *options);
