/* Finds the functions around addresses without their symbols: by the unwind entries or, where there
 * are none, from the code. */
#pragma once

#include "symbolizer/names/symbols.h"

/* Gives each query without a name the `start` of the function around its address, and a `high` that
 * does not go past that function. An address in none gets one of its own, a byte long. `inferred`
 * keeps, for the next call, the start and the end of each function that was found from its code. */
void entries_find(ElfFile *file, GArray *inferred, SymbolQuery *queries, size_t count);
