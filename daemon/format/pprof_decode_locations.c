#include <string.h>

#include "format/pprof_decoder.h"

typedef struct {
    StringId module, build_id;
    uint64_t start, file_offset;
    bool is_kernel;
} Mapping;

typedef struct {
    StringId name, system_name, file;
    FunctionFacts facts;
} Function;

static void index_add(Decoder *decoder, IdIndex *index, uint64_t id)
{
    if (index->in_order && id != index->count + 1) {
        index->in_order = false;
        for (uint64_t earlier = 1; earlier <= index->count; earlier++)
            table_intern(&index->ids, &earlier);
    }
    if (!index->in_order && table_intern(&index->ids, &id) != index->count)
        refuse(decoder, "it has two %ss with the id %" PRIu64, index->what, id);
    check_entries(decoder, ++index->count, index->what);
}

static void read_mapping(Decoder *decoder, Cursor message)
{
    Numbers numbers = read_numbers(decoder, message);
    index_add(decoder, &decoder->mapping_ids, numbers.of[MAPPING_ID]);
    Mapping mapping = {
        .module = string_at(decoder, numbers.of[MAPPING_FILENAME]),
        .build_id = string_at(decoder, numbers.of[MAPPING_BUILD_ID]),
        .start = numbers.of[MAPPING_MEMORY_START],
        .file_offset = numbers.of[MAPPING_FILE_OFFSET],
    };
    mapping.is_kernel = g_str_has_prefix(text_of(decoder, mapping.module), "[kernel");
    g_array_append_val(decoder->mappings, mapping);
}

static void read_function(Decoder *decoder, Cursor message)
{
    Numbers numbers = read_numbers(decoder, message);
    index_add(decoder, &decoder->function_ids, numbers.of[FUNCTION_ID]);
    Function function = {
        .name = string_at(decoder, numbers.of[FUNCTION_SHORT_NAME] ?: numbers.of[FUNCTION_NAME]),
        .system_name = string_at(decoder, numbers.of[FUNCTION_SYSTEM_NAME]),
        .file = string_at(decoder, numbers.of[FUNCTION_FILENAME]),
        .facts = function_facts(numbers.of[FUNCTION_START_LINE], numbers.of[FUNCTION_FRAME_KIND],
                                numbers.of[FUNCTION_UNNAMED]),
    };
    g_array_append_val(decoder->functions, function);
}

/* What the frames of one location have in common. */
static FrameRecord read_place(Decoder *decoder, const Numbers *location)
{
    FrameRecord frame = {.address = location->of[LOCATION_ADDRESS]};
    uint64_t id = location->of[LOCATION_MAPPING_ID];
    size_t at;
    if (!id || !index_find(decoder, &decoder->mapping_ids, id, &at))
        return frame;

    const Mapping *mapping = &g_array_index(decoder->mappings, Mapping, at);
    frame.module = mapping->module;
    frame.build_id = mapping->build_id;
    if (mapping->is_kernel)
        frame.kind = FRAME_KERNEL;
    else if (frame.address >= mapping->start)
        frame.address += mapping->file_offset - mapping->start;
    return frame;
}

static void intern_pending(Decoder *decoder)
{
    FrameId ids[TOGETHER];
    table_intern_all(&decoder->profile->frames, decoder->pending, decoder->pending_count, ids);
    g_array_append_vals(decoder->frames, ids, decoder->pending_count);
    decoder->pending_count = 0;
    check_entries(decoder, decoder->frames->len, "line");
}

static void add_frame(Decoder *decoder, const FrameRecord *frame)
{
    decoder->pending[decoder->pending_count++] = *frame;
    if (decoder->pending_count == TOGETHER)
        intern_pending(decoder);
}

static void add_unnamed_frame(Decoder *decoder, FrameRecord frame)
{
    const char *module = text_of(decoder, frame.module), *slash = strrchr(module, '/');
    const char *base = slash ? slash + 1 : module;
    g_autofree char *name =
        g_strdup_printf("%s%s0x%" PRIx64, base, *base ? "+" : "", frame.address);
    frame.function = string_table_intern(&decoder->profile->strings, name);
    frame.unnamed = true;
    add_frame(decoder, &frame);
}

static void read_line(Decoder *decoder, Cursor message, FrameRecord frame)
{
    Numbers line = read_numbers(decoder, message);
    size_t at;
    if (!index_find(decoder, &decoder->function_ids, line.of[LINE_FUNCTION_ID], &at))
        return;
    const Function *function = &g_array_index(decoder->functions, Function, at);
    frame.function = function->name ?: function->system_name;
    frame.system_name = function->system_name;
    frame.file = function->file;
    frame.line = CLAMP((int64_t)line.of[LINE_NUMBER], 0, UINT32_MAX);
    frame.start_line = function->facts.start_line;
    frame.unnamed = function->facts.unnamed;
    if (function->facts.kind || !decoder->profile->info.foreign)
        frame.kind = function->facts.kind;
    if (frame.function)
        add_frame(decoder, &frame);
    else
        add_unnamed_frame(decoder, frame);
}

static void read_location(Decoder *decoder, Cursor message)
{
    Numbers location = {0};
    size_t line_count = 0;
    for (Field field; next_field(decoder, &message, &field);) {
        if (field.number != LOCATION_LINE)
            location.of[field.number] = field.value;
        else if (line_count < MAX_INPUT_DEPTH)
            decoder->lines[line_count++] = field.bytes;
        else
            refuse_as_too_deep(decoder);
    }
    index_add(decoder, &decoder->location_ids, location.of[LOCATION_ID]);
    Run run = {decoder->frames->len + decoder->pending_count, MAX(1, line_count)};
    g_array_append_val(decoder->runs, run);
    decoder->longest_run = MAX(decoder->longest_run, run.count);

    FrameRecord frame = read_place(decoder, &location);
    if (line_count == 0)
        add_unnamed_frame(decoder, frame);
    for (; line_count-- > 0; frame.inlined = true)
        read_line(decoder, decoder->lines[line_count], frame);
}

void decoder_read_locations(Decoder *decoder)
{
    decoder->mappings = g_array_new(false, false, sizeof(Mapping));
    decoder->functions = g_array_new(false, false, sizeof(Function));
    Field field;
    FOR_EACH_OF (decoder, PROFILE_MAPPING, field)
        read_mapping(decoder, field.bytes);
    FOR_EACH_OF (decoder, PROFILE_FUNCTION, field)
        read_function(decoder, field.bytes);

    size_t locations = decoder->extents[PROFILE_LOCATION].count;
    check_entries(decoder, locations, "location");
    if (!decoder->error)
        table_reserve(&decoder->profile->frames, locations);
    FOR_EACH_OF (decoder, PROFILE_LOCATION, field)
        read_location(decoder, field.bytes);
    intern_pending(decoder);
}
