#include "symbolizer/unwind/go_table.h"

#include "symbolizer/bisect.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_NAME_BYTES (1 << 16)
/* Bytes that only look like the table's header are rare, and each costs a search. */
#define MAX_CANDIDATES 16

/* The runtime's pcHeader, in words. */
enum {
    HEADER_FUNCTION_COUNT = 1,
    HEADER_NAMES = 4,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_VALUES,
    HEADER_FUNCTIONS,
};

/* Its moduledata, in words. Go 1.20 put two more before the function data. */
enum {
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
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
};

#define FLAG_TOP_FRAME (1 << 8)
#define FLAG_WRITES_SP (1 << 9)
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

/* In a position-independent file a pointer may exist only as the addend of its relocation. */
static uint64_t read_pointer(const Image *image, Bytes relocations, uint64_t address)
{
    uint64_t pointer = word64(image_at(image, address), 0);
    while (!pointer && relocations.left) {
        Bytes relocation = bytes_take(&relocations, sizeof(Elf64_Rela));
        if (word64(relocation, 0) == address)
            return word64(relocation, 2);
    }
    return pointer;
}

/* A moduledata starts with pointers to the header and to the names. Returns its address, or 0. */
static uint64_t find_module(const Image *image, Bytes relocations, uint64_t header, uint64_t names)
{
    const uint64_t start[] = {header, names};
    for (size_t i = 0; i < image->segment_count; i++) {
        const Region *region = &image->segments[i].region;
        Bytes match = image->segments[i].writable ? bytes_find(region->bytes, start, sizeof(start))
                                                  : BYTES_FAILED;
        if (match.at)
            return region_address(region, match);
    }
    for (Bytes rest = relocations; rest.left;) {
        Bytes relocation = bytes_take(&rest, sizeof(Elf64_Rela));
        uint64_t module = word64(relocation, 0);
        if (word64(relocation, 2) == header)
            return read_pointer(image, relocations, module + 8 * MODULE_NAMES) == names ? module
                                                                                        : 0;
    }
    return 0;
}

static bool read_header(GoTable *table, const Image *image, uint64_t address)
{
    Bytes header = image_at(image, address);
    uint32_t magic = word32(header, 0);
    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    Bytes relocations = image_section(image, ".rela.dyn").bytes;
    uint64_t module =
        find_module(image, relocations, address, address + word64(header, HEADER_NAMES));
    if (!module)
        return false;

    uint64_t data = magic == MAGIC_1_20 ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18;
    *table = (GoTable){
        .function_count = word64(header, HEADER_FUNCTION_COUNT),
        .text = read_pointer(image, relocations, module + 8 * MODULE_TEXT),
        .quantum = bytes_uint_at(header, 6, 1),
        .since_1_20 = magic == MAGIC_1_20,
        .names = bytes_from(header, word64(header, HEADER_NAMES)),
        .units = bytes_from(header, word64(header, HEADER_UNITS)),
        .files = bytes_from(header, word64(header, HEADER_FILES)),
        .values = bytes_from(header, word64(header, HEADER_VALUES)),
        .functions = bytes_from(header, word64(header, HEADER_FUNCTIONS)),
        .function_data = image_at(image, read_pointer(image, relocations, module + 8 * data)),
    };
    return table->quantum && table->function_count < table->functions.left / 8;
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
        .record = record,
    };
    return index < table->function_count && record.left && function->start < function->end;
}

static bool find_function(const GoTable *table, uint64_t address, GoFunction *function)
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
    return (SymbolLine){
        .system_name = function->name,
        .file = file < 0 ? "" : string_at(table->files, word32(table->units, slot)),
        .line = MAX(line, 0),
    };
}

/* Where the address is in an inlined call: gives the callee, and moves the address to the call. */
static bool leave_inlined_call(const GoTable *table, const GoFunction *function, uint64_t *address,
                               const char **callee)
{
    uint64_t tables_at = flags_index(table) + 1;
    uint32_t table_count = word32(function->record, RECORD_VALUE_TABLE_COUNT);
    uint32_t data_count = word32(function->record, flags_index(table)) >> FLAGS_DATA_COUNT_SHIFT;
    if (table_count <= VALUE_TABLE_INLINE_INDEX || data_count <= DATA_INLINE_TREE)
        return false;
    int32_t index = value_at(table, function, tables_at + VALUE_TABLE_INLINE_INDEX, *address);
    if (index < 0)
        return false;

    /* The runtime's inlinedCall: the name's offset is followed by the call's. */
    size_t size = table->since_1_20 ? 16 : 20, name_word = table->since_1_20 ? 1 : 3;
    uint64_t tree = word32(function->record, tables_at + table_count + DATA_INLINE_TREE);
    Bytes call = bytes_slice(table->function_data, tree + index * size, size);
    if (call.failed)
        return false;
    *callee = string_at(table->names, word32(call, name_word));
    *address = function->start + word32(call, name_word + 1);
    return true;
}

size_t go_table_lines(const GoTable *table, uint64_t address, SymbolLine lines[BATCH_MAX_LINES])
{
    GoFunction function;
    if (!find_function(table, address, &function))
        return 0;
    /* The runtime makes up return addresses that are a function's first byte. The byte before one
     * is padding, and stands for that function. */
    if (address + 1 == function.end &&
        value_at(table, &function, RECORD_FRAME_SIZES, address) < 0 &&
        !find_function(table, ++address, &function))
        return 0;
    if (!*function.name)
        return 0;

    size_t first = BATCH_MAX_LINES;
    bool inlined;
    do {
        SymbolLine *line = &lines[--first];
        *line = line_at(table, &function, address);
        inlined = first && leave_inlined_call(table, &function, &address, &line->system_name);
        line->function = line->system_name;
    } while (inlined);
    memmove(lines, lines + first, (BATCH_MAX_LINES - first) * sizeof(*lines));
    return BATCH_MAX_LINES - first;
}
