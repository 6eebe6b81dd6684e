/* Source lines and inlined frames within one compilation unit. */
#pragma once

#include "symbolizer/names/dwarf_split.h"
#include "symbolizer/names/known_names.h"
#include "symbolizer/names/lack.h"

/* A sampled address, the code around it that shares its symbol, and that symbol. */
typedef struct {
    uint64_t address;
    uint64_t low, high;
    const char *symbol;
    Dwarf_Off unit; /* the offset of its root, or 0 */
} Stretch;

typedef struct {
    size_t memory_bytes;
    int64_t cpu_us;
    /* Until `known` is this large, it gets whole stretches. From then on it gets only their
     * addresses, or with `whole_only` nothing. */
    size_t known_bytes;
    bool whole_only;
    bool is_optional; /* nothing was sampled there, so a unit that might not fit is left out */
} DwarfLimits;

/* Adds to `known` the part of each stretch that is in the function around its address. All are in
 * the same unit, whose other half is `split`, or NULL. LACK_LINES if its line table is corrupt, or
 * too large to read. */
Lack dwarf_unit_describe(ElfFile *file, Dwarf_Die *root, SplitUnit *split, const Stretch *stretches,
                         size_t count, const DwarfLimits *limits, KnownNames *known);
