/* The ranges of addresses that a DIE covers.
 *
 * A split unit's lists depend on its skeleton. libdw follows that link only if it has opened the
 * .dwo file itself, which it cannot do in the sandbox, so those lists are read here.
 *
 *     for (Ranges ranges = {.die = die, .split = split}; ranges_next(&ranges);)
 *         use(ranges.low, ranges.high); */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/names/dwarf_parts.h"

/* What the lists of a split unit are read with. */
typedef struct {
    DwarfParts parts;
    Dwarf_Addr base; /* the skeleton's DW_AT_low_pc */
    Dwarf_Half version;
    uint8_t address_size, offset_size;
} SplitLists;

typedef struct {
    Dwarf_Die *die;
    const SplitLists *split; /* NULL unless the DIE is in a split unit */
    Dwarf_Addr low, high;

    Dwarf_Addr base;
    ptrdiff_t at; /* libdw's place */
    Bytes rest;   /* or ours */
} Ranges;

bool ranges_next(Ranges *ranges);
