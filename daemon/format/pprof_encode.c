/* Protobuf messages merge when they are joined. So each sample, location and function is written as
 * it is met, as one field of the Profile, and no second copy of the profile is built. */
#include "format/pprof.h"

#include <stddef.h>

#include "format/gzip.h"
#include "format/location_list.h"
#include "format/pprof_writer.h"
#include "profile/profile_private.h"

#define FILE_GZIP_LEVEL 6
#define STRINGS_AHEAD 8

typedef struct {
    uint32_t module, build_id;
    uint64_t last_address;
    bool has_lines, has_inlined;
} MappingRecord;

typedef struct {
    uint32_t name, system_name, file;
    FunctionFacts facts;
} FunctionRecord;

/* Numbers for the profile's strings or frames. One that is not above `base` is from an earlier
 * pprof, so nothing needs clearing in between. */
typedef struct {
    uint32_t *numbers;
    uint32_t base;
} Numbering;

typedef struct PprofEncoder {
    const Profile *profile;
    bool keeps_short_names;
    Numbering string_numbers;
    Numbering frame_locations; /* the location that a frame is by itself */

    /* Of one pprof. */
    size_t column_count;
    Writer out;
    GPtrArray *strings;      /* in the order of their numbers */
    StringTable other_texts; /* those that the profile does not hold, repaired */
    GHashTable *text_numbers;
    Table mappings, functions;
    Trie chains; /* a frame and those inlined into it; data is the location's id */
    uint32_t location_count;
    Writer service_labels, lines;
    const Service *unannounced; /* whose first sample is still to come */

    /* What was written last, which the next often shares. */
    LocationList locations;
    Writer scopes, scope_labels; /* an array of Label, and its fields */
} Encoder;

/* 0 if it has none yet. */
static uint32_t number_of(const Numbering *numbering, uint32_t id)
{
    return MAX(numbering->numbers[id], numbering->base) - numbering->base;
}

static uint32_t set_number(Numbering *numbering, uint32_t id, uint32_t number)
{
    numbering->numbers[id] = numbering->base + number;
    return number;
}

static uint32_t add_string(Encoder *encoder, const char *text)
{
    g_ptr_array_add(encoder->strings, (char *)text);
    return encoder->strings->len - 1;
}

static uint32_t string_number(Encoder *encoder, StringId id)
{
    uint32_t number = number_of(&encoder->string_numbers, id);
    if (number || !id)
        return number;
    const char *text = string_table_at(&encoder->profile->strings, id);
    return set_number(&encoder->string_numbers, id, add_string(encoder, text));
}

/* For labels and the heading. The text must last until the encoding is finished. */
static uint32_t text_number(Encoder *encoder, const char *text)
{
    if (!text || !*text)
        return 0;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->text_numbers, text));
    if (number)
        return number;
    StringId id = string_table_find(&encoder->profile->strings, text);
    number = id ? string_number(encoder, id)
                : add_string(encoder, string_table_keep(&encoder->other_texts, text));
    g_hash_table_insert(encoder->text_numbers, (char *)text, GUINT_TO_POINTER(number));
    return number;
}

static uint64_t function_id(Encoder *encoder, const FrameRecord *frame)
{
    FunctionRecord record = {.facts =
                                 function_facts(frame->start_line, frame->kind, frame->unnamed)};
    record.name = string_number(encoder, frame->function);
    record.system_name = string_number(encoder, frame->system_name);
    record.file = string_number(encoder, frame->file);
    return table_intern(&encoder->functions, &record) + 1;
}

static uint64_t mapping_id(Encoder *encoder, const FrameRecord *frame, bool has_inlined)
{
    if (!frame->module && !frame->build_id)
        return 0;
    MappingRecord key = {.module = string_number(encoder, frame->module)};
    key.build_id = string_number(encoder, frame->build_id);
    uint32_t id = table_intern(&encoder->mappings, &key);
    MappingRecord *record = table_at(&encoder->mappings, id);
    record->last_address = MAX(record->last_address, frame->address);
    record->has_lines |= frame->line != 0;
    record->has_inlined |= has_inlined;
    return id + 1;
}

static uint32_t write_location(Encoder *encoder, const FrameId *frames, size_t count)
{
    Writer *lines = &encoder->lines, *out = &encoder->out;
    lines->size = 0;
    for (size_t i = count; i-- > 0;) {
        const FrameRecord *frame = frame_record(encoder->profile, frames[i]);
        size_t start = field_begin(lines, LOCATION_LINE);
        put_number(lines, LINE_FUNCTION_ID, function_id(encoder, frame));
        put_number(lines, LINE_NUMBER, frame->line);
        field_end(lines, start);
    }

    const FrameRecord *physical = frame_record(encoder->profile, frames[0]);
    size_t start = field_begin(out, PROFILE_LOCATION);
    put_number(out, LOCATION_ID, ++encoder->location_count);
    put_number(out, LOCATION_MAPPING_ID, mapping_id(encoder, physical, count > 1));
    put_number(out, LOCATION_ADDRESS, physical->address);
    put_bytes(out, lines->data, lines->size);
    field_end(out, start);
    return encoder->location_count;
}

static uint32_t chain_location(Encoder *encoder, const FrameId *frames, size_t count)
{
    uint32_t node = 0;
    for (size_t i = 0; i < count; i++)
        node = trie_child(&encoder->chains, node, frames[i]);
    uint32_t *id = &encoder->chains.nodes[node].data;
    if (!*id)
        *id = write_location(encoder, frames, count);
    return *id;
}

static uint32_t pop_location(void *context, const FrameId *frames, size_t *depth)
{
    Encoder *encoder = context;
    size_t end = (*depth)--;
    uint32_t id = number_of(&encoder->frame_locations, frames[*depth]);
    if (id)
        return id;
    if (!frame_record(encoder->profile, frames[*depth])->inlined)
        return set_number(&encoder->frame_locations, frames[*depth],
                          write_location(encoder, frames + *depth, 1));
    while (*depth > 0 && frame_record(encoder->profile, frames[*depth])->inlined)
        --*depth;
    return chain_location(encoder, frames + *depth, end - *depth);
}

static void write_label(Encoder *encoder, Writer *out, Label label, bool of_service)
{
    size_t start = field_begin(out, SAMPLE_LABEL);
    put_number(out, LABEL_KEY, text_number(encoder, label.key));
    put_number(out, LABEL_STR, text_number(encoder, label.value));
    put_number(out, LABEL_OF_SERVICE, of_service);
    field_end(out, start);
}

static void write_list(Writer *out, unsigned field, const uint64_t *numbers, size_t count)
{
    if (!count)
        return;
    size_t start = field_begin(out, field);
    uint8_t *at = writer_room(out, count * VARINT_MAX_BYTES);
    for (size_t i = 0; i < count; i++)
        at += varint_write(numbers[i], at);
    out->size = at - out->data;
    field_end(out, start);
}

static void write_uncertainties(Writer *out, const Service *service)
{
    size_t count = service->uncertainty_count;
    g_autofree uint64_t *variances = g_new(uint64_t, count);
    g_autofree uint64_t *coarsest = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        memcpy(&variances[i], &service->uncertainties[i].variance, sizeof(double));
        memcpy(&coarsest[i], &service->uncertainties[i].coarsest, sizeof(double));
    }
    write_list(out, SAMPLE_VARIANCE, variances, count);
    write_list(out, SAMPLE_COARSEST_GRAIN, coarsest, count);
}

/* A profile holds each string once, so labels compare by their pointers. */
static void update_scopes(Encoder *encoder, const Sample *sample)
{
    Writer *last = &encoder->scopes;
    size_t size = sample->scope_count * sizeof(Label);
    if (size == last->size && (!size || memcmp(last->data, sample->scopes, size) == 0))
        return;
    last->size = encoder->scope_labels.size = 0;
    put_bytes(last, sample->scopes, size);
    for (size_t i = 0; i < sample->scope_count; i++)
        write_label(encoder, &encoder->scope_labels, sample->scopes[i], false);
}

static void write_sample(const Sample *sample, void *context)
{
    Encoder *encoder = context;
    size_t size;
    const uint8_t *ids =
        location_list_update(&encoder->locations, sample, pop_location, encoder, &size);
    update_scopes(encoder, sample);

    Writer *out = &encoder->out;
    size_t start = field_begin(out, PROFILE_SAMPLE);
    if (size)
        put_field(out, SAMPLE_LOCATION_ID, ids, size);
    write_list(out, SAMPLE_VALUE, (const uint64_t *)sample->values, encoder->column_count);
    put_bytes(out, encoder->service_labels.data, encoder->service_labels.size);
    put_bytes(out, encoder->scope_labels.data, encoder->scope_labels.size);
    if (encoder->unannounced)
        write_uncertainties(out, g_steal_pointer(&encoder->unannounced));
    field_end(out, start);
}

static void write_service(Encoder *encoder, ServiceId service)
{
    Writer *out = &encoder->service_labels;
    out->size = 0;
    const char *name = profile_service_name(encoder->profile, service);
    if (*name)
        write_label(encoder, out, (Label){PPROF_SERVICE_LABEL, name}, false);
    size_t count;
    const Label *labels = profile_service_labels(encoder->profile, service, &count);
    for (size_t i = 0; i < count; i++)
        write_label(encoder, out, labels[i], true);
    encoder->unannounced = service_at(encoder->profile, service);
    profile_visit(encoder->profile, service, write_sample, encoder);
}

static void write_mappings(Encoder *encoder)
{
    Writer *out = &encoder->out;
    for (uint32_t i = 0; i < encoder->mappings.count; i++) {
        const MappingRecord *record = table_at(&encoder->mappings, i);
        size_t start = field_begin(out, PROFILE_MAPPING);
        put_number(out, MAPPING_ID, i + 1);
        /* Addresses are the file's own, so the mapping starts at 0. */
        put_number(out, MAPPING_MEMORY_LIMIT, MAX(record->last_address, record->last_address + 1));
        put_number(out, MAPPING_FILENAME, record->module);
        put_number(out, MAPPING_BUILD_ID, record->build_id);
        put_number(out, MAPPING_HAS_FUNCTIONS, true);
        put_number(out, MAPPING_HAS_FILENAMES, record->has_lines);
        put_number(out, MAPPING_HAS_LINE_NUMBERS, record->has_lines);
        put_number(out, MAPPING_HAS_INLINE_FRAMES, record->has_inlined);
        field_end(out, start);
    }
}

/* Go's compiler finds a function by `name`, which must then have its type arguments. */
static bool is_shortened_go(const Encoder *encoder, const FunctionRecord *record)
{
    return record->facts.kind == FRAME_NATIVE && record->system_name &&
           record->system_name != record->name &&
           strstr(encoder->strings->pdata[record->name], "[...]");
}

static void write_functions(Encoder *encoder)
{
    Writer *out = &encoder->out;
    for (uint32_t i = 0; i < encoder->functions.count; i++) {
        const FunctionRecord *record = table_at(&encoder->functions, i);
        size_t start = field_begin(out, PROFILE_FUNCTION);
        put_number(out, FUNCTION_ID, i + 1);
        bool is_whole = !encoder->keeps_short_names && is_shortened_go(encoder, record);
        put_number(out, FUNCTION_NAME, is_whole ? record->system_name : record->name);
        put_number(out, FUNCTION_SYSTEM_NAME, record->system_name);
        put_number(out, FUNCTION_FILENAME, record->file);
        put_number(out, FUNCTION_START_LINE, record->facts.start_line);
        put_number(out, FUNCTION_FRAME_KIND, record->facts.kind);
        put_number(out, FUNCTION_UNNAMED, record->facts.unnamed);
        put_number(out, FUNCTION_SHORT_NAME, is_whole ? record->name : 0);
        field_end(out, start);
    }
}

static void write_type(Encoder *encoder, unsigned field, const Column *column)
{
    size_t start = field_begin(&encoder->out, field);
    put_number(&encoder->out, TYPE_NAME, text_number(encoder, column->type));
    put_number(&encoder->out, TYPE_UNIT, text_number(encoder, column->unit));
    put_number(&encoder->out, TYPE_IS_MAX, column->is_max);
    field_end(&encoder->out, start);
}

static void write_cpus(Writer *out, unsigned field, const CpuSet *cpus)
{
    if (cpu_set_is_empty(cpus))
        return;
    size_t start = field_begin(out, field);
    for (unsigned cpu = 0; cpu < CPU_SET_LIMIT; cpu++)
        if (cpu_set_has(cpus, cpu))
            put_varint(out, cpu);
    field_end(out, start);
}

static void write_heading(Encoder *encoder, const Profile *profile, const char *const *comments)
{
    encoder->column_count = profile_column_count(profile);
    for (size_t i = 0; i < profile_column_count(profile); i++)
        write_type(encoder, PROFILE_SAMPLE_TYPE, profile_column(profile, i));

    Writer *out = &encoder->out;
    const ProfileInfo *info = profile_read_info(profile);
    const Column *cpu = &CAPTURE_COLUMNS[COLUMN_CPU];
    bool has_cpu = profile_find_column(profile, cpu->type) >= 0;
    put_number(out, PROFILE_TIME_NANOS, info->start_ns);
    put_number(out, PROFILE_DURATION_NANOS, info->duration_ns);
    /* Pyroscope needs the message even where it is empty. */
    bool has_space = !has_cpu && !info->foreign &&
                     profile_find_column(profile, CAPTURE_COLUMNS[COLUMN_ALLOC_SPACE].type) >= 0;
    const Column space = {"space", "bytes", false}, none = {0};
    write_type(encoder, PROFILE_PERIOD_TYPE, has_cpu ? cpu : has_space ? &space : &none);
    put_number(out, PROFILE_PERIOD, has_space ? 0 : info->period_ns);
    if (comments && *comments) {
        size_t start = field_begin(out, PROFILE_COMMENT);
        for (; *comments; comments++)
            put_varint(out, text_number(encoder, *comments));
        field_end(out, start);
    }
    /* Viewers take the last column unless they are told. */
    bool prefer_cpu = has_cpu && !info->foreign && !*info->default_type;
    put_number(out, PROFILE_DEFAULT_SAMPLE_TYPE,
               text_number(encoder, prefer_cpu ? cpu->type : info->default_type));
    put_number(out, PROFILE_CAPTURED_BY_SMOLDER, !info->foreign);
    put_number(out, PROFILE_HOSTNAME, text_number(encoder, info->hostname));
    write_cpus(out, PROFILE_LEFT_OUT_CPU, &info->left_out);
    put_number(out, PROFILE_REMARKS, text_number(encoder, info->remarks));
}

static void write_strings(Encoder *encoder)
{
    for (guint i = 0; i < encoder->strings->len; i++) {
        const char *text = encoder->strings->pdata[i];
        if (i + STRINGS_AHEAD < encoder->strings->len)
            __builtin_prefetch(encoder->strings->pdata[i + STRINGS_AHEAD]);
        put_field(&encoder->out, PROFILE_STRING_TABLE, text, strlen(text));
    }
}

PprofEncoder *pprof_encoder_new(const Profile *frames)
{
    Encoder *encoder = g_new(Encoder, 1);
    *encoder = (Encoder){
        .profile = frames,
        .keeps_short_names = true, /* the server shows `name` */
        .string_numbers = {g_new0(uint32_t, string_table_count(&frames->strings))},
        .frame_locations = {g_new0(uint32_t, profile_frame_count(frames))},
    };
    return encoder;
}

void pprof_encoder_free(PprofEncoder *encoder)
{
    if (!encoder)
        return;
    g_free(encoder->string_numbers.numbers);
    g_free(encoder->frame_locations.numbers);
    g_free(encoder);
}

static void begin(Encoder *encoder, const Profile *heading, const char *const *comments)
{
    *encoder = (Encoder){
        encoder->profile,
        encoder->keeps_short_names,
        encoder->string_numbers,
        encoder->frame_locations,
        .strings = g_ptr_array_new(),
        .other_texts = string_table_make(),
        .text_numbers = g_hash_table_new(g_str_hash, g_str_equal),
        .mappings = table_make(offsetof(MappingRecord, last_address), sizeof(MappingRecord)),
        .functions = table_make(sizeof(FunctionRecord), sizeof(FunctionRecord)),
        .chains = trie_make(),
    };
    add_string(encoder, "");
    write_heading(encoder, heading, comments);
}

void pprof_encoder_begin(PprofEncoder *encoder, const Profile *heading)
{
    begin(encoder, heading, NULL);
}

void pprof_encoder_add(PprofEncoder *encoder, const Sample *sample)
{
    write_sample(sample, encoder);
}

GBytes *pprof_encoder_end(PprofEncoder *encoder)
{
    write_mappings(encoder);
    write_functions(encoder);
    /* The strings take the room of these. */
    table_clear(&encoder->mappings);
    table_clear(&encoder->functions);
    trie_clear(&encoder->chains);
    write_strings(encoder);

    encoder->string_numbers.base += encoder->strings->len;
    encoder->frame_locations.base += encoder->location_count;
    g_ptr_array_unref(encoder->strings);
    string_table_clear(&encoder->other_texts);
    g_hash_table_unref(encoder->text_numbers);
    location_list_clear(&encoder->locations);
    g_free(encoder->service_labels.data);
    g_free(encoder->lines.data);
    g_free(encoder->scopes.data);
    g_free(encoder->scope_labels.data);
    return g_bytes_new_take(encoder->out.data, encoder->out.size);
}

GBytes *pprof_encode(const Profile *profile, const char *const *comments)
{
    g_autoptr(PprofEncoder) encoder = pprof_encoder_new(profile);
    encoder->keeps_short_names = false;
    begin(encoder, profile, comments);
    for (ServiceId service = 0; service < profile_service_count(profile); service++)
        write_service(encoder, service);
    return pprof_encoder_end(encoder);
}

GBytes *pprof_encode_file(const Profile *profile)
{
    g_autoptr(GBytes) plain = pprof_encode(profile, NULL);
    return gzip_compress(plain, FILE_GZIP_LEVEL);
}
