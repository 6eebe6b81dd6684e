/* The ways to find the frames of a listing, in the order in which they run. Each keeps frames only
 * for instructions that have none yet. */
#pragma once

#include "symbolizer/unwind/code/listing.h"

/* Forwards from where functions may start. `entry` is the address at which the file starts to run.
 * It need not be in the listing. */
void trials_run(Listing *listing, uint64_t entry);
/* For V8's built-ins on x86-64. */
void built_ins_mark(Listing *listing);
/* Backwards from where functions return. */
void exits_trace(Listing *listing);
