/* An ELF file's bytes by virtual address. Sections are optional: program headers are enough. */
#pragma once

#include <gelf.h>
#include <glib.h>

#include "symbolizer/unwind/bytes.h"

/* Linkers write two to six. */
#define IMAGE_MAX_SEGMENTS 32

typedef struct {
    uint64_t address;
    Bytes bytes;
} Region;

typedef struct {
    Region region;
    uint64_t offset;
    bool executable, writable;
} Segment;

typedef struct {
    Elf *elf;
    GElf_Ehdr header;
    size_t address_size;
    Segment segments[IMAGE_MAX_SEGMENTS]; /* in order, and cut to what the file holds */
    size_t segment_count;
    uint64_t eh_frame_hdr; /* its address, or 0 */
    bool is_program;       /* and not just a library */
    bool truncated;
} Image;

typedef struct {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name; /* "" if it has none */
} Section;

/* False unless `elf` is a little-endian ELF file with something to load. Allocates nothing. */
bool image_init(Image *image, Elf *elf);

/* From the address to the end of its segment. */
Bytes image_at(const Image *image, uint64_t address);

/* The file offset of executable code that is at the address, or 0. */
uint32_t image_code_offset(const Image *image, uint64_t address);

/* Moves on to the next section, or from zeros to the first. */
bool image_next_section(const Image *image, Section *section);

/* The part of an executable segment that sections mark as code; all of it if there are none. */
Region image_code(const Image *image, const Segment *segment);

/* A section's contents as they are, even if compressed. */
Region image_read_section(const Section *section);
/* The same by name; empty if there is none. */
Region image_section(const Image *image, const char *name);

/* The address of bytes that lie inside the region. */
static inline uint64_t region_address(const Region *region, Bytes inside)
{
    return region->address + ((uintptr_t)inside.at - (uintptr_t)region->bytes.at);
}

static inline uint64_t region_end(const Region *region)
{
    return region->address + region->bytes.left;
}
