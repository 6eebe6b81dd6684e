/* Rules for code that no unwind entry describes, derived from its instructions. */
#pragma once

#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"

/* In one file. It costs far more time for each byte than unwind entries do. */
#define GAPS_MAX_BYTES (16u << 20)

/* `entry` is the address at which the file starts to run, and `exports` are the sorted ones of its
 * named functions. They need not be in the gap. */
void gaps_add_rows(Table *table, const Machine *machine, Region gap, uint64_t entry,
                   const GArray *exports);
