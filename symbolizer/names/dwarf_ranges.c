#include "symbolizer/names/dwarf_ranges.h"

#include <dwarf.h>

/* From the list that a DW_AT_ranges names on. */
static Bytes find_list(const SplitLists *split, const Dwarf_Attribute *attribute)
{
    Bytes info = split->parts.of[PART_INFO], lists = split->parts.of[PART_RANGES];
    Bytes value = bytes_from(info, attribute->valp - info.at);
    size_t size = split->offset_size;
    uint64_t offset;
    if (attribute->form == DW_FORM_rnglistx) {
        /* The header is a length and 8 more bytes. The lists' offsets follow, and count from it. */
        Bytes offsets = lists = bytes_from(lists, (size == 8 ? 12 : 4) + 8);
        offsets = bytes_from(offsets, bytes_uleb(&value) * size);
        offset = bytes_uint(&offsets, size);
        value.failed |= offsets.failed;
    } else {
        offset = bytes_uint(&value, size);
    }
    return value.failed ? BYTES_FAILED : bytes_from(lists, offset);
}

static uint64_t read_address(Ranges *ranges)
{
    return bytes_uint(&ranges->rest, ranges->split->address_size);
}

/* An address, given as its number in the program's .debug_addr. */
static uint64_t read_numbered(Ranges *ranges)
{
    size_t size = ranges->split->address_size;
    Bytes entry = bytes_from(ranges->split->parts.of[PART_ADDR], bytes_uleb(&ranges->rest) * size);
    uint64_t address = bytes_uint(&entry, size);
    if (entry.failed)
        ranges->rest = BYTES_FAILED;
    return address;
}

/* DWARF 4 has pairs of offsets. Zeros end the list, and all ones come before a new base. */
static bool next_pair(Ranges *ranges)
{
    uint64_t all_ones = ranges->split->address_size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t low = read_address(ranges), high = read_address(ranges);
        if (low != all_ones) {
            ranges->low = ranges->base + low;
            ranges->high = ranges->base + high;
            return low || high;
        }
        ranges->base = high;
    }
}

static bool next_entry(Ranges *ranges)
{
    for (;;) {
        switch (bytes_u8(&ranges->rest)) {
        case DW_RLE_base_addressx:
            ranges->base = read_numbered(ranges);
            continue;
        case DW_RLE_base_address:
            ranges->base = read_address(ranges);
            continue;
        case DW_RLE_offset_pair:
            ranges->low = ranges->base + bytes_uleb(&ranges->rest);
            ranges->high = ranges->base + bytes_uleb(&ranges->rest);
            return true;
        case DW_RLE_startx_endx:
            ranges->low = read_numbered(ranges);
            ranges->high = read_numbered(ranges);
            return true;
        case DW_RLE_startx_length:
            ranges->low = read_numbered(ranges);
            ranges->high = ranges->low + bytes_uleb(&ranges->rest);
            return true;
        case DW_RLE_start_end:
            ranges->low = read_address(ranges);
            ranges->high = read_address(ranges);
            return true;
        case DW_RLE_start_length:
            ranges->low = read_address(ranges);
            ranges->high = ranges->low + bytes_uleb(&ranges->rest);
            return true;
        default:
            return false;
        }
    }
}

bool ranges_next(Ranges *ranges)
{
    const SplitLists *split = ranges->split;
    if (!ranges->rest.at) {
        Dwarf_Attribute list;
        if (!split || !dwarf_attr(ranges->die, DW_AT_ranges, &list)) {
            ranges->at =
                dwarf_ranges(ranges->die, ranges->at, &ranges->base, &ranges->low, &ranges->high);
            return ranges->at > 0;
        }
        ranges->base = split->base;
        ranges->rest = find_list(split, &list);
    }
    return (split->version < 5 ? next_pair(ranges) : next_entry(ranges)) && !ranges->rest.failed;
}
