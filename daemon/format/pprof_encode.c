/* Protobuf messages merge when they are joined. So each sample, location and function is packed as
 * it is met, as one field of the Profile, and no second copy of the profile is built. */
#include "format/pprof.h"

#include <profile.pb-c.h>
#include <stddef.h>

#include "format/pprof_fields.h"
#include "profile/string_table.h"
#include "profile/trie.h"

#define RECENT_STRINGS 1021
#define RECENT_FRAMES 8192

typedef struct {
    const char *text;
    StringId id;
} RecentString;

/* A frame that is a location by itself, as most are. */
typedef struct {
    FrameId frame;
    uint32_t location; /* 0 while the place is empty */
} RecentFrame;

typedef struct {
    StringId module, build_id;
    uint64_t last_address;
    bool has_lines, has_inlined;
} MappingRecord;

typedef struct {
    StringId name, system_name, file;
    uint16_t kind, unnamed;
} FunctionRecord;

typedef struct {
    const Profile *profile;
    size_t column_count;
    GByteArray *out;
    StringTable strings;
    RecentString recent[RECENT_STRINGS];
    Table mappings, functions;
    Trie locations; /* a frame and those inlined into it; data is the location's id */
    uint32_t location_count;
    RecentFrame *recent_frames;
    GArray *location_ids, *labels;
    size_t service_label_count; /* the first of `labels` */
} Encoder;

static void append(Encoder *encoder, const Pprof__Profile *part)
{
    size_t start = encoder->out->len;
    g_byte_array_set_size(encoder->out, start + pprof__profile__get_packed_size(part));
    pprof__profile__pack(part, encoder->out->data + start);
}

static void append_field(Encoder *encoder, unsigned field, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message), start = encoder->out->len;
    uint8_t *out = g_byte_array_set_size(encoder->out, start + 1 + VARINT_MAX_BYTES + size)->data;
    out[start++] = field << WIRE_TYPE_BITS | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    start += varint_write(size, out + start);
    g_byte_array_set_size(encoder->out, start + protobuf_c_message_pack(message, out + start));
}

/* No string changes during encoding, and the same few modules and files come up again and again. */
static StringId string_id(Encoder *encoder, const char *text)
{
    RecentString *recent = &encoder->recent[(uintptr_t)text % RECENT_STRINGS];
    if (recent->text != text)
        *recent = (RecentString){text, string_table_intern(&encoder->strings, text)};
    return recent->id;
}

static uint64_t function_id(Encoder *encoder, const Frame *frame)
{
    FunctionRecord record = {.kind = frame->kind, .unnamed = frame->unnamed};
    record.name = string_id(encoder, frame->function);
    record.system_name = string_id(encoder, frame->system_name);
    record.file = string_id(encoder, frame->file);
    return table_intern(&encoder->functions, &record) + 1;
}

static uint64_t mapping_id(Encoder *encoder, const Frame *frame, bool has_inlined)
{
    if (!*frame->module && !*frame->build_id)
        return 0;
    MappingRecord key = {.module = string_id(encoder, frame->module)};
    key.build_id = string_id(encoder, frame->build_id);
    uint32_t id = table_intern(&encoder->mappings, &key);
    MappingRecord *record = table_at(&encoder->mappings, id);
    record->last_address = MAX(record->last_address, frame->address);
    record->has_lines |= frame->line != 0;
    record->has_inlined |= has_inlined;
    return id + 1;
}

static void write_location(Encoder *encoder, const FrameId *frames, size_t count, uint32_t id)
{
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);
    for (size_t i = 0; i < count; i++) {
        Frame frame = profile_frame(encoder->profile, frames[count - 1 - i]);
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = function_id(encoder, &frame);
        lines[i].line = frame.line;
    }
    Frame physical = profile_frame(encoder->profile, frames[0]);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = mapping_id(encoder, &physical, count > 1);
    location.address = physical.address;
    location.line = pointers;
    location.n_line = count;
    append_field(encoder, PROFILE_LOCATION, &location.base);
}

static uint64_t location_id(Encoder *encoder, const FrameId *frames, size_t count)
{
    uint32_t node = 0;
    for (size_t i = 0; i < count; i++)
        node = trie_child(&encoder->locations, node, frames[i]);
    uint32_t *id = &encoder->locations.nodes[node].data;
    if (!*id) {
        *id = ++encoder->location_count;
        write_location(encoder, frames, count, *id);
    }
    return *id;
}

/* Takes the innermost location off the first `*depth` frames. */
static uint32_t pop_location(Encoder *encoder, const FrameId *frames, size_t *depth)
{
    size_t end = (*depth)--;
    FrameId last = frames[*depth];
    RecentFrame *recent = &encoder->recent_frames[last % RECENT_FRAMES];
    if (recent->location && recent->frame == last)
        return recent->location;

    bool is_inlined = profile_frame_is_inlined(encoder->profile, last);
    while (*depth > 0 && profile_frame_is_inlined(encoder->profile, frames[*depth]))
        --*depth;
    uint32_t id = location_id(encoder, frames + *depth, end - *depth);
    if (!is_inlined)
        *recent = (RecentFrame){last, id};
    return id;
}

static void add_label(Encoder *encoder, Label label, bool of_service)
{
    Pprof__Label message = PPROF__LABEL__INIT;
    message.key = string_id(encoder, label.key);
    message.str = string_id(encoder, label.value);
    message.of_service = of_service;
    g_array_append_val(encoder->labels, message);
}

static void write_sample(const Sample *sample, void *context)
{
    Encoder *encoder = context;
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.value = (int64_t *)sample->values;
    message.n_value = encoder->column_count;

    message.location_id =
        (uint64_t *)g_array_set_size(encoder->location_ids, sample->frame_count)->data;
    for (size_t depth = sample->frame_count; depth > 0;)
        message.location_id[message.n_location_id++] =
            pop_location(encoder, sample->frames, &depth);

    g_array_set_size(encoder->labels, encoder->service_label_count);
    for (size_t i = 0; i < sample->scope_count; i++)
        add_label(encoder, sample->scopes[i], false);
    g_autofree Pprof__Label **labels = g_new(Pprof__Label *, encoder->labels->len);
    for (size_t i = 0; i < encoder->labels->len; i++)
        labels[i] = &g_array_index(encoder->labels, Pprof__Label, i);
    message.label = labels;
    message.n_label = encoder->labels->len;
    append_field(encoder, PROFILE_SAMPLE, &message.base);
}

static void write_service(Encoder *encoder, ServiceId service)
{
    g_array_set_size(encoder->labels, 0);
    const char *name = profile_service_name(encoder->profile, service);
    if (*name)
        add_label(encoder, (Label){PPROF_SERVICE_LABEL, name}, false);
    size_t count;
    const Label *labels = profile_service_labels(encoder->profile, service, &count);
    for (size_t i = 0; i < count; i++)
        add_label(encoder, labels[i], true);
    encoder->service_label_count = encoder->labels->len;
    profile_visit(encoder->profile, service, write_sample, encoder);
}

static void write_mappings(Encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->mappings.count; i++) {
        const MappingRecord *record = table_at(&encoder->mappings, i);
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = i + 1;
        /* Addresses are the file's own, so the mapping starts at 0. */
        mapping.memory_limit = MAX(record->last_address, record->last_address + 1);
        mapping.filename = record->module;
        mapping.build_id = record->build_id;
        mapping.has_functions = true;
        mapping.has_filenames = mapping.has_line_numbers = record->has_lines;
        mapping.has_inline_frames = record->has_inlined;
        append_field(encoder, PROFILE_MAPPING, &mapping.base);
    }
}

static void write_functions(Encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->functions.count; i++) {
        const FunctionRecord *record = table_at(&encoder->functions, i);
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = i + 1;
        function.name = record->name;
        function.system_name = record->system_name;
        function.filename = record->file;
        function.frame_kind = record->kind;
        function.unnamed = record->unnamed;
        append_field(encoder, PROFILE_FUNCTION, &function.base);
    }
}

static Pprof__ValueType value_type(Encoder *encoder, const Column *column)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_id(encoder, column->type);
    type.unit = string_id(encoder, column->unit);
    type.is_max = column->is_max;
    return type;
}

static void write_heading(Encoder *encoder, const Profile *profile, const char *const *comments)
{
    encoder->column_count = profile_column_count(profile);
    for (size_t i = 0; i < profile_column_count(profile); i++) {
        Pprof__ValueType type = value_type(encoder, profile_column(profile, i));
        append_field(encoder, PROFILE_SAMPLE_TYPE, &type.base);
    }

    const ProfileInfo *info = profile_read_info(profile);
    const Column *cpu = &CAPTURE_COLUMNS[COLUMN_CPU];
    bool has_cpu = profile_find_column(profile, cpu->type) >= 0;
    /* Pyroscope needs the message even where it is empty. */
    Pprof__ValueType period_type = value_type(encoder, has_cpu ? cpu : &(Column){0});
    g_autoptr(GArray) comment_ids = g_array_new(false, false, sizeof(int64_t));
    for (; comments && *comments; comments++) {
        int64_t id = string_id(encoder, *comments);
        g_array_append_val(comment_ids, id);
    }

    Pprof__Profile heading = PPROF__PROFILE__INIT;
    heading.time_nanos = info->start_ns;
    heading.duration_nanos = info->duration_ns;
    heading.period_type = &period_type;
    heading.period = info->period_ns;
    heading.comment = (int64_t *)comment_ids->data;
    heading.n_comment = comment_ids->len;
    /* Viewers take the last column unless they are told. */
    bool prefer_cpu = has_cpu && !info->foreign && !*info->default_type;
    heading.default_sample_type = string_id(encoder, prefer_cpu ? cpu->type : info->default_type);
    heading.captured_by_smolder = !info->foreign;
    heading.hostname = string_id(encoder, info->hostname);
    append(encoder, &heading);
}

static void write_strings(Encoder *encoder)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_string_table = string_table_count(&encoder->strings);
    g_autofree char **strings = g_new(char *, part.n_string_table);
    part.string_table = strings;
    for (StringId id = 0; id < part.n_string_table; id++)
        strings[id] = (char *)string_table_at(&encoder->strings, id);
    append(encoder, &part);
}

static Encoder start_encoding(const Profile *profile)
{
    return (Encoder){
        .profile = profile,
        .out = g_byte_array_new(),
        .strings = string_table_make(),
        .mappings = table_make(offsetof(MappingRecord, last_address), sizeof(MappingRecord)),
        .functions = table_make(sizeof(FunctionRecord), sizeof(FunctionRecord)),
        .locations = trie_make(),
        .recent_frames = g_new0(RecentFrame, RECENT_FRAMES),
        .location_ids = g_array_new(false, false, sizeof(uint64_t)),
        .labels = g_array_new(false, false, sizeof(Pprof__Label)),
    };
}

static GBytes *finish_encoding(Encoder *encoder)
{
    write_mappings(encoder);
    write_functions(encoder);
    write_strings(encoder);

    string_table_clear(&encoder->strings);
    table_clear(&encoder->mappings);
    table_clear(&encoder->functions);
    trie_clear(&encoder->locations);
    g_free(encoder->recent_frames);
    g_array_unref(encoder->location_ids);
    g_array_unref(encoder->labels);
    return g_byte_array_free_to_bytes(encoder->out);
}

GBytes *pprof_encode(const Profile *profile, const PprofOptions *options)
{
    Encoder encoder = start_encoding(profile);
    write_heading(&encoder, profile, options ? options->comments : NULL);
    for (ServiceId service = 0; service < profile_service_count(profile); service++)
        write_service(&encoder, service);
    return finish_encoding(&encoder);
}

GBytes *pprof_encode_samples(const Profile *heading, const Profile *frames,
                             const Sample *const *samples, size_t count)
{
    Encoder encoder = start_encoding(frames);
    write_heading(&encoder, heading, NULL);
    for (size_t i = 0; i < count; i++)
        write_sample(samples[i], &encoder);
    return finish_encoding(&encoder);
}
