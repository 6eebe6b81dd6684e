#include "symbolizer/names/entries.h"

#include <dwarf.h>

#include "symbolizer/bisect.h"
#include "symbolizer/unwind/spans.h"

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

static bool search_index(Index *index, uint64_t address, Fde *fde)
{
    size_t next = COUNT_WHILE(i, index->pairs.left / PAIR_BYTES, read_pair(index, i, 0) <= address);
    if (next == 0)
        return false;
    uint64_t offset = read_pair(index, next - 1, 1) - index->frames.region.address;
    return cfi_find_fde(&index->frames, offset, fde) && fde->start <= address && address < fde->end;
}

void entries_find(ElfFile *file, SymbolQuery *queries, size_t count)
{
    /* The index spares us reading every entry of a large library, window after window. */
    Index index;
    bool is_indexed =
        !elf_file_has_section(file, ".debug_frame") && open_index(&index, &file->image);
    g_auto(Spans) spans = {0};
    if (!is_indexed && file->image.segment_count > 0) {
        spans_init(&spans, &file->image);
        elf_file_release_pages(file);
    }

    for (SymbolQuery *query = queries; query < queries + count; query++) {
        if (query->name)
            continue;
        Fde fde;
        bool found = is_indexed && search_index(&index, query->address, &fde);
        query->start = found ? fde.start : spans_start_of(&spans, query->address);
        query->high = MIN(query->high, found ? fde.end : query->address + 1);
        elf_file_note_read(file, is_indexed ? ELF_FILE_TOUCH : 0);
    }
}
