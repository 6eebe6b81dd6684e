#include "symbolizer/unwind/rows.h"

#include "symbolizer/symbolizer.h"
#include "symbolizer/unwind/cfi_rows.h"

/* Where two describe the same code, the first wins. */
typedef enum {
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
} Source;

/* A stretch of code that one unwind entry describes. */
typedef struct {
    uint64_t start, end;
    uint32_t key; /* finds the entry in its source */
    Source source;
} Span;

typedef struct {
    Image image;
    CfiSection cfi[SOURCE_DEBUG_FRAME + 1];
    GArray *spans; /* sorted, and no two overlap */
} Sources;

static void sources_clear(Sources *sources)
{
    g_clear_pointer(&sources->spans, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sources, sources_clear)

static void list_fdes(Sources *sources, Source source)
{
    CfiSection *section = &sources->cfi[source];
    Fde fde;
    for (uint64_t at = 0; cfi_find_fde(section, &at, &fde) && at <= UINT32_MAX;
         at = cfi_offset_after(section, &fde)) {
        Span span = {fde.start, fde.end, at, source};
        g_array_append_val(sources->spans, span);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (int)a->source - (int)b->source;
}

static void order_spans(GArray *array)
{
    g_array_sort(array, compare_spans);
    Span *spans = (Span *)array->data;
    size_t kept = 0;
    for (size_t i = 0; i < array->len; i++) {
        if (kept && spans[i].start == spans[kept - 1].start)
            continue;
        if (kept)
            spans[kept - 1].end = MIN(spans[kept - 1].end, spans[i].start);
        spans[kept++] = spans[i];
    }
    g_array_set_size(array, kept);
}

static void list_spans(Sources *sources)
{
    sources->spans = g_array_new(false, false, sizeof(Span));
    sources->cfi[SOURCE_EH_FRAME] = cfi_eh_frame(&sources->image);
    sources->cfi[SOURCE_DEBUG_FRAME] = cfi_debug_frame(&sources->image);
    list_fdes(sources, SOURCE_EH_FRAME);
    list_fdes(sources, SOURCE_DEBUG_FRAME);
    order_spans(sources->spans);
}

/* The index of the first span that ends after the address. */
static size_t find_span(const GArray *spans, uint64_t address)
{
    size_t low = 0, high = spans->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(spans, Span, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_span(Table *table, const Machine *machine, Sources *sources, const Span *span)
{
    CfiSection *section = &sources->cfi[span->source];
    uint64_t offset = span->key;
    Fde fde;
    if (!cfi_find_fde(section, &offset, &fde))
        return;
    if (fde.cie.is_signal_frame)
        table_add(table, span->start, machine_signal_rule(machine));
    else
        cfi_add_rows(table, machine, section, &fde);
    table_add(table, span->end, RULE_OF_KIND(UNWIND_NONE));
    uint64_t entry = sources->image.header.e_entry;
    if (entry == span->end)
        table_add(table, entry, RULE_OF_KIND(UNWIND_ROOT));
}

static bool refuse(GError **error, const char *why)
{
    g_set_error_literal(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE, why);
    return false;
}

static bool open_image(Image *image, Elf *elf, GError **error)
{
    if (!image_init(image, elf))
        return refuse(error, "not an ELF program or library");
    if (image->truncated)
        return refuse(error, "the file is truncated");
    if (image->address_size != 8)
        return refuse(error, "32-bit code is not unwound");
    if (!machine_find(image->header.e_machine))
        return refuse(error, "the code is for neither x86-64 nor arm64");
    return true;
}

GBytes *rows_build(Elf *elf, GError **error)
{
    g_auto(Sources) sources = {0};
    if (!open_image(&sources.image, elf, error))
        return NULL;
    list_spans(&sources);

    const Machine *machine = machine_find(sources.image.header.e_machine);
    g_autoptr(Table) table = table_new();
    for (size_t i = 0; i < sources.image.segment_count; i++) {
        const Segment *segment = &sources.image.segments[i];
        if (!segment->executable)
            continue;
        table_enter(table, segment);
        uint64_t entry = sources.image.header.e_entry, done = segment->region.address;
        for (size_t at = find_span(sources.spans, done); at < sources.spans->len; at++) {
            const Span *span = &g_array_index(sources.spans, Span, at);
            if (entry >= done && entry < span->start)
                table_add(table, entry, RULE_OF_KIND(UNWIND_ROOT));
            add_span(table, machine, &sources, span);
            done = span->end;
        }
    }
    return table_pack(table);
}

void rows_find_entries(Elf *elf, const uint64_t *addresses, size_t count, uint64_t *entries)
{
    g_auto(Sources) sources = {0};
    image_init(&sources.image, elf);
    list_spans(&sources);
    const Span *spans = (const Span *)sources.spans->data;
    for (size_t i = 0; i < count; i++) {
        size_t at = find_span(sources.spans, addresses[i]);
        entries[i] = at < sources.spans->len ? MIN(spans[at].start, addresses[i]) : addresses[i];
    }
}
