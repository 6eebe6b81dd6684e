#include "symbolizer/unwind/image.h"

static void add_segment(Image *image, Bytes file, const GElf_Phdr *header)
{
    Bytes bytes = bytes_from(file, header->p_offset);
    image->truncated |= bytes.left < header->p_filesz;
    bytes.left = MIN(bytes.left, header->p_filesz);
    if (!bytes.left || image->segment_count == IMAGE_MAX_SEGMENTS || header->p_vaddr > INT64_MAX)
        return;
    image->segments[image->segment_count++] = (Segment){
        .region = {header->p_vaddr, bytes},
        .offset = header->p_offset,
        .executable = header->p_flags & PF_X,
        .writable = header->p_flags & PF_W,
    };
}

bool image_init(Image *image, Elf *elf)
{
    *image = (Image){.elf = elf};
    Bytes file = {0};
    file.at = (const uint8_t *)elf_rawfile(elf, &file.left);
    if (!file.at || !gelf_getehdr(elf, &image->header) ||
        image->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    image->address_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;

    GElf_Phdr header;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            add_segment(image, file, &header);
        else if (header.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_hdr = header.p_vaddr;
        image->is_program |= header.p_type == PT_INTERP || image->header.e_type == ET_EXEC;
    }
    return image->segment_count > 0;
}

Bytes image_at(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Region *region = &image->segments[i].region;
        if (address >= region->address && address < region_end(region))
            return bytes_from(region->bytes, address - region->address);
    }
    return BYTES_FAILED;
}

uint32_t image_code_offset(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Segment *segment = &image->segments[i];
        if (segment->executable && address - segment->region.address < segment->region.bytes.left)
            return segment->offset + (address - segment->region.address);
    }
    return 0;
}

bool image_next_section(const Image *image, Section *section)
{
    section->handle = elf_nextscn(image->elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header))
        return false;
    size_t names = SHN_UNDEF;
    elf_getshdrstrndx(image->elf, &names);
    section->name = elf_strptr(image->elf, names, section->header.sh_name) ?: "";
    return true;
}

Region image_code(const Image *image, const Segment *segment)
{
    const Region *whole = &segment->region;
    uint64_t start = UINT64_MAX, end = 0;
    for (Section section = {0}; image_next_section(image, &section);) {
        const GElf_Shdr *header = &section.header;
        if (!(header->sh_flags & SHF_EXECINSTR) ||
            bytes_slice(whole->bytes, header->sh_addr - whole->address, header->sh_size).failed)
            continue;
        start = MIN(start, header->sh_addr);
        end = MAX(end, header->sh_addr + header->sh_size);
    }
    if (start >= end)
        return *whole;
    return (Region){start, bytes_slice(whole->bytes, start - whole->address, end - start)};
}

Region image_read_section(const Section *section)
{
    const Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !data->d_buf)
        return (Region){0};
    return (Region){section->header.sh_addr, {data->d_buf, data->d_size, false}};
}

Region image_section(const Image *image, const char *name)
{
    for (Section section = {0}; image_next_section(image, &section);)
        if (g_str_equal(section.name, name))
            return image_read_section(&section);
    return (Region){0};
}
