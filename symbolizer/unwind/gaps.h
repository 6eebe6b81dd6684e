/* Rules for code that no unwind entry describes, derived from its instructions. */
#pragma once

#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"

/* `entry` is the address at which the file starts to run. It need not be in the gap. */
void x86_add_gap_rows(Table *table, const Machine *machine, const Region *gap, uint64_t entry);
void arm64_add_gap_rows(Table *table, const Machine *machine, const Region *gap, uint64_t entry);
