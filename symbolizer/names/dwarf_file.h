/* Reads one file's DWARF for a batch of addresses, within limits on memory and time. */
#pragma once

#include "symbolizer/names/dwarf_split.h"
#include "symbolizer/names/dwarf_unit.h"

/* Adds to `known` the stretches that a compilation unit covers. They come sorted and do not
 * overlap, unless they are equal in all but their address, and are used up. `shared` is the dwz
 * file, or NULL. Returns LACK_ROOM if `known` is full, LACK_LINES if the DWARF is corrupt or
 * over another limit, and a split lack if some stretches have got lines but no inlined calls.
 */
Lack dwarf_file_describe(ElfFile *file, ElfFile *shared, FileOpener open_file, SplitRecord *record,
                         Stretch *stretches, size_t count, const DwarfLimits *limits,
                         KnownNames *known);
