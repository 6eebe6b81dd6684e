#include "symbolizer/unwind/rows.h"

#include "symbolizer/error.h"
#include "symbolizer/unwind/cfi_rows.h"
#include "symbolizer/unwind/code/gaps.h"
#include "symbolizer/unwind/code/idioms.h"
#include "symbolizer/unwind/code/instruction.h"
#include "symbolizer/unwind/exports.h"
#include "symbolizer/unwind/go_rows.h"
#include "symbolizer/unwind/spans.h"

/* Above this size, what looks like padding between functions is not read: that alone would bring
 * every page of the code into memory. */
#define LARGE_SEGMENT_BYTES (4u << 20)
#define MAX_PADDING_BYTES 31
#define FUNCTION_ALIGNMENT 16
/* Nor is a function that claims to have no frame, unless it is as large as few such are. */
#define LARGE_LEAF_BYTES 512
#define PROLOGUE_INSTRUCTIONS 8

typedef struct {
    Image image;
    const Machine *machine;
    Spans spans;
    Table *table;
    size_t analysed_bytes;
    GArray *exports; /* the sorted addresses of functions */
} Builder;

static void add_gap(Builder *builder, const Region *code, uint64_t start, uint64_t end)
{
    bool looks_like_padding = end - start <= MAX_PADDING_BYTES && end % FUNCTION_ALIGNMENT == 0;
    if (start >= end || (code->bytes.left > LARGE_SEGMENT_BYTES && looks_like_padding))
        return;
    Region gap = {start, bytes_slice(code->bytes, start - code->address, end - start)};
    if (gap.bytes.left > GAPS_MAX_BYTES - builder->analysed_bytes) {
        table_add(builder->table, start, RULE_OF_KIND(UNWIND_NONE));
        return;
    }
    builder->analysed_bytes += gap.bytes.left;
    gaps_add_rows(builder->table, builder->machine, gap, builder->image.header.e_entry,
                  builder->exports);
}

static Bytes code_of(const Builder *builder, const Span *span)
{
    return bytes_slice(image_at(&builder->image, span->start), 0, span->end - span->start);
}

static void add_go_function(Builder *builder, const Span *span)
{
    GoFunction function;
    go_table_function(&builder->spans.go, span->key, &function);
    function.end = span->end;
    go_add_rows(builder->table, builder->machine, &builder->spans.go, &function,
                code_of(builder, span));
}

/* Assembly often opens and closes an unwind entry, and says nothing in between. */
static bool hides_its_frame(const Builder *builder, const Region *code, const Fde *fde)
{
    Bytes rest = fde->instructions;
    while (bytes_start_with(rest, "", 1))
        rest = bytes_from(rest, 1);
    bool is_worth_reading =
        code->bytes.left <= LARGE_SEGMENT_BYTES || fde->end - fde->start >= LARGE_LEAF_BYTES;
    if (rest.left || !is_worth_reading || table_last_rule(builder->table).kind != UNWIND_CALL)
        return false;
    rest = bytes_slice(code->bytes, fde->start - code->address, fde->end - fde->start);
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS && rest.left; i++) {
        Instruction instruction = instruction_decode(builder->machine, rest);
        if (instruction.written & register_bit(builder->machine->sp) ||
            instruction.operation == OP_CALL_INDIRECT)
            return true;
        rest = bytes_from(rest, instruction.length);
    }
    return false;
}

static void add_fde(Builder *builder, const Region *code, CfiSection *section, const Span *span)
{
    Fde fde;
    if (!cfi_find_fde(section, span->key, &fde))
        return;
    /* OCaml marks its switches of stacks like this too, to tell gdb that SP may go either way. */
    if (fde.cie.is_signal_frame && idioms_hold_sigreturn(builder->machine, code_of(builder, span)))
        table_add(builder->table, span->start, machine_signal_rule(builder->machine));
    else
        cfi_add_rows(builder->table, builder->machine, section, &fde);
    if (hides_its_frame(builder, code, &fde))
        add_gap(builder, code, span->start, span->end);
    else if (table_last_rule(builder->table).kind == UNWIND_ROOT)
        idioms_mend_clone(builder->table, builder->machine, &builder->image, span->start);
}

/* What a function that glibc's makecontext started returns to: mov %rbx, %rsp; mov (%rsp), %rdi. */
static bool ends_a_context(const Region *code, const Span *span)
{
    static const char start[] = "\x48\x89\xdc\x48\x8b\x3c\x24";
    return code->bytes.left <= LARGE_SEGMENT_BYTES &&
           bytes_start_with(bytes_from(code->bytes, span->start - code->address), start,
                            sizeof(start) - 1);
}

static void add_span(Builder *builder, const Region *code, const Span *span)
{
    /* An entry point that is written in C has the unwind entry of an ordinary function. */
    if (span->start == builder->image.header.e_entry && builder->image.is_program)
        table_add(builder->table, span->start, RULE_OF_KIND(UNWIND_ROOT));
    else if (ends_a_context(code, span)) /* return addresses are looked up one byte early */
        table_add(builder->table, span->start - 1, RULE_OF_KIND(UNWIND_ROOT));
    else if (span->source == SOURCE_GO)
        add_go_function(builder, span);
    else if (span->source == SOURCE_EH_FRAME)
        add_fde(builder, code, &builder->spans.eh_frame, span);
    else
        add_fde(builder, code, &builder->spans.debug_frame, span);
}

static void add_segment(Builder *builder, const Segment *segment)
{
    Region code = image_code(&builder->image, segment);
    uint64_t done = code.address, end = region_end(&code);
    const Spans *spans = &builder->spans;
    table_enter(builder->table, segment);
    for (size_t i = spans_find(spans, done); i < spans->count && spans->spans[i].start < end; i++) {
        add_gap(builder, &code, done, spans->spans[i].start);
        add_span(builder, &code, &spans->spans[i]);
        done = spans->spans[i].end;
    }
    add_gap(builder, &code, done, end);
    table_add(builder->table, end, RULE_OF_KIND(UNWIND_NONE));
}

static const char *find_fault(Image *image, Elf *elf)
{
    if (!image_init(image, elf))
        return "not an ELF program or library";
    if (image->truncated)
        return "the file is truncated";
    if (image->address_size != 8)
        return "32-bit code is not unwound";
    if (!machine_find(image->header.e_machine))
        return "the code is for neither x86-64 nor arm64";
    return NULL;
}

GBytes *rows_build(Elf *elf, GError **error)
{
    Builder builder = {0};
    const char *fault = find_fault(&builder.image, elf);
    if (fault) {
        g_set_error_literal(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE, fault);
        return NULL;
    }

    g_autoptr(Table) table = builder.table = table_new();
    builder.machine = machine_find(builder.image.header.e_machine);
    builder.exports = exports_list_functions(&builder.image);
    spans_init(&builder.spans, &builder.image);
    for (size_t i = 0; i < builder.image.segment_count; i++)
        if (builder.image.segments[i].executable)
            add_segment(&builder, &builder.image.segments[i]);
    spans_clear(&builder.spans);
    g_array_unref(builder.exports);
    return table_pack(table);
}
