#include "symbolizer/unwind/go_table.h"

#include "symbolizer/bisect.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_NAME_BYTES (1 << 16)
/* Bytes that only look like the table's header are rare, and each costs a search. */
#define MAX_CANDIDATES 16
/* How many inlined calls, from all over the program, must make sense before any is believed. */
#define MAX_WITNESSES 16

/* The runtime's pcHeader, in words. */
enum {
    HEADER_FUNCTION_COUNT = 1,
    HEADER_NAMES = 4,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_VALUES,
    HEADER_FUNCTIONS,
};

/* The start of its moduledata. Releases move these fields without changing the table's magic: the
 * function data is word 38 in Go 1.18, 40 in 1.20 and 43 in 1.27. So a field is recognised by its
 * value, and only the first two by their place. */
#define MODULE_WORDS 96
typedef struct {
    uint64_t words[MODULE_WORDS];
} Module;

enum {
    MODULE_HEADER,
    MODULE_NAMES
};

/* Its _func, in 32-bit words. A word of flags ends it, and Go 1.20 put one more before that. Then
 * come the offsets of the value tables, and of the function data. */
enum {
    RECORD_NAME = 1,
    RECORD_FRAME_SIZES = 4,
    RECORD_FILES,
    RECORD_LINES,
    RECORD_VALUE_TABLE_COUNT,
    RECORD_UNIT,
    RECORD_FLAGS_1_18,
    RECORD_START_LINE_1_20 = RECORD_FLAGS_1_18,
};

#define FLAG_TOP_FRAME (1 << 8)
#define FLAG_WRITES_SP (1 << 9)
#define FLAG_ASSEMBLY (1 << 10)
#define FLAGS_DATA_COUNT_SHIFT 24
#define VALUE_TABLE_INLINE_INDEX 2
#define DATA_INLINE_TREE 3

static uint64_t word64(Bytes bytes, uint64_t index)
{
    return bytes_uint_at(bytes, index * 8, 8);
}

static uint32_t word32(Bytes bytes, uint64_t index)
{
    return bytes_uint_at(bytes, index * 4, 4);
}

static const char *string_at(Bytes strings, uint32_t offset)
{
    Bytes rest = bytes_from(strings, offset);
    return bytes_string(&rest, MAX_NAME_BYTES);
}

static uint64_t flags_index(const GoTable *table)
{
    return RECORD_FLAGS_1_18 + table->since_1_20;
}

/* The list holds a start and a record's offset for each function, then the end of the last. */
static uint64_t function_start(const GoTable *table, uint64_t index)
{
    return table->text + word32(table->functions, 2 * index);
}

/* A function has an id if the runtime treats it specially. The numbers change from release to
 * release, but outside the runtime only wrappers have one. */
static bool is_wrapper(uint8_t id, const char *name)
{
    return id && !g_str_has_prefix(name, "runtime.");
}

bool go_table_function(const GoTable *table, uint32_t index, GoFunction *function)
{
    Bytes record = bytes_from(table->functions, word32(table->functions, 2 * (uint64_t)index + 1));
    uint32_t flags = word32(record, flags_index(table));
    *function = (GoFunction){
        .start = function_start(table, index),
        .end = function_start(table, (uint64_t)index + 1),
        .name = string_at(table->names, word32(record, RECORD_NAME)),
        .is_top_frame = flags & FLAG_TOP_FRAME,
        .writes_sp = flags & FLAG_WRITES_SP,
        .is_assembly = flags & FLAG_ASSEMBLY,
        .record = record,
    };
    function->is_wrapper = is_wrapper(flags, function->name);
    return index < table->function_count && record.left && function->start < function->end;
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function)
{
    size_t index = COUNT_WHILE(i, table->function_count, function_start(table, i + 1) <= address);
    return go_table_function(table, index, function) && address >= function->start;
}

/* `word` is where the function's record keeps the offset of the values. */
static GoRun start_run(const GoTable *table, const GoFunction *function, uint64_t word)
{
    uint32_t offset = word32(function->record, word);
    return (GoRun){
        .end = function->start,
        .value = -1,
        .rest = offset ? bytes_from(table->values, offset) : BYTES_FAILED,
        .quantum = table->quantum,
    };
}

GoRun go_table_frame_sizes(const GoTable *table, const GoFunction *function)
{
    return start_run(table, function, RECORD_FRAME_SIZES);
}

/* Pairs of a zigzag change of the value and a length. Only the first change may be zero. */
bool go_run_next(GoRun *run)
{
    uint32_t change = bytes_uleb(&run->rest);
    uint32_t length = bytes_uleb(&run->rest);
    if (run->rest.failed || (!change && run->start) || (!length && run->start == run->end))
        return false;
    run->value = (int32_t)((uint32_t)run->value + (change >> 1 ^ -(change & 1)));
    run->start = run->end;
    run->end += (uint64_t)length * run->quantum;
    return true;
}

/* -1 where there is none. */
static int32_t value_at(const GoTable *table, const GoFunction *function, uint64_t word,
                        uint64_t address)
{
    for (GoRun run = start_run(table, function, word); go_run_next(&run);)
        if (address < run.end)
            return run.value;
    return -1;
}

static SymbolLine line_at(const GoTable *table, const GoFunction *function, uint64_t address)
{
    int32_t file = value_at(table, function, RECORD_FILES, address);
    int32_t line = value_at(table, function, RECORD_LINES, address);
    uint64_t slot = (uint64_t)word32(function->record, RECORD_UNIT) + (uint32_t)file;
    int32_t start_line =
        table->since_1_20 ? (int32_t)word32(function->record, RECORD_START_LINE_1_20) : 0;
    return (SymbolLine){
        .system_name = function->name,
        .file = file < 0 ? "" : string_at(table->files, word32(table->units, slot)),
        .line = MAX(line, 0),
        .start_line = MAX(start_line, 0),
        .is_wrapper = function->is_wrapper,
    };
}

/* Where the function's record keeps the offset of the values that say which inlined call an address
 * is in, and that of the tree of those calls. False if it has none. */
static bool find_inline_words(const GoTable *table, const GoFunction *function, uint64_t *indexes,
                              uint64_t *tree)
{
    uint64_t tables_at = flags_index(table) + 1;
    uint32_t table_count = word32(function->record, RECORD_VALUE_TABLE_COUNT);
    uint32_t data_count = word32(function->record, flags_index(table)) >> FLAGS_DATA_COUNT_SHIFT;
    *indexes = tables_at + VALUE_TABLE_INLINE_INDEX;
    *tree = tables_at + table_count + DATA_INLINE_TREE;
    return table_count > VALUE_TABLE_INLINE_INDEX && data_count > DATA_INLINE_TREE;
}

typedef struct {
    uint32_t callee;  /* the offset of its name */
    uint64_t address; /* of an instruction that has the caller's line */
    int32_t start_line;
    uint8_t id;
} InlinedCall;

/* The innermost call that the address is in. False if there is none, or if it makes no sense. */
static bool find_inlined_call(const GoTable *table, const GoFunction *function, uint64_t address,
                              InlinedCall *call)
{
    uint64_t indexes, tree;
    if (!find_inline_words(table, function, &indexes, &tree))
        return false;
    int32_t index = value_at(table, function, indexes, address);
    if (index < 0)
        return false;

    /* The runtime's inlinedCall: the name's offset is followed by the call's, and since Go 1.20 by
     * the callee's first line. */
    size_t size = table->since_1_20 ? 16 : 20, name_word = table->since_1_20 ? 1 : 3;
    Bytes entry =
        bytes_slice(table->function_data, word32(function->record, tree) + index * size, size);
    *call =
        (InlinedCall){word32(entry, name_word), function->start + word32(entry, name_word + 1),
                      .start_line = table->since_1_20 ? (int32_t)word32(entry, name_word + 2) : 0,
                      .id = bytes_uint_at(entry, table->since_1_20 ? 0 : 2, 1)};
    bool starts_a_name = *string_at(table->names, call->callee) &&
                         (call->callee == 0 || table->names.at[call->callee - 1] == '\0');
    /* A tree lists each caller before its callees. */
    return !entry.failed && starts_a_name && call->address < function->end &&
           value_at(table, function, indexes, call->address) < index;
}

size_t go_table_lines(const GoTable *table, uint64_t address, SymbolLine lines[BATCH_MAX_LINES])
{
    GoFunction function;
    if (!go_table_find(table, address, &function))
        return 0;
    /* The runtime makes up return addresses that are a function's first byte. The byte before one
     * is padding, and stands for that function. */
    if (address + 1 == function.end &&
        value_at(table, &function, RECORD_FRAME_SIZES, address) < 0 &&
        !go_table_find(table, ++address, &function))
        return 0;
    if (!*function.name)
        return 0;

    size_t first = BATCH_MAX_LINES;
    bool inlined;
    do {
        SymbolLine *line = &lines[--first];
        *line = line_at(table, &function, address);
        InlinedCall call;
        inlined = first && find_inlined_call(table, &function, address, &call);
        if (inlined) {
            line->system_name = string_at(table->names, call.callee);
            line->start_line = MAX(call.start_line, 0);
            line->is_wrapper = is_wrapper(call.id, line->system_name);
            address = call.address;
        }
        line->function = line->system_name;
    } while (inlined);
    memmove(lines, lines + first, (BATCH_MAX_LINES - first) * sizeof(*lines));
    return BATCH_MAX_LINES - first;
}

/* An address inside an inlined call. */
typedef struct {
    GoFunction function;
    uint64_t address;
} Witness;

/* In the first function from `index` up to `end` that has such calls, the one that its tree lists
 * last. */
static bool find_witness(const GoTable *table, uint32_t index, uint32_t end, Witness *witness)
{
    int32_t last = -1;
    for (; index < end && last < 0; index++) {
        uint64_t indexes, tree;
        if (!go_table_function(table, index, &witness->function) ||
            !find_inline_words(table, &witness->function, &indexes, &tree))
            continue;
        for (GoRun run = start_run(table, &witness->function, indexes); go_run_next(&run);)
            if (run.value > last) {
                last = run.value;
                witness->address = run.start;
            }
    }
    return last >= 0;
}

static bool all_make_sense(const GoTable *table, const Witness *witnesses, size_t count)
{
    /* Zeros would pass for calls of the first name, from each function's first byte. */
    bool only_zeros = true;
    for (size_t i = 0; i < count; i++) {
        InlinedCall call;
        if (!find_inlined_call(table, &witnesses[i].function, witnesses[i].address, &call))
            return false;
        only_zeros &= call.callee == 0;
    }
    return !only_zeros;
}

/* Takes the module's pointer from which the trees of inlined calls make sense, or none. */
static void find_function_data(GoTable *table, const Image *image, const Module *module)
{
    Witness witnesses[MAX_WITNESSES];
    size_t count = 0;
    for (uint64_t i = 0; i < MAX_WITNESSES; i++)
        count += find_witness(table, table->function_count * i / MAX_WITNESSES,
                              table->function_count * (i + 1) / MAX_WITNESSES, &witnesses[count]);

    for (size_t i = 0; i < MODULE_WORDS; i++) {
        table->function_data = image_at(image, module->words[i]);
        if (all_make_sense(table, witnesses, count))
            return;
    }
    table->function_data = BYTES_FAILED;
}

/* The module has the start of the first function and the end of the last side by side, and the
 * runtime refuses to start unless they agree with the table. */
static bool find_text(GoTable *table, const Image *image, const Module *module)
{
    uint32_t first = word32(table->functions, 0);
    uint32_t end = word32(table->functions, 2 * (uint64_t)table->function_count);
    for (const uint64_t *word = module->words; word + 1 < module->words + MODULE_WORDS; word++) {
        if (word[1] - word[0] == end - first && image_code_offset(image, word[0])) {
            table->text = word[0] - first;
            return true;
        }
    }
    return false;
}

static Module read_module(const Image *image, Bytes relocations, uint64_t address)
{
    Module module;
    for (size_t i = 0; i < MODULE_WORDS; i++)
        module.words[i] = word64(image_at(image, address), i);
    if (module.words[MODULE_HEADER])
        return module;

    /* In a position-independent file a pointer may exist only as the addend of its relocation. */
    while (relocations.left) {
        Bytes relocation = bytes_take(&relocations, sizeof(Elf64_Rela));
        uint64_t i = (word64(relocation, 0) - address) / 8;
        if (i < MODULE_WORDS)
            module.words[i] = word64(relocation, 2);
    }
    return module;
}

/* A moduledata starts with pointers to the header and to the names. */
static bool find_module(const Image *image, uint64_t header, uint64_t names, Module *module)
{
    const uint64_t start[] = {header, names};
    uint64_t address = 0;
    for (size_t i = 0; !address && i < image->segment_count; i++) {
        const Region *region = &image->segments[i].region;
        Bytes match = image->segments[i].writable ? bytes_find(region->bytes, start, sizeof(start))
                                                  : BYTES_FAILED;
        if (match.at)
            address = region_address(region, match);
    }
    Bytes relocations = image_section(image, ".rela.dyn").bytes;
    for (Bytes rest = relocations; !address && rest.left;) {
        Bytes relocation = bytes_take(&rest, sizeof(Elf64_Rela));
        if (word64(relocation, 2) == header)
            address = word64(relocation, 0);
    }
    *module = read_module(image, relocations, address);
    return address && module->words[MODULE_NAMES] == names;
}

static bool read_header(GoTable *table, const Image *image, uint64_t address)
{
    Bytes header = image_at(image, address);
    uint32_t magic = word32(header, 0);
    Module module;
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        !find_module(image, address, address + word64(header, HEADER_NAMES), &module))
        return false;

    *table = (GoTable){
        .function_count = word64(header, HEADER_FUNCTION_COUNT),
        .quantum = bytes_uint_at(header, 6, 1),
        .since_1_20 = magic == MAGIC_1_20,
        .names = bytes_from(header, word64(header, HEADER_NAMES)),
        .units = bytes_from(header, word64(header, HEADER_UNITS)),
        .files = bytes_from(header, word64(header, HEADER_FILES)),
        .values = bytes_from(header, word64(header, HEADER_VALUES)),
        .functions = bytes_from(header, word64(header, HEADER_FUNCTIONS)),
    };
    if (!table->quantum || table->function_count >= table->functions.left / 8 ||
        !find_text(table, image, &module))
        return false;
    find_function_data(table, image, &module);
    return true;
}

/* An external linker may merge the table into another section, and sections may be gone. */
static bool search_for_header(GoTable *table, const Image *image)
{
    /* All of the header's first word but the version's byte. */
    const uint8_t tail[] = {0xff, 0xff, 0xff, 0, 0, image->header.e_machine == EM_X86_64 ? 1 : 4,
                            8};
    int candidates = 0;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Region *region = &image->segments[i].region;
        for (Bytes at = region->bytes; (at = bytes_find(at, tail, sizeof(tail))).at;
             at = bytes_from(at, 1)) {
            if (read_header(table, image, region_address(region, at) - 1))
                return true;
            if (++candidates == MAX_CANDIDATES)
                return false;
        }
    }
    return false;
}

bool go_table_init(GoTable *table, const Image *image)
{
    if (image->address_size != 8)
        return false;
    Region section = image_section(image, ".gopclntab");
    if (section.bytes.left)
        return read_header(table, image, section.address);
    bool may_be_go = image_section(image, ".go.buildinfo").bytes.left ||
                     !image_section(image, ".text").bytes.left;
    return may_be_go && search_for_header(table, image);
}
