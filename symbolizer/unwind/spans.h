/* Which unwind entry describes which code, over all the sources that a file has. */
#pragma once

#include "symbolizer/unwind/cfi.h"
#include "symbolizer/unwind/go_table.h"

/* Where two describe the same function, the first wins. */
typedef enum {
    SOURCE_GO,
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
} Source;

typedef struct {
    uint64_t start, end;
    uint32_t key; /* an FDE's offset, or a Go function's number */
    Source source;
} Span;

typedef struct {
    GoTable go;
    CfiSection eh_frame, debug_frame;
    Span *spans; /* sorted, and no two overlap */
    size_t count;
} Spans;

void spans_init(Spans *spans, const Image *image);
void spans_clear(Spans *spans);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spans, spans_clear)

/* The index of the first span that ends after the address, or `count`. */
size_t spans_find(const Spans *spans, uint64_t address);
