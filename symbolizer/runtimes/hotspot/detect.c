#include "symbolizer/runtimes/hotspot/detect.h"

#include "symbolizer/runtimes/hotspot/layout.h"
#include "symbolizer/unwind/exports.h"

#define KNOWN_VERSIONS                                                                             \
    (1 << 8 | 1 << 11 | 1 << 17 | 1 << 21 | 1 << 22 | 1 << 23 | 1 << 24 | 1 << 25)
#define MAX_TABLE_BYTES (96 * 1024)
#define TYPE_BYTES 40
#define TYPE_SIZE_AT 32

/* A source is for its version and later ones, up to the fact's next source. */
static const struct { // NOLINT(clang-analyzer-optin.performance.Padding): the fact reads best first
    enum hotspot_fact fact;
    const char *type, *field; /* without a field, the type's size */
    unsigned since;
} SOURCES[] = {
    {HS_HEAPS, "CodeCache", "_heap", 8},
    {HS_HEAPS, "CodeCache", "_heaps", 11},
    {HS_INTERPRETER, "AbstractInterpreter", "_code", 8},
    {HS_CALL_RETURN, "StubRoutines", "_call_stub_return_address", 8},
    {HS_ARRAY_LENGTH, "GenericGrowableArray", "_len", 11},
    {HS_ARRAY_LENGTH, "GrowableArrayBase", "_len", 17},
    {HS_ARRAY_DATA, "GrowableArray<int>", "_data", 11},
    {HS_HEAP_MEMORY, "CodeHeap", "_memory", 8},
    {HS_HEAP_SEGMENTS, "CodeHeap", "_segmap", 8},
    {HS_HEAP_SHIFT, "CodeHeap", "_log2_segment_size", 8},
    {HS_SPACE_START, "VirtualSpace", "_low_boundary", 8},
    {HS_SPACE_END, "VirtualSpace", "_high_boundary", 8},
    {HS_QUEUE_START, "StubQueue", "_stub_buffer", 8},
    {HS_QUEUE_BYTES, "StubQueue", "_queue_end", 8},
    {HS_BLOCK_SIZE, "HeapBlock", NULL, 8},
    {HS_BLOB_SIZE, "CodeBlob", NULL, 8},
    {HS_BLOB_NAME, "CodeBlob", "_name", 8},
    {HS_BLOB_BYTES, "CodeBlob", "_size", 8},
    {HS_BLOB_HEADER_BYTES, "CodeBlob", "_header_size", 8},
    {HS_BLOB_CODE, "CodeBlob", "_code_offset", 8},
    {HS_BLOB_CODE, "CodeBlob", "_code_begin", 11},
    {HS_BLOB_CODE, "CodeBlob", "_code_offset", 23},
    {HS_BLOB_PROLOGUE_BYTES, "CodeBlob", "_frame_complete_offset", 8},
    {HS_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size", 8},
    {HS_NMETHOD_SIZE, "nmethod", NULL, 8},
    {HS_NMETHOD_METHOD, "nmethod", "_method", 8},
    {HS_NMETHOD_METHOD, "CompiledMethod", "_method", 11},
    {HS_NMETHOD_METHOD, "nmethod", "_method", 23},
    {HS_NMETHOD_ID, "nmethod", "_compile_id", 8},
    {HS_NMETHOD_STUBS, "nmethod", "_stub_offset", 8},
    {HS_NMETHOD_DEOPT, "nmethod", "_deoptimize_offset", 8},
    {HS_NMETHOD_DEOPT, "CompiledMethod", "_deopt_handler_begin", 11},
    {HS_NMETHOD_DEOPT, "nmethod", "_deopt_handler_offset", 23},
    {HS_NMETHOD_HANDLE_DEOPT, "nmethod", "_deoptimize_mh_offset", 8},
    {HS_NMETHOD_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin", 11},
    {HS_NMETHOD_HANDLE_DEOPT, "nmethod", "_deopt_mh_handler_offset", 23},
    {HS_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset", 8},
    {HS_NMETHOD_METADATA_BASE, "CodeBlob", "_data_offset", 23},
    {HS_NMETHOD_METADATA_BASE, "CodeBlob", "_mutable_data", 25},
    {HS_NMETHOD_METADATA, "nmethod", "_metadata_offset", 8},
    {HS_NMETHOD_METADATA, "CodeBlob", "_relocation_size", 25},
    {HS_NMETHOD_DEBUG_BASE, "nmethod", "_immutable_data", 23},
    {HS_NMETHOD_SCOPES, "nmethod", "_scopes_data_offset", 8},
    {HS_NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin", 11},
    {HS_NMETHOD_SCOPES, "nmethod", "_scopes_data_offset", 23},
    {HS_NMETHOD_PCS, "nmethod", "_scopes_pcs_offset", 8},
    {HS_NMETHOD_PCS_END, "nmethod", "_dependencies_offset", 8},
    {HS_NMETHOD_PCS_END, "nmethod", "_scopes_data_offset", 23},
    {HS_METHOD_BODY, "Method", "_constMethod", 8},
    {HS_BODY_SIZE, "ConstMethod", NULL, 8},
    {HS_BODY_POOL, "ConstMethod", "_constants", 8},
    {HS_BODY_WORDS, "ConstMethod", "_constMethod_size", 8},
    {HS_BODY_FLAGS, "ConstMethod", "_flags", 8},
    {HS_BODY_FLAGS, "ConstMethod", "_flags._flags", 21},
    {HS_BODY_CODE_BYTES, "ConstMethod", "_code_size", 8},
    {HS_BODY_LOCALS, "ConstMethod", "_max_locals", 8},
    {HS_BODY_NAME, "ConstMethod", "_name_index", 8},
    {HS_POOL_SIZE, "ConstantPool", NULL, 8},
    {HS_POOL_LENGTH, "ConstantPool", "_length", 8},
    {HS_POOL_CLASS, "ConstantPool", "_pool_holder", 8},
    {HS_SOURCE_FILE, "InstanceKlass", "_source_file_name_index", 8},
    {HS_SOURCE_FILE, "ConstantPool", "_source_file_name_index", 17},
    {HS_CLASS_NAME, "Klass", "_name", 8},
    {HS_SYMBOL_LENGTH, "Symbol", "_length", 8},
    {HS_SYMBOL_BYTES, "Symbol", "_body", 8},
};

/* The addresses of symbols, or 0. */
typedef struct {
    uint64_t fields, types, code;
} Landmarks;

static void note_landmark(const char *name, const GElf_Sym *symbol, void *context)
{
    Landmarks *found = context;
    if (g_str_equal(name, "gHotSpotVMStructs"))
        found->fields = symbol->st_value;
    else if (g_str_equal(name, "gHotSpotVMTypes"))
        found->types = symbol->st_value;
    else if (g_str_equal(name, "JNI_CreateJavaVM"))
        found->code = symbol->st_value;
}

/* Fills `words` as the loader would if the file were at address 0. */
static void load_words(const Image *image, uint64_t address, uint64_t *words, size_t count)
{
    Bytes bytes = image_at(image, address);
    for (size_t i = 0; i < count; i++)
        words[i] = bytes_uint(&bytes, 8);
    Bytes relocations = image_section(image, ".rela.dyn").bytes;
    while (relocations.left) {
        uint64_t at = bytes_uint(&relocations, 8) - address, info = bytes_uint(&relocations, 8),
                 addend = bytes_uint(&relocations, 8);
        if (at / 8 < count && !ELF64_R_SYM(info))
            words[at / 8] = addend;
    }
}

typedef struct {
    const Image *image;
    uint64_t address;
    uint64_t words[MAX_TABLE_BYTES / 8];
} Table;

static Table *load_table(const Image *image, uint64_t pointer)
{
    Table *table = g_new0(Table, 1);
    table->image = image;
    load_words(image, pointer, &table->address, 1);
    load_words(image, table->address, table->words, G_N_ELEMENTS(table->words));
    return table;
}

static bool is_named(const Table *table, size_t at, const char *name)
{
    return bytes_start_with(image_at(table->image, table->words[at / 8]), name, strlen(name) + 1);
}

static bool has_entry(const Table *table, size_t at)
{
    return at + sizeof(struct hotspot_field) <= MAX_TABLE_BYTES && table->words[at / 8];
}

/* The address of the word that will hold a field's offset or address, or a type's size; or 0. */
static uint64_t find_word(const Table *table, const char *type, const char *field)
{
    size_t stride = field ? sizeof(struct hotspot_field) : TYPE_BYTES;
    for (size_t at = 0; has_entry(table, at); at += stride) {
        if (!is_named(table, at, type))
            continue;
        if (!field)
            return table->address + at + TYPE_SIZE_AT;
        const struct hotspot_field *entry = (const void *)&table->words[at / 8];
        if (is_named(table, at + offsetof(struct hotspot_field, name), field))
            return table->address + at +
                   ((uint32_t)entry->is_static ? offsetof(struct hotspot_field, address)
                                               : offsetof(struct hotspot_field, offset));
    }
    return 0;
}

/* Up to 8 the file does not hold its number, and has one heap of code. */
static unsigned find_version(const Table *fields)
{
    if (find_word(fields, "CodeCache", "_heap"))
        return 8;
    uint64_t word = find_word(fields, "Abstract_VM_Version", "_vm_major_version");
    uint64_t variable = word ? fields->words[(word - fields->address) / 8] : 0;
    return variable ? bytes_uint_at(image_at(fields->image, variable), 0, 4) : 0;
}

static void find_stubs(const Table *fields, uint64_t base, struct hotspot_build *build)
{
    size_t stride = sizeof(struct hotspot_field), at = 0;
    while (has_entry(fields, at) && !is_named(fields, at, "StubRoutines"))
        at += stride;
    build->stubs = (fields->address + at - base) / 8;
    for (; has_entry(fields, at) && is_named(fields, at, "StubRoutines"); at += stride)
        build->stub_count = MIN(build->stub_count + 1, HOTSPOT_MAX_STUBS);
}

static enum hotspot_refusal describe(const Image *image, Landmarks found,
                                     struct runtime_facts *facts)
{
    g_autofree Table *fields = load_table(image, found.fields);
    g_autofree Table *types = load_table(image, found.types);
    unsigned version = find_version(fields);
    if (version >= 32 || !(KNOWN_VERSIONS >> version & 1))
        return HOTSPOT_UNKNOWN_VERSION;

    uint64_t base = MIN(fields->address, types->address), words[HS_FACT_COUNT];
    for (enum hotspot_fact fact = 0; fact < HS_FACT_COUNT; fact++)
        words[fact] = base;
    for (size_t i = 0; i < G_N_ELEMENTS(SOURCES); i++)
        if (SOURCES[i].since <= version)
            words[SOURCES[i].fact] =
                find_word(SOURCES[i].field ? fields : types, SOURCES[i].type, SOURCES[i].field);

    uint32_t code = image_code_offset(image, found.code);
    struct hotspot_build build = {base - found.code + code, .version = version};
    for (enum hotspot_fact fact = 0; fact < HS_FACT_COUNT; fact++) {
        if (!code || !words[fact] || (words[fact] - base) / 8 > UINT16_MAX)
            return HOTSPOT_UNKNOWN_BUILD;
        build.facts[fact] = (words[fact] - base) / 8;
    }
    find_stubs(fields, base, &build);
    facts->loop[0] = (struct code_range){code, code};
    memcpy(&facts->layout, &build, sizeof(build));
    return HOTSPOT_SUPPORTED;
}

bool hotspot_detect(const Image *image, struct runtime_facts *facts)
{
    Landmarks found = {0};
    exports_visit(image, SHT_DYNSYM, note_landmark, &found);
    if (found.fields)
        facts->refusal = describe(image, found, facts);
    return found.fields;
}
