/* Finds the code of an interpreter's loop. A build with profile feedback moves its rare paths far
 * away, and once the file is stripped no symbol tells where. */
#pragma once

#include "symbolizer/runtime.h"
#include "symbolizer/unwind/spans.h"

/* A direct call, branch or jump. */
typedef struct {
    uint64_t target, next;
    bool is_call;
} Transfer;

/* Those of a function, in their order. Empty if it is too large for an interpreter's loop. */
GArray *transfers_in(const Image *image, Span function);

/* The unwind entry around the address, or an empty span. */
Span span_around(const Spans *spans, uint64_t address);

static inline Span span_of(const GElf_Sym *function)
{
    return (Span){.start = function->st_value, .end = function->st_value + function->st_size};
}

/* Adds the function and its parts to the unused ranges. False if it is not in the file's code. */
bool loop_code_add(const Image *image, const Spans *spans, Span function,
                   struct code_range parts[RUNTIME_LOOP_PARTS]);

/* A variable's address, as if it were a file offset in the segment of that function. */
static inline uint64_t loop_code_relative(const Image *image, Span function, uint64_t address)
{
    return address - function.start + image_code_offset(image, function.start);
}
