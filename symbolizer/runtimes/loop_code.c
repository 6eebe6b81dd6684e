#include "symbolizer/runtimes/loop_code.h"

#include "symbolizer/unwind/code/instruction.h"

/* Real ones have up to 150 kB. */
#define MAX_LOOP_BYTES (1u << 20)

static Bytes code_of(const Image *image, Span function)
{
    uint64_t size = function.end - function.start;
    bool is_code = size <= MAX_LOOP_BYTES && image_code_offset(image, function.start);
    return is_code ? bytes_slice(image_at(image, function.start), 0, size) : BYTES_FAILED;
}

GArray *transfers_in(const Image *image, Span function)
{
    GArray *list = g_array_new(false, false, sizeof(Transfer));
    const Machine *machine = machine_find(image->header.e_machine);
    uint64_t address = function.start;
    for (Bytes code = code_of(image, function); machine && code.left;) {
        Instruction instruction = instruction_decode(machine, code);
        bytes_take(&code, instruction.length);
        address += instruction.length;
        Transfer found = {address + instruction.value, address, instruction.operation == OP_CALL};
        if (found.is_call || is_direct_jump(instruction.operation))
            g_array_append_val(list, found);
    }
    return list;
}

Span span_around(const Spans *spans, uint64_t address)
{
    size_t at = spans_find(spans, address);
    return at < spans->count && spans->spans[at].start <= address ? spans->spans[at] : (Span){0};
}

static bool add_part(const Image *image, Span span, struct code_range parts[RUNTIME_LOOP_PARTS])
{
    uint32_t offset = image_code_offset(image, span.start), size = code_of(image, span).left;
    for (size_t i = 0; size && i < RUNTIME_LOOP_PARTS; i++) {
        if (!parts[i].end || parts[i].start == offset) {
            parts[i] = (struct code_range){offset, MAX(offset + size, parts[i].end)};
            return true;
        }
    }
    return false;
}

bool loop_code_add(const Image *image, const Spans *spans, Span function,
                   struct code_range parts[RUNTIME_LOOP_PARTS])
{
    if (!add_part(image, function, parts))
        return false;
    /* Another function is entered at its start. Only a part of the same one is entered in the
     * middle. */
    g_autoptr(GArray) transfers = transfers_in(image, function);
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *jump = &g_array_index(transfers, Transfer, i);
        Span part = span_around(spans, jump->target);
        if (!jump->is_call && part.start < jump->target)
            add_part(image, part, parts);
    }
    return true;
}
