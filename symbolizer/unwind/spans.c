#include "symbolizer/unwind/spans.h"

#include "symbolizer/bisect.h"

static void list_fdes(GArray *list, CfiSection *section, Source source)
{
    Fde fde;
    for (uint64_t at = 0; cfi_find_fde(section, at, &fde) && fde.offset <= UINT32_MAX;
         at = fde.next_offset) {
        Span span = {fde.start, fde.end, fde.offset, source};
        g_array_append_val(list, span);
    }
}

static void list_go_functions(GArray *list, const GoTable *go)
{
    for (uint32_t i = 0; i < go->function_count; i++) {
        GoFunction function;
        if (!go_table_function(go, i, &function))
            continue;
        /* Go's linker also lists the C functions that it links, without frame sizes. */
        GoRun sizes = go_table_frame_sizes(go, &function);
        Span span = {function.start, function.end, i, SOURCE_GO};
        if (go_run_next(&sizes))
            g_array_append_val(list, span);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (int)a->source - (int)b->source;
}

/* Returns how many of the sorted spans remain. */
static size_t remove_overlaps(Span *spans, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && spans[i].start == spans[kept - 1].start)
            continue;
        if (kept)
            spans[kept - 1].end = MIN(spans[kept - 1].end, spans[i].start);
        spans[kept++] = spans[i];
    }
    return kept;
}

void spans_init(Spans *spans, const Image *image)
{
    *spans = (Spans){.eh_frame = cfi_eh_frame(image)};
    GArray *list = g_array_new(false, false, sizeof(Span));
    list_fdes(list, &spans->eh_frame, SOURCE_EH_FRAME);
    /* A Go program's .debug_frame says less than its table does. */
    if (go_table_init(&spans->go, image)) {
        list_go_functions(list, &spans->go);
    } else {
        spans->debug_frame = cfi_debug_frame(image);
        list_fdes(list, &spans->debug_frame, SOURCE_DEBUG_FRAME);
    }
    g_array_sort(list, compare_spans);
    spans->count = remove_overlaps((Span *)list->data, list->len);
    spans->spans = (Span *)g_array_free(list, false);
}

void spans_clear(Spans *spans)
{
    g_clear_pointer(&spans->spans, g_free);
    g_clear_pointer(&spans->debug_frame.unpacked, g_free);
}

size_t spans_find(const Spans *spans, uint64_t address)
{
    return COUNT_WHILE(i, spans->count, spans->spans[i].end <= address);
}
