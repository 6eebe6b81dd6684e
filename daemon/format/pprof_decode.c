/* Reads the fields where they lie, a table at a time, since they may come in any order. Having
 * protobuf-c unpack them first took longer than all the rest, and several times the memory. */
#include "format/pprof.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/pprof_fields.h"
#include "format/quantity.h"
#include "profile/table.h"

/* Finds a mapping, function or location by its id. Most tools number them from 1, in order. */
typedef struct {
    const char *what;
    size_t count;
    bool in_order;
    Table ids;
} IdIndex;

typedef struct {
    const char *module, *build_id;
    uint64_t start, file_offset;
} Mapping;

typedef struct {
    const char *name, *system_name, *file;
    uint32_t kind;
    bool unnamed;
} Function;

/* A location's frames, outermost first, in the decoder's `frames`. */
typedef struct {
    uint32_t start, count;
} Run;

/* One sample, with its frames at the end of `frames`. */
typedef struct {
    uint32_t locations[MAX_INPUT_DEPTH]; /* positions in `runs` */
    FrameId frames[MAX_INPUT_DEPTH];
    int64_t values[MAX_INPUT_COLUMNS];
    Cursor labels[MAX_INPUT_LABELS];
    size_t location_count, depth, value_count, label_count;
} RawSample;

typedef struct {
    Cursor message;
    Profile *profile;
    GStringChunk *text;
    GPtrArray *strings;
    IdIndex mapping_ids, function_ids, location_ids;
    GArray *mappings, *functions, *runs, *frames;
    Cursor *lines; /* of the location being read */
    uint32_t longest_run;
    GError *error; /* the first fault; lookups after it return harmless values */
} Decoder;

G_GNUC_PRINTF(2, 3) static void refuse(Decoder *decoder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!decoder->error)
        decoder->error = g_error_new_valist(SMOLDER_ERROR, ERROR_FAILED, format, args);
    va_end(args);
}

static void refuse_as_damaged(Decoder *decoder)
{
    refuse(decoder, "it is not a pprof profile, or it is damaged");
}

static void check_entries(Decoder *decoder, size_t count, const char *what)
{
    if (count > MAX_INPUT_ENTRIES)
        refuse(decoder, "it has more than the limit of %u %ss", MAX_INPUT_ENTRIES, what);
}

/* False at the message's end, and after any fault. */
static inline bool next_field(Decoder *decoder, Cursor *message, Field *field)
{
    if (message->at == message->end)
        return false;
    if (field_read(message, field))
        return !decoder->error;
    refuse_as_damaged(decoder);
    return false;
}

static inline bool next_numbered(Decoder *decoder, Cursor *message, unsigned number, Field *field)
{
    while (next_field(decoder, message, field))
        if (field->number == number)
            return true;
    return false;
}

/* Takes one number off a repeated field, packed or not. */
static inline bool next_number(Decoder *decoder, Field *field, uint64_t *number)
{
    if (field->bytes.at == field->bytes.end)
        return false;
    if (varint_read(&field->bytes, number))
        return !decoder->error;
    refuse_as_damaged(decoder);
    return false;
}

static inline Numbers read_numbers(Decoder *decoder, Cursor message)
{
    Numbers numbers = {0};
    for (Field field; next_field(decoder, &message, &field);)
        numbers.of[field.number] = field.value;
    return numbers;
}

static const char *text_at(Decoder *decoder, uint64_t index)
{
    if (index < decoder->strings->len)
        return decoder->strings->pdata[index];
    refuse(decoder, "it names string %" PRId64 ", which it does not hold", (int64_t)index);
    return "";
}

static IdIndex index_make(const char *what)
{
    return (IdIndex){what, 0, true, table_make(sizeof(uint64_t), sizeof(uint64_t))};
}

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

static inline bool index_find(Decoder *decoder, IdIndex *index, uint64_t id, size_t *position)
{
    *position = index->in_order ? id - 1 : table_intern(&index->ids, &id);
    if (G_UNLIKELY(*position >= index->count))
        refuse(decoder, "it names %s %" PRIu64 ", which it does not hold", index->what, id);
    return !decoder->error;
}

static void read_string(Decoder *decoder, Cursor bytes)
{
    const char *text = (const char *)bytes.at;
    ptrdiff_t length = bytes.end - bytes.at;
    if (length > MAX_INPUT_NAME_BYTES)
        refuse(decoder, "a name is longer than the limit of %d bytes", MAX_INPUT_NAME_BYTES);
    else
        g_ptr_array_add(decoder->strings, g_string_chunk_insert_len(decoder->text, text, length));
    check_entries(decoder, decoder->strings->len, "string");
}

static void read_info(Decoder *decoder, const Numbers *heading, Cursor period_type)
{
    ProfileInfo *info = profile_info(decoder->profile);
    info->foreign = !heading->of[PROFILE_CAPTURED_BY_SMOLDER];
    info->start_ns = MAX(0, (int64_t)heading->of[PROFILE_TIME_NANOS]);
    info->duration_ns =
        CLAMP((int64_t)heading->of[PROFILE_DURATION_NANOS], 0, INT64_MAX - info->start_ns);
    int64_t tick_ns = 1, period = (int64_t)heading->of[PROFILE_PERIOD];
    if (info->foreign)
        tick_ns =
            unit_nanoseconds(text_at(decoder, read_numbers(decoder, period_type).of[TYPE_UNIT]));
    if (period < 0 || __builtin_mul_overflow(period, tick_ns, &info->period_ns))
        info->period_ns = 0;
    g_strlcpy(info->hostname, text_at(decoder, heading->of[PROFILE_HOSTNAME]),
              sizeof(info->hostname));
    g_strlcpy(info->default_type, text_at(decoder, heading->of[PROFILE_DEFAULT_SAMPLE_TYPE]),
              sizeof(info->default_type));
}

/* The strings, the columns and the info. */
static void read_heading(Decoder *decoder)
{
    Numbers heading = {0};
    Cursor rest = decoder->message, period_type = {0}, types[MAX_INPUT_COLUMNS];
    size_t count = 0;
    for (Field field; next_field(decoder, &rest, &field);) {
        if (field.number == PROFILE_STRING_TABLE)
            read_string(decoder, field.bytes);
        else if (field.number == PROFILE_PERIOD_TYPE)
            period_type = field.bytes;
        else if (field.number != PROFILE_SAMPLE_TYPE)
            heading.of[field.number] = field.value;
        else if (count < MAX_INPUT_COLUMNS)
            types[count++] = field.bytes;
        else
            refuse(decoder, "it has more than the limit of %d sample types", MAX_INPUT_COLUMNS);
    }
    if (count == 0)
        refuse(decoder, "it has no sample types");

    Column columns[MAX_INPUT_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        Numbers type = read_numbers(decoder, types[i]);
        columns[i] = (Column){text_at(decoder, type.of[TYPE_NAME]),
                              text_at(decoder, type.of[TYPE_UNIT]), type.of[TYPE_IS_MAX]};
    }
    decoder->profile = profile_new(columns, count);
    read_info(decoder, &heading, period_type);
}

static void read_mapping(Decoder *decoder, Numbers numbers)
{
    index_add(decoder, &decoder->mapping_ids, numbers.of[MAPPING_ID]);
    Mapping mapping = {
        .module = text_at(decoder, numbers.of[MAPPING_FILENAME]),
        .build_id = text_at(decoder, numbers.of[MAPPING_BUILD_ID]),
        .start = numbers.of[MAPPING_MEMORY_START],
        .file_offset = numbers.of[MAPPING_FILE_OFFSET],
    };
    g_array_append_val(decoder->mappings, mapping);
}

static void read_function(Decoder *decoder, Numbers numbers)
{
    index_add(decoder, &decoder->function_ids, numbers.of[FUNCTION_ID]);
    uint64_t kind = numbers.of[FUNCTION_FRAME_KIND];
    Function function = {
        .name = text_at(decoder, numbers.of[FUNCTION_NAME]),
        .system_name = text_at(decoder, numbers.of[FUNCTION_SYSTEM_NAME]),
        .file = text_at(decoder, numbers.of[FUNCTION_FILENAME]),
        .kind = kind <= FRAME_SCOPE ? kind : FRAME_NATIVE,
        .unnamed = numbers.of[FUNCTION_UNNAMED],
    };
    g_array_append_val(decoder->functions, function);
}

/* What the frames of one location have in common. */
static Frame read_place(Decoder *decoder, const Numbers *location)
{
    Frame frame = {.address = location->of[LOCATION_ADDRESS], .module = ""};
    uint64_t id = location->of[LOCATION_MAPPING_ID];
    size_t at;
    if (!id || !index_find(decoder, &decoder->mapping_ids, id, &at))
        return frame;

    const Mapping *mapping = &g_array_index(decoder->mappings, Mapping, at);
    frame.module = mapping->module;
    frame.build_id = mapping->build_id;
    if (g_str_has_prefix(frame.module, "[kernel"))
        frame.kind = FRAME_KERNEL;
    else if (frame.address >= mapping->start)
        frame.address += mapping->file_offset - mapping->start;
    return frame;
}

static void add_frame(Decoder *decoder, const Frame *frame)
{
    FrameId id = profile_intern_frame(decoder->profile, frame);
    g_array_append_val(decoder->frames, id);
    check_entries(decoder, decoder->frames->len, "line");
}

static void add_unnamed_frame(Decoder *decoder, Frame frame)
{
    const char *slash = strrchr(frame.module, '/');
    const char *base = slash ? slash + 1 : frame.module;
    g_autofree char *name =
        g_strdup_printf("%s%s0x%" PRIx64, base, *base ? "+" : "", frame.address);
    frame.function = name;
    frame.unnamed = true;
    add_frame(decoder, &frame);
}

static void read_line(Decoder *decoder, Cursor message, Frame frame)
{
    Numbers line = read_numbers(decoder, message);
    size_t at;
    if (!index_find(decoder, &decoder->function_ids, line.of[LINE_FUNCTION_ID], &at))
        return;
    const Function *function = &g_array_index(decoder->functions, Function, at);
    frame.function = *function->name ? function->name : function->system_name;
    frame.system_name = function->system_name;
    frame.file = function->file;
    frame.line = CLAMP((int64_t)line.of[LINE_NUMBER], 0, UINT32_MAX);
    frame.unnamed = function->unnamed;
    if (function->kind || !profile_info(decoder->profile)->foreign)
        frame.kind = function->kind;
    if (*frame.function)
        add_frame(decoder, &frame);
    else
        add_unnamed_frame(decoder, frame);
}

static void refuse_as_too_deep(Decoder *decoder)
{
    refuse(decoder, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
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
    Run run = {decoder->frames->len, MAX(1, line_count)};
    g_array_append_val(decoder->runs, run);
    decoder->longest_run = MAX(decoder->longest_run, run.count);

    Frame frame = read_place(decoder, &location);
    if (line_count == 0)
        add_unnamed_frame(decoder, frame);
    for (; line_count-- > 0; frame.inlined = true)
        read_line(decoder, decoder->lines[line_count], frame);
}

static void read_tables(Decoder *decoder)
{
    Field field;
    for (Cursor rest = decoder->message; next_field(decoder, &rest, &field);) {
        if (field.number == PROFILE_MAPPING)
            read_mapping(decoder, read_numbers(decoder, field.bytes));
        else if (field.number == PROFILE_FUNCTION)
            read_function(decoder, read_numbers(decoder, field.bytes));
    }
    for (Cursor rest = decoder->message; next_numbered(decoder, &rest, PROFILE_LOCATION, &field);)
        read_location(decoder, field.bytes);
}

static void read_location_ids(Decoder *decoder, Field field, RawSample *sample)
{
    size_t at;
    for (uint64_t id; next_number(decoder, &field, &id) &&
                      index_find(decoder, &decoder->location_ids, id, &at);) {
        if (sample->location_count == MAX_INPUT_DEPTH) {
            refuse_as_too_deep(decoder);
            return;
        }
        sample->locations[sample->location_count++] = at;
        __builtin_prefetch(&g_array_index(decoder->runs, Run, at));
    }
}

/* pprof lists the leaf first, so the stack is filled from its end. */
static void fill_stack(Decoder *decoder, RawSample *sample)
{
    size_t room = MAX_INPUT_DEPTH;
    for (size_t i = 0; i < sample->location_count; i++) {
        Run run = g_array_index(decoder->runs, Run, sample->locations[i]);
        if (run.count > room) {
            refuse_as_too_deep(decoder);
            break;
        }
        while (run.count > 0)
            sample->frames[--room] =
                g_array_index(decoder->frames, FrameId, run.start + --run.count);
    }
    sample->depth = MAX_INPUT_DEPTH - room;
}

static void read_sample(Decoder *decoder, Cursor message, RawSample *sample)
{
    sample->location_count = sample->value_count = sample->label_count = 0;
    for (Field field; next_field(decoder, &message, &field);) {
        if (field.number == SAMPLE_LOCATION_ID) {
            read_location_ids(decoder, field, sample);
        } else if (field.number == SAMPLE_VALUE) {
            for (uint64_t value; next_number(decoder, &field, &value);)
                sample->values[sample->value_count++ % MAX_INPUT_COLUMNS] = (int64_t)value;
        } else if (field.number == SAMPLE_LABEL && sample->label_count < MAX_INPUT_LABELS) {
            sample->labels[sample->label_count++] = field.bytes;
        } else if (field.number == SAMPLE_LABEL) {
            refuse(decoder, "a sample has more than the limit of %d labels", MAX_INPUT_LABELS);
        }
    }
    fill_stack(decoder, sample);
}

static void add_sample(Decoder *decoder, const RawSample *raw)
{
    Label scopes[MAX_INPUT_LABELS], of_service[MAX_INPUT_LABELS];
    Quantity digits[MAX_INPUT_LABELS];
    Sample sample = {
        .scopes = scopes,
        .frames = raw->frames + MAX_INPUT_DEPTH - raw->depth,
        .frame_count = raw->depth,
        .values = raw->values,
    };
    const char *service = "";
    size_t service_label_count = 0;
    for (size_t i = 0; i < raw->label_count; i++) {
        Numbers numbers = read_numbers(decoder, raw->labels[i]);
        Label label = {text_at(decoder, numbers.of[LABEL_KEY]),
                       text_at(decoder, numbers.of[LABEL_STR])};
        if (!numbers.of[LABEL_STR] && (numbers.of[LABEL_NUM] || numbers.of[LABEL_NUM_UNIT])) {
            digits[i] = quantity_exact((int64_t)numbers.of[LABEL_NUM], "");
            label.value = digits[i].text;
        }
        if (numbers.of[LABEL_OF_SERVICE])
            of_service[service_label_count++] = label;
        else if (g_str_equal(label.key, PPROF_SERVICE_LABEL))
            service = label.value;
        else
            scopes[sample.scope_count++] = label;
    }
    sample.service =
        profile_intern_service(decoder->profile, service, of_service, service_label_count);
    profile_add(decoder->profile, &sample);
}

static void read_samples(Decoder *decoder, bool only_check)
{
    g_autofree RawSample *sample = g_new(RawSample, 1);
    double totals[MAX_INPUT_COLUMNS] = {0};
    size_t columns = profile_column_count(decoder->profile), frames = 0;
    Cursor rest = decoder->message;
    Field field;
    for (size_t number = 1; next_numbered(decoder, &rest, PROFILE_SAMPLE, &field); number++) {
        read_sample(decoder, field.bytes, sample);
        if (sample->value_count != columns)
            refuse(decoder, "sample %zu has %zu values for %zu types", number, sample->value_count,
                   columns);
        if ((frames += sample->depth) > MAX_INPUT_FRAMES)
            refuse(decoder, "its stacks hold more than the limit of %u frames", MAX_INPUT_FRAMES);
        for (size_t i = 0; i < columns && !decoder->error; i++)
            if ((totals[i] += fabs((double)sample->values[i])) > MAX_INPUT_TOTAL)
                refuse(decoder, "its values add up to more than the limit of 2^62");
        if (!only_check && !decoder->error)
            add_sample(decoder, sample);
    }
}

static GStrv read_comments(Decoder *decoder)
{
    g_autoptr(GStrvBuilder) comments = g_strv_builder_new();
    size_t count = 0;
    Field field;
    for (Cursor rest = decoder->message; next_numbered(decoder, &rest, PROFILE_COMMENT, &field);) {
        for (uint64_t index; next_number(decoder, &field, &index);) {
            g_autofree char *comment = g_utf8_make_valid(text_at(decoder, index), -1);
            g_strv_builder_add(comments, comment);
            if (++count > MAX_INPUT_LABELS)
                refuse(decoder, "it has more than the limit of %d comments", MAX_INPUT_LABELS);
        }
    }
    return g_strv_builder_end(comments);
}

static Decoder decoder_make(GBytes *plain)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(plain, &size);
    return (Decoder){
        .message = {data, size ? data + size : data},
        .text = g_string_chunk_new(64 * KIB),
        .strings = g_ptr_array_new(),
        .mapping_ids = index_make("mapping"),
        .function_ids = index_make("function"),
        .location_ids = index_make("location"),
        .mappings = g_array_new(false, false, sizeof(Mapping)),
        .functions = g_array_new(false, false, sizeof(Function)),
        .runs = g_array_new(false, false, sizeof(Run)),
        .frames = g_array_new(false, false, sizeof(FrameId)),
        .lines = g_new(Cursor, MAX_INPUT_DEPTH),
    };
}

static void decoder_clear(Decoder *decoder)
{
    profile_free(decoder->profile);
    g_string_chunk_free(decoder->text);
    g_ptr_array_unref(decoder->strings);
    table_clear(&decoder->mapping_ids.ids);
    table_clear(&decoder->function_ids.ids);
    table_clear(&decoder->location_ids.ids);
    g_array_unref(decoder->mappings);
    g_array_unref(decoder->functions);
    g_array_unref(decoder->runs);
    g_array_unref(decoder->frames);
    g_free(decoder->lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

Profile *pprof_decode(GBytes *bytes, GStrv *comments, GError **error)
{
    g_autoptr(GBytes) plain =
        gzip_detect(bytes) ? gzip_expand(bytes, MAX_INPUT_BYTES, error) : g_bytes_ref(bytes);
    if (!plain)
        return NULL;

    g_auto(Decoder) decoder = decoder_make(plain);
    read_heading(&decoder);
    read_tables(&decoder);
    /* A small file that asks for a vast tree is refused before any of it is built. */
    if (g_bytes_get_size(plain) * decoder.longest_run > MAX_INPUT_FRAMES)
        read_samples(&decoder, true);
    read_samples(&decoder, false);
    g_auto(GStrv) lines = comments ? read_comments(&decoder) : NULL;
    if (decoder.error) {
        g_propagate_error(error, decoder.error);
        return NULL;
    }
    if (comments)
        *comments = g_steal_pointer(&lines);
    return g_steal_pointer(&decoder.profile);
}
