#include "symbolizer/unwind/cfi.h"

#include <dwarf.h>

#include "symbolizer/unwind/debug_section.h"

/* Every FDE reads its CIE again, so a long one would cost time out of proportion to the file. */
#define MAX_CIE_BYTES 256

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

typedef struct {
    Bytes body;
    bool is_cie;
    uint64_t cie_offset;
} Entry;

static uint64_t read_number(Bytes *bytes, uint8_t format, size_t address_size)
{
    switch (format) {
    case DW_EH_PE_absptr:
        return bytes_uint(bytes, address_size);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return bytes_leb(bytes, format == DW_EH_PE_sleb128);
    case DW_EH_PE_udata2:
        return bytes_uint(bytes, 2);
    case DW_EH_PE_sdata2:
        return (int16_t)bytes_uint(bytes, 2);
    case DW_EH_PE_udata4:
        return bytes_uint(bytes, 4);
    case DW_EH_PE_sdata4:
        return (int32_t)bytes_uint(bytes, 4);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return bytes_uint(bytes, 8);
    default:
        *bytes = BYTES_FAILED;
        return 0;
    }
}

static uint64_t offset_of(const CfiSection *section, Bytes bytes)
{
    return (uintptr_t)bytes.at - (uintptr_t)section->region.bytes.at;
}

uint64_t cfi_read_address(const CfiSection *section, Bytes *bytes, uint8_t encoding)
{
    uint64_t here = section->region.address + offset_of(section, *bytes);
    uint64_t value = read_number(bytes, encoding & ENCODING_FORMAT, section->address_size);
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
        return here + value;
    if ((encoding & ENCODING_BASE) != DW_EH_PE_absptr)
        *bytes = BYTES_FAILED;
    return value;
}

/* The header names the start of .eh_frame; a zero length marks its end. */
static Region find_by_header(const Image *image)
{
    CfiSection header = {
        .region = {image->eh_frame_hdr, image_at(image, image->eh_frame_hdr)},
        .address_size = image->address_size,
    };
    Bytes bytes = bytes_from(header.region.bytes, 4);
    uint64_t address = cfi_read_address(&header, &bytes, bytes_uint_at(header.region.bytes, 1, 1));
    return bytes.failed ? (Region){0} : (Region){address, image_at(image, address)};
}

CfiSection cfi_eh_frame(const Image *image)
{
    Region region = image_section(image, ".eh_frame");
    if (!region.bytes.left && image->eh_frame_hdr)
        region = find_by_header(image);
    return (CfiSection){.region = region, .address_size = image->address_size};
}

CfiSection cfi_debug_frame(const Image *image)
{
    CfiSection frames = {.address_size = image->address_size, .is_debug_frame = true};
    frames.region.bytes = debug_section_read(image, "frame", &frames.unpacked);
    return frames;
}

/* Reads the entry at `*offset`, and moves `*offset` past it. */
static bool read_entry(const CfiSection *section, uint64_t *offset, Entry *entry)
{
    Bytes bytes = bytes_from(section->region.bytes, *offset);
    uint64_t length = bytes_uint(&bytes, 4);
    bool wide = length == UINT32_MAX;
    entry->body = bytes_take(&bytes, wide ? bytes_uint(&bytes, 8) : length);
    *offset = offset_of(section, bytes);

    uint64_t id_offset = offset_of(section, entry->body);
    uint64_t id = bytes_uint(&entry->body, wide && section->is_debug_frame ? 8 : 4);
    entry->is_cie = id == (!section->is_debug_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
    entry->cie_offset = section->is_debug_frame ? id : id_offset - id;
    return !entry->body.failed;
}

static bool read_augmentation(const CfiSection *section, const char *letters, Bytes data, Cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = bytes_u8(&data);
        else if (*letters == 'S')
            cie->is_signal_frame = true;
        else if (*letters == 'L')
            bytes_u8(&data);
        else if (*letters == 'P')
            read_number(&data, bytes_u8(&data) & ENCODING_FORMAT, section->address_size);
        else if (*letters != 'B' && *letters != 'G') /* arm64's signing key and tagged stack */
            return false;
    }
    return !data.failed;
}

static bool read_cie(const CfiSection *section, uint64_t offset, Cie *cie)
{
    Entry entry;
    if (!read_entry(section, &offset, &entry) || !entry.is_cie || entry.body.left > MAX_CIE_BYTES)
        return false;

    Bytes *body = &entry.body;
    uint8_t version = bytes_u8(body);
    const char *augmentation = bytes_string(body, MAX_CIE_BYTES);
    if (version >= 4)
        bytes_take(body, 2); /* the sizes of an address and of a segment selector */
    *cie = (Cie){.has_augmentation_data = *augmentation == 'z'};
    cie->code_factor = bytes_uleb(body);
    cie->data_factor = bytes_sleb(body);
    cie->return_column = version == 1 ? bytes_u8(body) : bytes_uleb(body);

    Bytes data = bytes_take(body, cie->has_augmentation_data ? bytes_uleb(body) : 0);
    cie->instructions = *body;
    return read_augmentation(section, augmentation + cie->has_augmentation_data, data, cie);
}

static bool read_fde(CfiSection *section, Entry *entry, Fde *fde)
{
    const uint8_t *cie_at = bytes_from(section->region.bytes, entry->cie_offset).at;
    if (cie_at && cie_at == section->last_cie_at)
        fde->cie = section->last_cie;
    else if (!read_cie(section, entry->cie_offset, &fde->cie))
        return false;
    section->last_cie_at = cie_at;
    section->last_cie = fde->cie;

    Bytes *body = &entry->body;
    uint8_t encoding = fde->cie.address_encoding;
    fde->start = cfi_read_address(section, body, encoding);
    fde->end = fde->start + read_number(body, encoding & ENCODING_FORMAT, section->address_size);
    if (fde->cie.has_augmentation_data)
        bytes_take(body, bytes_uleb(body));
    fde->instructions = *body;
    /* Linkers leave the entries of discarded functions at address 0. */
    return !body->failed && fde->start && fde->start < fde->end;
}

bool cfi_find_fde(CfiSection *section, uint64_t offset, Fde *fde)
{
    Entry entry;
    for (fde->offset = offset; read_entry(section, &offset, &entry); fde->offset = offset) {
        fde->next_offset = offset;
        if (!entry.is_cie && read_fde(section, &entry, fde))
            return true;
    }
    return false;
}
