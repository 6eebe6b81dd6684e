/* Reads one file's DWARF for a batch of addresses, within limits on memory and time. */
#pragma once

#include "symbolizer/names/dwarf_unit.h"
#include "symbolizer/names/elf_file.h"

typedef struct {
    size_t memory_bytes;
    int64_t cpu_us;
    /* Until `known` is this large, it gets whole stretches; from then on only their addresses. */
    size_t known_bytes;
} DwarfLimits;

int64_t cpu_time_us(void);

/* Adds to `known` the stretches that a compilation unit covers. They are sorted and do not overlap,
 * unless they are equal in all but their address. `shared` is the dwz file, or NULL. Returns false
 * if the DWARF is corrupt or over a limit. */
bool dwarf_file_describe(ElfFile *file, ElfFile *shared, const Stretch *stretches, size_t count,
                         const DwarfLimits *limits, KnownNames *known);
