/* V8 describes its objects for debuggers, in constants that stay exported when a file is stripped:
 * v8dbg_class_CLASS__FIELD__TYPE, v8dbg_type_CLASS__TYPE, v8dbg_frametype_KIND and others. */
#include "symbolizer/runtimes/v8/detect.h"

#include "symbolizer/runtimes/v8/layout.h"
#include "symbolizer/unwind/exports.h"
#include "symbolizer/unwind/spans.h"

#define PREFIX "v8dbg_"
#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
/* Real ones have over a megabyte. */
#define MIN_BUILTIN_BYTES (64 * 1024)

/* What the constants leave out. */
static const struct {
    unsigned major, minor;
    const char *stream_type, *deopt_type;
    uint16_t stream_code, code_deopt, deopt_literals, deopt_shared;
    bool is_shared_wrapped;
    uint16_t position_flag_bits;
} VERSIONS[] = {
    {10, 2, "type_Code", "type_FixedArray", 0, 16, 2, 6, false, 1},
    {11, 3, "type_InstructionStream", "type_FixedArray", 8, 16, 2, 6, false, 1},
    {12, 4, "type_InstructionStream", "type_TrustedFixedArray", 8, 8, 2, 6, false, 1},
    {13, 6, "type_InstructionStream", "type_ProtectedFixedArray", 8, 8, 3, 7, true, 1},
    {14, 1, "type_InstructionStream", "type_ProtectedFixedArray", 8, 8, 3, 7, true, 2},
    {14, 6, "type_InstructionStream", "type_ProtectedFixedArray", 8, 8, 3, 7, true, 2},
};

typedef struct {
    const Image *image;
    GHashTable *values; /* by name, without the prefix and the type */
    unsigned major, minor;
    uint64_t own_frame_types;
    bool lacks_one;
} Constants;

/* Real files have about 1,500. */
#define MAX_CONSTANTS 8192
#define MAX_NAME_BYTES 256

static void note_constant(Constants *constants, const char *name, uint32_t value)
{
    if (g_str_has_prefix(name, "frametype_") && !strstr(name, "Wasm") && value < 64)
        constants->own_frame_types |= UINT64_C(1) << value;
    const char *end = strstr(name, "__");
    if (end && g_str_has_prefix(name, "class_"))
        end = strstr(end + 2, "__");
    g_hash_table_insert(constants->values, end ? g_strndup(name, end - name) : g_strdup(name),
                        GUINT_TO_POINTER(value));
}

static void note_symbol(const char *name, const GElf_Sym *symbol, void *context)
{
    Constants *constants = context;
    bool is_constant = g_str_has_prefix(name, PREFIX);
    if (!is_constant && !g_str_equal(name, MAJOR_SYMBOL) && !g_str_equal(name, MINOR_SYMBOL))
        return;
    /* A zero is not in the file, and reads as one. */
    uint32_t value = bytes_uint_at(image_at(constants->image, symbol->st_value), 0, 4);
    if (!is_constant)
        *(g_str_equal(name, MAJOR_SYMBOL) ? &constants->major : &constants->minor) = value;
    else if (g_hash_table_size(constants->values) < MAX_CONSTANTS &&
             strnlen(name, MAX_NAME_BYTES) < MAX_NAME_BYTES)
        note_constant(constants, name + strlen(PREFIX), value);
}

static uint16_t optional(const Constants *constants, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(constants->values, name));
}

static uint16_t required(Constants *constants, const char *name)
{
    uint16_t value = optional(constants, name);
    constants->lacks_one |= !value;
    return value;
}

/* The built-ins may have no symbols. They are the longest stretch of code between unwind entries.
 */
static struct code_range find_builtins(const Image *image)
{
    g_auto(Spans) spans;
    spans_init(&spans, image);
    struct code_range longest = {0};
    for (size_t i = 1; i < spans.count; i++) {
        uint64_t start = spans.spans[i - 1].end, bytes = spans.spans[i].start - start;
        if (bytes < MIN_BUILTIN_BYTES || bytes <= longest.end - longest.start)
            continue;
        for (size_t j = 0; j < image->segment_count; j++) {
            const Segment *segment = &image->segments[j];
            uint64_t offset = segment->offset + (start - segment->region.address);
            if (segment->executable && start >= segment->region.address &&
                start + bytes <= region_end(&segment->region) && offset + bytes <= UINT32_MAX)
                longest = (struct code_range){offset, offset + bytes};
        }
    }
    return longest;
}

static enum v8_refusal describe(Constants *constants, struct runtime_facts *facts)
{
    if (optional(constants, "TaggedSize") == 4)
        return V8_COMPRESSED_POINTERS;
    size_t i = 0;
    while (VERSIONS[i].major != constants->major || VERSIONS[i].minor != constants->minor)
        if (++i == G_N_ELEMENTS(VERSIONS))
            return V8_UNKNOWN_VERSION;

    struct v8_layout layout = {
        .builtins = find_builtins(constants->image),
        .own_frame_types = constants->own_frame_types,
        .regexp_frame_type = optional(constants, "frametype_IrregexpFrame"),
        .shared_type = required(constants, "type_SharedFunctionInfo"),
        .scope_type = required(constants, "type_ScopeInfo"),
        .script_type = required(constants, "type_Script"),
        .debug_info_type = required(constants, "type_DebugInfo"),
        .function_shared = required(constants, "class_JSFunction__shared"),
        .shared_name = required(constants, "class_SharedFunctionInfo__name_or_scope_info"),
        .shared_script = optional(constants, "class_SharedFunctionInfo__script_or_debug_info")
                             ?: required(constants, "class_SharedFunctionInfo__script"),
        .scope_first_local = required(constants, "scopeinfo_idx_first_vars"),
        .stream_type = required(constants, VERSIONS[i].stream_type),
        .deopt_type = required(constants, VERSIONS[i].deopt_type),
        .stream_instructions = optional(constants, "class_InstructionStream__instruction_start")
                                   ?: required(constants, "class_Code__instruction_start"),
        .stream_code = VERSIONS[i].stream_code,
        .code_deopt = VERSIONS[i].code_deopt,
        .deopt_literals = VERSIONS[i].deopt_literals,
        .deopt_shared = VERSIONS[i].deopt_shared,
        .is_shared_wrapped = VERSIONS[i].is_shared_wrapped,
        .position_flag_bits = VERSIONS[i].position_flag_bits,
        .has_unplaced_code = constants->major == 13,
    };
    if (constants->lacks_one || !layout.builtins.end)
        return V8_UNDESCRIBED;

    /* V8 maps the built-ins a second time, without the code around them. */
    uint32_t middle = layout.builtins.start + (layout.builtins.end - layout.builtins.start) / 2;
    facts->loop[0] = (struct code_range){middle, middle + 1};
    memcpy(&facts->layout, &layout, sizeof(layout));
    return V8_SUPPORTED;
}

bool v8_detect(const Image *image, struct runtime_facts *facts)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Constants constants = {.image = image, .values = values};
    exports_visit(image, SHT_DYNSYM, note_symbol, &constants);
    bool is_v8 = g_hash_table_size(values) || constants.major;
    if (is_v8)
        facts->refusal = describe(&constants, facts);
    return is_v8;
}
