#include "symbolizer/names/entries.h"

#include <dwarf.h>

#include "symbolizer/bisect.h"
#include "symbolizer/unwind/code/gaps.h"
#include "symbolizer/unwind/code/starts.h"
#include "symbolizer/unwind/spans.h"

/* The sorted table in .eh_frame_hdr: pairs of a function's address and its FDE's. */
typedef struct {
    uint64_t base;
    Bytes pairs;
    CfiSection frames;
} Index;

#define PAIR_BYTES 8
#define MAX_SEARCHED_BYTES (96u << 20)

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

typedef struct {
    uint64_t start, end;
} Function;

/* The number of those that end at or before the address. */
static size_t count_before(const GArray *functions, uint64_t address)
{
    return COUNT_WHILE(i, functions->len, g_array_index(functions, Function, i).end <= address);
}

static bool search_inferred(const GArray *inferred, uint64_t address, Function *function)
{
    size_t at = count_before(inferred, address);
    if (at == inferred->len || g_array_index(inferred, Function, at).start > address)
        return false;
    *function = g_array_index(inferred, Function, at);
    return true;
}

/* The code around an address, between the span numbered `next` and the one before. */
static Region find_gap(const Image *image, const Spans *spans, size_t next, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        Region code =
            image->segments[i].executable ? image_code(image, &image->segments[i]) : (Region){0};
        uint64_t start = MAX(code.address, next ? spans->spans[next - 1].end : 0);
        uint64_t end =
            MIN(region_end(&code), next < spans->count ? spans->spans[next].start : UINT64_MAX);
        if (start <= address && address < end)
            return (Region){start, bytes_slice(code.bytes, start - code.address, end - start)};
    }
    return (Region){0};
}

static void infer_functions(const Image *image, Region gap, GArray *inferred,
                            size_t *search_bytes_left)
{
    if (!gap.bytes.left || gap.bytes.left > GAPS_MAX_BYTES || image->address_size != 8 ||
        !machine_find(image->header.e_machine))
        return;
    g_autoptr(GArray) starts = starts_find(image, gap, search_bytes_left);
    const uint64_t *at = (const uint64_t *)starts->data;
    g_autofree Function *functions = g_new(Function, starts->len);
    for (guint i = 0; i < starts->len; i++)
        functions[i] = (Function){at[i], i + 1 < starts->len ? at[i + 1] : region_end(&gap)};
    g_array_insert_vals(inferred, count_before(inferred, gap.address), functions, starts->len);
}

static Function search_spans(ElfFile *file, Spans *spans, GArray *inferred, uint64_t address,
                             size_t *search_bytes_left)
{
    if (!spans->count && file->image.segment_count > 0) {
        spans_init(spans, &file->image);
        elf_file_release_pages(file);
    }
    size_t at = spans_find(spans, address);
    if (at < spans->count && spans->spans[at].start <= address)
        return (Function){spans->spans[at].start, spans->spans[at].end};

    Function function = {address, address + 1};
    infer_functions(&file->image, find_gap(&file->image, spans, at, address), inferred,
                    search_bytes_left);
    elf_file_release_pages(file);
    search_inferred(inferred, address, &function);
    return function;
}

void entries_find(ElfFile *file, GArray *inferred, SymbolQuery *queries, size_t count)
{
    /* The index spares us reading every entry of a large library, window after window. */
    Index index;
    bool is_indexed = open_index(&index, &file->image);
    g_auto(Spans) spans = {0};
    size_t search_bytes_left = MAX_SEARCHED_BYTES;
    for (SymbolQuery *query = queries; query < queries + count; query++) {
        if (query->name)
            continue;
        Fde fde;
        Function function;
        if (is_indexed && search_index(&index, query->address, &fde))
            function = (Function){fde.start, fde.end};
        else if (!search_inferred(inferred, query->address, &function))
            function = search_spans(file, &spans, inferred, query->address, &search_bytes_left);
        query->start = function.start;
        query->high = MIN(query->high, function.end);
        elf_file_note_read(file, is_indexed ? ELF_FILE_TOUCH : 0);
    }
}
