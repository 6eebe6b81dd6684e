#include "symbolizer/probes/flow.h"

#include <string.h>

#include "symbolizer/names/symbols.h"

#define MAX_SKIPPED 8
#define MAX_EXCLUSIVE_RUN 16
#define X86_CALL 0xe8
#define X86_CALL_BYTES 5
#define ARM64_CALL 0x94000000
#define MAX_BODIES 256
#define MAX_BODY_BYTES (4 << 20)
#define UNBOUNDED_BYTES (64 << 10)

/* For each byte. */
enum {
    IS_LISTED = 1 << 0, /* an instruction starts here, when the body is read from its start */
    IS_REACHED = 1 << 1,
    IS_INSIDE = 1 << 2, /* of one that is reached */
};

/* A function, or a part of one that has an unwind entry of its own. */
typedef struct {
    uint64_t start, size;
    uint8_t *marks;
    bool is_unbounded; /* nothing tells where it ends, so only what is reached is known */
    bool is_all_code;
    bool has_switch;
} Body;

typedef struct {
    const Code *code;
    Body bodies[MAX_BODIES];
    size_t body_count;
    GArray *pending; /* addresses */
} Flow;

static Instruction decode_at(const Code *code, uint64_t address)
{
    return instruction_decode(code->machine, image_at(code->image, address));
}

static uint64_t target_of(uint64_t address, const Instruction *instruction)
{
    return address + instruction->length + instruction->value;
}

static bool is_word(const Code *code, uint64_t address, uint32_t mask, uint32_t bits)
{
    return (bytes_uint_at(image_at(code->image, address), 0, ARM64_INSTRUCTION_BYTES) & mask) ==
           bits;
}

/* A trap between an exclusive load and its store would make the store fail for ever. */
static bool is_exclusive(const Code *code, uint64_t address)
{
    for (int back = 0; back < MAX_EXCLUSIVE_RUN; back++, address -= ARM64_INSTRUCTION_BYTES) {
        if (is_word(code, address, 0x3f800000, 0x08000000))
            return !back || is_word(code, address, 1 << 22, 1 << 22);
        if (back && ends_flow(decode_at(code, address).operation))
            break;
    }
    return false;
}

/* On x86-64 Linux refuses a lock or a segment prefix, and endbr64. It has taken vector instructions
 * for jumps, and may turn a long nop into a call. On arm64 it refuses a signed jump or return, and
 * has crashed on the load of a literal. */
static bool is_unfit(const Code *code, uint64_t address, const Instruction *instruction)
{
    static const uint8_t PREFIXES[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62};
    if (!code->machine->call_pushes)
        return is_word(code, address, 0x3b000000, 0x18000000) ||
               is_word(code, address, 0xfe000800, 0xd6000800) || is_exclusive(code, address);
    return instruction->operation == OP_PADDING ||
           (instruction->operation == OP_OTHER && instruction->opens_function) ||
           memchr(PREFIXES, *image_at(code->image, address).at, sizeof(PREFIXES));
}

uint64_t flow_entry(const Code *code, uint64_t start)
{
    for (int skipped = 0; skipped < MAX_SKIPPED && image_code_offset(code->image, start);
         skipped++) {
        Instruction first = decode_at(code, start);
        if (first.operation >= OP_TRAP)
            return 0;
        if (!is_unfit(code, start, &first))
            return start;
        if (first.operation >= OP_CALL || first.written & register_bit(code->machine->sp))
            return 0;
        start += first.length;
    }
    return 0;
}

bool flow_is_emulated(const Code *code, uint64_t address)
{
    Instruction instruction = decode_at(code, address);
    if (instruction.operation == OP_CALL || is_direct_jump(instruction.operation))
        return true;
    if (code->machine->call_pushes)
        return instruction.operation == OP_STORE && instruction.step < 0 &&
               instruction.registers[0] != NO_REGISTER;
    /* adr and adrp */
    return is_word(code, address, 0x1f000000, 0x10000000);
}

/* No jump leads to the handler of an exception, or to where Go recovers from a panic. Each makes a
 * call, and data hardly ever looks like a call that lands in code. */
static void list_body(Flow *flow, Body *body)
{
    uint64_t at = 0;
    while (at < body->size) {
        uint64_t address = body->start + at;
        Instruction instruction = decode_at(flow->code, address);
        if (instruction.operation == OP_INVALID && flow->code->machine->call_pushes)
            return;
        body->marks[at] = IS_LISTED;
        if (instruction.operation == OP_CALL &&
            image_code_offset(flow->code->image, target_of(address, &instruction)))
            g_array_append_val(flow->pending, address);
        at += instruction.length;
    }
    body->is_all_code = at == body->size;
}

static Body *add_body(Flow *flow, uint64_t start, uint64_t size, bool is_unbounded)
{
    if (flow->body_count == MAX_BODIES || size > MAX_BODY_BYTES ||
        !image_code_offset(flow->code->image, start) ||
        size > image_at(flow->code->image, start).left)
        return NULL;
    Body *body = &flow->bodies[flow->body_count++];
    *body = (Body){start, size, g_malloc0(size), .is_unbounded = is_unbounded};
    if (!is_unbounded)
        list_body(flow, body);
    return body;
}

static Body *find_body(Flow *flow, uint64_t address)
{
    for (Body *body = flow->bodies; body < flow->bodies + flow->body_count; body++)
        if (address - body->start < body->size)
            return body;
    const Spans *spans = flow->code->spans;
    size_t index = spans_find(spans, address);
    const Span *span = index < spans->count ? &spans->spans[index] : NULL;
    if (span && span->start <= address)
        return add_body(flow, span->start, span->end - span->start, false);
    uint64_t size = MIN(image_at(flow->code->image, address).left, UNBOUNDED_BYTES);
    return add_body(flow, address, span ? MIN(size, span->start - address) : size, true);
}

/* Its table may lead anywhere in the body. */
static void note_switch(Flow *flow, Body *body)
{
    for (uint64_t at = 0; !body->has_switch && body->is_all_code && at < body->size; at++)
        if (body->marks[at] & IS_LISTED)
            g_array_append_vals(flow->pending, &(uint64_t){body->start + at}, 1);
    body->has_switch = true;
}

/* Where a direct jump leads in this file, or 0. A library reaches its own functions through stubs
 * too, and another file's only seldom takes their place. */
static uint64_t landing_of(const Code *code, uint64_t target)
{
    PltTarget stub;
    SymbolTable table;
    if (!plt_find(code->plt, target, &stub))
        return target;
    if (!stub.name || !symbol_table_open(code->file, SHT_DYNSYM, &table))
        return 0;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table.symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            g_strcmp0(symbol_table_name(&table, &symbol), stub.name) == 0)
            return symbol.st_value;
    return 0;
}

/* After a call that does not return comes padding, which may be zeros. */
static bool may_be_past_end(const Code *code, uint64_t address)
{
    Operation operation = decode_at(code, address).operation;
    return operation == OP_PADDING || operation == OP_INVALID ||
           !bytes_uint_at(image_at(code->image, address), 0, code->machine->call_pushes ? 1 : 4);
}

static void follow(Flow *flow, Body *body, uint64_t at)
{
    while (at < body->size && !(body->marks[at] & IS_REACHED)) {
        Instruction instruction = decode_at(flow->code, body->start + at);
        body->marks[at] |= IS_REACHED | (body->is_unbounded ? IS_LISTED : 0);
        for (uint64_t i = at + 1; i < MIN(at + instruction.length, body->size); i++)
            body->marks[i] |= IS_INSIDE;
        uint64_t target = target_of(body->start + at, &instruction);
        if (is_direct_jump(instruction.operation) && (target = landing_of(flow->code, target)))
            g_array_append_val(flow->pending, target);
        if (instruction.operation == OP_JUMP_INDIRECT)
            note_switch(flow, body);
        if (ends_flow(instruction.operation))
            return;
        at += instruction.length;
        if (body->is_unbounded && is_call(instruction.operation) &&
            may_be_past_end(flow->code, body->start + at))
            return;
    }
}

static void visit_body(const Code *code, const Body *body, FlowVisitor visit, void *context)
{
    for (uint64_t at = 0; at < body->size; at++) {
        if (body->marks[at] != (IS_LISTED | IS_REACHED))
            continue;
        uint64_t address = body->start + at;
        Instruction instruction = decode_at(code, address);
        Operation operation = instruction.operation;
        uint64_t target = target_of(address, &instruction);
        if (is_direct_jump(operation) && !(target = landing_of(code, target)))
            operation = operation == OP_JUMP ? OP_JUMP_GLOBAL : OP_JUMP_INDIRECT;
        if (operation == OP_JUMP_INDIRECT || (operation >= OP_CALL && operation <= OP_RETURN &&
                                              !is_unfit(code, address, &instruction)))
            visit(address, operation, target, context);
    }
}

void flow_visit(const Code *code, uint64_t start, uint64_t size, FlowVisitor visit, void *context)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
    Flow flow = {code, .pending = g_array_append_val(pending, start)};
    if (size)
        add_body(&flow, start, size, false);
    while (pending->len) {
        uint64_t address = g_array_index(pending, uint64_t, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        Body *body = find_body(&flow, address);
        if (body)
            follow(&flow, body, address - body->start);
    }
    for (Body *body = flow.bodies; body < flow.bodies + flow.body_count; body++) {
        visit_body(code, body, visit, context);
        g_free(body->marks);
    }
}

bool flow_follows_call(const Code *code, uint64_t address)
{
    size_t index = spans_find(code->spans, address);
    const Span *span = index < code->spans->count ? &code->spans->spans[index] : NULL;
    if (!span || span->source == SOURCE_GO || address - span->start > MAX_BODY_BYTES ||
        !image_code_offset(code->image, address))
        return false;
    Instruction last = INSTRUCTION(OP_OTHER, 0);
    uint64_t at = span->start;
    for (; at < address && last.operation != OP_INVALID; at += last.length)
        last = decode_at(code, at);
    Instruction next = decode_at(code, address);
    return at == address && is_call(last.operation) && next.operation < OP_TRAP &&
           next.operation != OP_SYSTEM_CALL && !is_unfit(code, address, &next);
}

void flow_find_callers(const Code *code, uint64_t start, size_t most, GArray *addresses)
{
    bool is_x86 = code->machine->call_pushes;
    size_t length = is_x86 ? X86_CALL_BYTES : ARM64_INSTRUCTION_BYTES;
    for (size_t i = 0; i < code->image->segment_count; i++) {
        const Region *region = &code->image->segments[i].region;
        for (size_t at = 0; code->image->segments[i].executable &&
                            at + length <= region->bytes.left && addresses->len < most;
             at += is_x86 ? 1 : length) {
            uint64_t address = region->address + at, next = address + length;
            uint32_t word;
            memcpy(&word, region->bytes.at + at + is_x86, sizeof(word));
            bool calls = is_x86
                             ? region->bytes.at[at] == X86_CALL && word == (uint32_t)(start - next)
                             : word == (ARM64_CALL | (uint32_t)(start - address) << 4 >> 6);
            if (calls && flow_follows_call(code, next))
                g_array_append_val(addresses, next);
        }
    }
}
