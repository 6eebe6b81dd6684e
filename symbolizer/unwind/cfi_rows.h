/* Runs the call frame instructions of one FDE. */
#pragma once

#include "symbolizer/unwind/cfi.h"
#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"

/* From an instruction that is damaged or unknown on, the rows are UNWIND_UNSUPPORTED. */
void cfi_add_rows(Table *table, const Machine *machine, const CfiSection *section, const Fde *fde);
