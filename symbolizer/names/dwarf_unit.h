/* Source lines and inlined frames within one compilation unit. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/names/known_names.h"

/* A sampled address, the code around it that shares its symbol, and that symbol. */
typedef struct {
    uint64_t address;
    uint64_t low, high;
    const char *symbol;
    Dwarf_Off unit; /* the offset of its root, or 0 */
} Stretch;

typedef struct DwarfUnit DwarfUnit;

/* NULL if its line table is corrupt, or too large to read. */
DwarfUnit *dwarf_unit_new(Dwarf_Die *root);
void dwarf_unit_free(DwarfUnit *unit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfUnit, dwarf_unit_free)

/* Shrinks `stretch` to the function around its address, and adds all of that to `known`. */
void dwarf_unit_describe(DwarfUnit *unit, Stretch *stretch, KnownNames *known);
