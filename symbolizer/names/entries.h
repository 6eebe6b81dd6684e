/* Finds the unwind entries around addresses: the only trace that a stripped function leaves. */
#pragma once

#include "symbolizer/names/symbols.h"

/* Gives each query without a name the `start` of the entry around its address, and a `high` that
 * does not go past that entry. An address in no entry gets one of its own, a byte long. */
void entries_find(ElfFile *file, SymbolQuery *queries, size_t count);
