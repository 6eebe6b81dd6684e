#include "symbolizer/names/entries.h"

#include <dwarf.h>

#include "symbolizer/bisect.h"
#include "symbolizer/unwind/cfi.h"
#include "symbolizer/unwind/rows.h"

/* The sorted table in .eh_frame_hdr: pairs of a function's address and its FDE's. */
typedef struct {
    uint64_t base;
    Bytes pairs;
    CfiSection frames;
} Index;

#define PAIR_BYTES 8

/* Only the layout that every linker writes. */
static bool open_index(Index *index, const Image *image)
{
    const uint8_t layout[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                              DW_EH_PE_datarel | DW_EH_PE_sdata4};
    if (!image->eh_frame_hdr)
        return false;
    Bytes header = image_at(image, image->eh_frame_hdr);
    *index = (Index){image->eh_frame_hdr,
                     bytes_slice(header, 12, bytes_uint_at(header, 8, 4) * PAIR_BYTES),
                     cfi_eh_frame(image)};
    return bytes_start_with(header, layout, sizeof layout) && !index->pairs.failed;
}

static uint64_t read_pair(const Index *index, size_t number, size_t half)
{
    return index->base + (int32_t)bytes_uint_at(index->pairs, number * PAIR_BYTES + half * 4, 4);
}

static Entry search_index(Index *index, uint64_t address)
{
    size_t next = COUNT_WHILE(i, index->pairs.left / PAIR_BYTES, read_pair(index, i, 0) <= address);
    if (next > 0) {
        uint64_t offset = read_pair(index, next - 1, 1) - index->frames.region.address;
        Fde fde;
        if (cfi_find_fde(&index->frames, &offset, &fde) && fde.start <= address &&
            address < fde.end)
            return (Entry){fde.start, fde.end};
    }
    return (Entry){address, address + 1};
}

void entries_find(ElfFile *file, const uint64_t *addresses, size_t count, Entry *entries)
{
    /* The index spares us reading every entry of a large library, window after window. */
    Index index;
    if (!elf_file_has_section(file, ".debug_frame") && open_index(&index, &file->image)) {
        for (size_t i = 0; i < count; i++) {
            entries[i] = search_index(&index, addresses[i]);
            elf_file_note_read(file, ELF_FILE_TOUCH);
        }
        return;
    }

    g_autofree uint64_t *starts = g_new(uint64_t, count);
    rows_find_entries(file->image.elf, addresses, count, starts);
    elf_file_release_pages(file);
    for (size_t i = 0; i < count; i++)
        entries[i] = (Entry){starts[i], addresses[i] + 1};
}
