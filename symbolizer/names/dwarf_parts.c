/* A package joins the sections of many .dwo files. Its .debug_cu_index holds, in this order:
 *
 *   - four words: the version, and the numbers of columns, of units and of slots;
 *   - a hash table: each slot's unit ID, then each slot's row, from 1, or 0 if it is free;
 *   - which section each column is about;
 *   - the units' offsets in those sections, a row for each, then their sizes likewise.
 *
 * Version 5 is DWARF 5's, and version 2 the GNU extension of DWARF 4. */
#include "symbolizer/names/dwarf_parts.h"

#include <dwarf.h>

#include "symbolizer/unwind/debug_section.h"

#define MAX_COLUMNS 16

/* Version 2 has macros in the column of DW_SECT_RNGLISTS, but then the package has no such section.
 * All units share the strings. */
static const struct {
    const char *kind;
    uint32_t column;
} SECTIONS[] = {
    [PART_INFO] = {"info.dwo", DW_SECT_INFO},
    [PART_ABBREV] = {"abbrev.dwo", DW_SECT_ABBREV},
    [PART_STR] = {"str.dwo", 0},
    [PART_STR_OFFSETS] = {"str_offsets.dwo", DW_SECT_STR_OFFSETS},
    [PART_RANGES] = {"rnglists.dwo", DW_SECT_RNGLISTS},
};

typedef struct {
    Bytes columns, offsets, sizes;
} Row;

/* GCC's -fdebug-types-section gives each type a .debug_info.dwo of its own. */
static bool is_one_type(Bytes info)
{
    uint64_t length = bytes_uint(&info, 4);
    if (length == UINT32_MAX)
        length = bytes_uint(&info, 8);
    return length == info.left && bytes_uint(&info, 2) == 5 && bytes_u8(&info) == DW_UT_split_type;
}

/* Empty if there is none, and failed if it cannot be unpacked. */
static Bytes read_section(ElfFile *file, const char *kind, size_t *budget)
{
    for (Section section = {0}; image_next_section(&file->image, &section);) {
        if (!g_str_equal(debug_section_kind(&section), kind))
            continue;
        if (!elf_file_unpack(file, &section, budget))
            return BYTES_FAILED;
        Bytes bytes = image_read_section(&section).bytes;
        if (!g_str_equal(kind, SECTIONS[PART_INFO].kind) || !is_one_type(bytes))
            return bytes;
    }
    return (Bytes){0};
}

/* 0 if it has none. */
static uint64_t find_row_number(Bytes ids, Bytes numbers, uint64_t id)
{
    uint64_t slots = ids.left / 8, mask = slots - 1, step = (id >> 32 & mask) | 1;
    for (uint64_t tries = 0, slot = id & mask; tries < slots;
         tries++, slot = (slot + step) & mask) {
        uint64_t number = bytes_uint_at(numbers, 4 * slot, 4);
        if (number == 0 || bytes_uint_at(ids, 8 * slot, 8) == id)
            return number;
    }
    return 0;
}

static bool find_row(Bytes index, uint64_t id, Row *row)
{
    uint64_t version = bytes_uint(&index, 4), columns = bytes_uint(&index, 4);
    uint64_t units = bytes_uint(&index, 4), slots = bytes_uint(&index, 4);
    Bytes ids = bytes_take(&index, 8 * slots);
    uint64_t number = find_row_number(ids, bytes_take(&index, 4 * slots), id);
    if ((version != 2 && version != 5) || columns > MAX_COLUMNS || number == 0 || number > units)
        return false;
    uint64_t width = 4 * columns;
    *row = (Row){bytes_slice(index, 0, width), bytes_slice(index, number * width, width),
                 bytes_slice(index, (units + number) * width, width)};
    return !row->sizes.failed;
}

static Bytes share_of(Row row, uint32_t wanted, Bytes section)
{
    while (row.columns.left) {
        uint64_t offset = bytes_uint(&row.offsets, 4), size = bytes_uint(&row.sizes, 4);
        if (bytes_uint(&row.columns, 4) == wanted)
            return bytes_slice(section, offset, size);
    }
    return (Bytes){0};
}

Lack dwarf_parts_find(ElfFile *file, uint64_t id, size_t *budget, DwarfParts *parts)
{
    Bytes index = read_section(file, "cu_index", budget);
    Row row = {0};
    if (index.failed)
        return LACK_SPLIT_UNPACKING;
    if (index.left && !find_row(index, id, &row))
        return LACK_SPLIT_UNITS;

    *parts = (DwarfParts){0};
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        Bytes *part = &parts->of[i];
        *part = read_section(file, SECTIONS[i].kind, budget);
        if (index.left && part->left && SECTIONS[i].column)
            *part = share_of(row, SECTIONS[i].column, *part);
        if (part->failed)
            return LACK_SPLIT_UNPACKING;
    }
    return LACK_NONE;
}
