/* Rules for Go's functions: from their frame sizes, and from knowing how the runtime switches
 * between a goroutine's stack and its thread's. */
#pragma once

#include "symbolizer/unwind/go_table.h"
#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"

/* `code` holds the function's instructions. */
void go_add_rows(Table *table, const Machine *machine, const GoTable *go,
                 const GoFunction *function, Bytes code);
