/* Finds one split unit's share of the sections of a .dwo file or of a package of them (.dwp). */
#pragma once

#include "symbolizer/names/elf_file.h"
#include "symbolizer/names/lack.h"

/* The last is the program's own section. So is PART_RANGES before DWARF 5. */
typedef enum {
    PART_INFO,
    PART_ABBREV,
    PART_STR,
    PART_STR_OFFSETS,
    PART_RANGES,
    PART_ADDR,
    PART_COUNT,
} Part;

typedef struct {
    Bytes of[PART_COUNT];
} DwarfParts;

/* Unpacks what it needs within `budget`. LACK_SPLIT_UNPACKING if that fails, and LACK_SPLIT_UNITS
 * if the file is a package that does not list `id`. Whether the unit really has that ID is for the
 * caller to check. */
Lack dwarf_parts_find(ElfFile *file, uint64_t id, size_t *budget, DwarfParts *parts);
