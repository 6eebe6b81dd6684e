#include "format/pprof.h"

#include <inttypes.h>
#include <math.h>
#include <profile.pb-c.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "format/arena.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/quantity.h"
#include "profile/table.h"

#define MAX_UNPACKED_BYTES (6 * MAX_INPUT_BYTES)

/* Finds a mapping, function or location by its id. Most tools number them from 1, in order. */
typedef struct {
    const char *what;
    size_t count;
    bool in_order;
    Table ids;
} IdIndex;

/* A location's frames, outermost first, in the decoder's `frames`. */
typedef struct {
    uint32_t start, count;
} Run;

typedef struct {
    const Pprof__Profile *message;
    Profile *profile;
    IdIndex mappings, functions, locations;
    Run *runs;
    GArray *frames;
    FrameId *stack;
    GStringChunk *scratch; /* numeric labels, as text */
    GError *error;         /* the first fault; lookups after it return harmless values */
} Decoder;

G_GNUC_PRINTF(2, 3) static void refuse(Decoder *decoder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!decoder->error)
        decoder->error = g_error_new_valist(SMOLDER_ERROR, ERROR_FAILED, format, args);
    va_end(args);
}

static const char *text_at(Decoder *decoder, int64_t index)
{
    if ((uint64_t)index < decoder->message->n_string_table)
        return decoder->message->string_table[index];
    refuse(decoder, "it names string %" PRId64 ", which it does not hold", index);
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
    index->count++;
}

static inline bool index_find(Decoder *decoder, IdIndex *index, uint64_t id, size_t *position)
{
    *position = index->in_order ? id - 1 : table_intern(&index->ids, &id);
    if (G_UNLIKELY(*position >= index->count))
        refuse(decoder, "it names %s %" PRIu64 ", which it does not hold", index->what, id);
    return !decoder->error;
}

static void read_columns(Decoder *decoder)
{
    const Pprof__Profile *message = decoder->message;
    Column columns[MAX_INPUT_COLUMNS];
    size_t count = MIN(message->n_sample_type, MAX_INPUT_COLUMNS);
    if (count == 0)
        refuse(decoder, "it has no sample types");
    if (count < message->n_sample_type)
        refuse(decoder, "it has more than the limit of %d sample types", MAX_INPUT_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        const Pprof__ValueType *type = message->sample_type[i];
        columns[i] =
            (Column){text_at(decoder, type->type), text_at(decoder, type->unit), type->is_max};
    }
    decoder->profile = profile_new(columns, count);
}

static void read_info(Decoder *decoder)
{
    const Pprof__Profile *message = decoder->message;
    ProfileInfo *info = profile_info(decoder->profile);
    info->foreign = !message->captured_by_smolder;
    info->start_ns = MAX(0, message->time_nanos);
    info->duration_ns = CLAMP(message->duration_nanos, 0, INT64_MAX - info->start_ns);
    int64_t tick_ns = !info->foreign;
    if (info->foreign && message->period_type)
        tick_ns = unit_nanoseconds(text_at(decoder, message->period_type->unit));
    if (message->period < 0 || __builtin_mul_overflow(message->period, tick_ns, &info->period_ns))
        info->period_ns = 0;
    g_strlcpy(info->hostname, text_at(decoder, message->hostname), sizeof(info->hostname));
    g_strlcpy(info->default_type, text_at(decoder, message->default_sample_type),
              sizeof(info->default_type));
}

/* What the frames of one location have in common. */
static Frame read_place(Decoder *decoder, const Pprof__Location *location)
{
    Frame frame = {.address = location->address, .module = ""};
    size_t at;
    if (!location->mapping_id ||
        !index_find(decoder, &decoder->mappings, location->mapping_id, &at))
        return frame;

    const Pprof__Mapping *mapping = decoder->message->mapping[at];
    frame.module = text_at(decoder, mapping->filename);
    frame.build_id = text_at(decoder, mapping->build_id);
    if (g_str_has_prefix(frame.module, "[kernel"))
        frame.kind = FRAME_KERNEL;
    else if (frame.address >= mapping->memory_start)
        frame.address += mapping->file_offset - mapping->memory_start;
    return frame;
}

static void add_frame(Decoder *decoder, const Frame *frame)
{
    FrameId id = profile_intern_frame(decoder->profile, frame);
    g_array_append_val(decoder->frames, id);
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

static void read_line(Decoder *decoder, const Pprof__Line *line, Frame frame)
{
    size_t at;
    if (!index_find(decoder, &decoder->functions, line->function_id, &at))
        return;
    const Pprof__Function *function = decoder->message->function[at];
    frame.system_name = text_at(decoder, function->system_name);
    frame.function = text_at(decoder, function->name);
    frame.file = text_at(decoder, function->filename);
    frame.line = CLAMP(line->line, 0, UINT32_MAX);
    frame.unnamed = function->unnamed;
    if (function->frame_kind || decoder->message->captured_by_smolder)
        frame.kind = function->frame_kind <= FRAME_SCOPE ? function->frame_kind : FRAME_NATIVE;
    if (!*frame.function)
        frame.function = frame.system_name;
    if (*frame.function)
        add_frame(decoder, &frame);
    else
        add_unnamed_frame(decoder, frame);
}

static void read_locations(Decoder *decoder)
{
    const Pprof__Profile *message = decoder->message;
    for (size_t i = 0; i < message->n_mapping; i++)
        index_add(decoder, &decoder->mappings, message->mapping[i]->id);
    for (size_t i = 0; i < message->n_function; i++)
        index_add(decoder, &decoder->functions, message->function[i]->id);

    for (size_t i = 0; i < message->n_location && !decoder->error; i++) {
        const Pprof__Location *location = message->location[i];
        index_add(decoder, &decoder->locations, location->id);
        decoder->runs[i] = (Run){decoder->frames->len, MAX(1, location->n_line)};
        Frame frame = read_place(decoder, location);
        if (location->n_line == 0)
            add_unnamed_frame(decoder, frame);
        for (size_t line = location->n_line; line-- > 0; frame.inlined = true)
            read_line(decoder, location->line[line], frame);
    }
}

static void check_strings(Decoder *decoder)
{
    for (size_t i = 0; i < decoder->message->n_string_table; i++)
        if (strlen(decoder->message->string_table[i]) > MAX_INPUT_NAME_BYTES)
            refuse(decoder, "a name is longer than the limit of %d bytes", MAX_INPUT_NAME_BYTES);
}

/* Before any tree is built, so that a small file that asks for a vast one is refused at once. */
static void check_samples(Decoder *decoder)
{
    const Pprof__Profile *message = decoder->message;
    double totals[MAX_INPUT_COLUMNS] = {0};
    size_t frames = 0, at;
    for (size_t i = 0; i < message->n_sample && !decoder->error; i++) {
        const Pprof__Sample *sample = message->sample[i];
        if (sample->n_value != message->n_sample_type) {
            refuse(decoder, "sample %zu has %zu values for %zu types", i + 1, sample->n_value,
                   message->n_sample_type);
            return;
        }
        for (size_t column = 0; column < sample->n_value; column++)
            if ((totals[column] += fabs((double)sample->value[column])) > MAX_INPUT_TOTAL)
                refuse(decoder, "its values add up to more than the limit of 2^62");

        size_t depth = 0;
        for (size_t j = 0; j < sample->n_location_id; j++)
            if (index_find(decoder, &decoder->locations, sample->location_id[j], &at))
                depth += decoder->runs[at].count;
        if (depth > MAX_INPUT_DEPTH)
            refuse(decoder, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
        if ((frames += depth) > MAX_INPUT_FRAMES)
            refuse(decoder, "its stacks hold more than the limit of %u frames", MAX_INPUT_FRAMES);
        if (sample->n_label > MAX_INPUT_LABELS)
            refuse(decoder, "a sample has more than the limit of %d labels", MAX_INPUT_LABELS);
    }
}

static Label read_label(Decoder *decoder, const Pprof__Label *message)
{
    Label label = {text_at(decoder, message->key), text_at(decoder, message->str)};
    if (!message->str && (message->num || message->num_unit))
        label.value =
            g_string_chunk_insert(decoder->scratch, quantity_exact(message->num, "").text);
    return label;
}

static bool names_service(Decoder *decoder, const Pprof__Label *label)
{
    return label->of_service || g_str_equal(text_at(decoder, label->key), PPROF_SERVICE_LABEL);
}

static ServiceId read_service(Decoder *decoder, const Pprof__Sample *sample)
{
    const char *name = "";
    Label labels[MAX_INPUT_LABELS];
    size_t count = 0;
    for (size_t i = 0; i < sample->n_label; i++) {
        if (sample->label[i]->of_service)
            labels[count++] = read_label(decoder, sample->label[i]);
        else if (names_service(decoder, sample->label[i]))
            name = read_label(decoder, sample->label[i]).value;
    }
    return profile_intern_service(decoder->profile, name, labels, count);
}

static void read_sample(Decoder *decoder, const Pprof__Sample *message)
{
    Label scopes[MAX_INPUT_LABELS];
    Sample sample = {
        .service = read_service(decoder, message),
        .scopes = scopes,
        .frames = decoder->stack,
        .values = message->value,
    };
    for (size_t i = 0; i < message->n_label; i++)
        if (!names_service(decoder, message->label[i]))
            scopes[sample.scope_count++] = read_label(decoder, message->label[i]);

    size_t at;
    for (size_t i = message->n_location_id; i-- > 0;) {
        if (!index_find(decoder, &decoder->locations, message->location_id[i], &at))
            return;
        Run run = decoder->runs[at];
        for (size_t j = run.start; j < run.start + run.count; j++)
            decoder->stack[sample.frame_count++] = g_array_index(decoder->frames, FrameId, j);
    }
    profile_add(decoder->profile, &sample);
}

static GStrv read_comments(Decoder *decoder)
{
    const Pprof__Profile *message = decoder->message;
    if (message->n_comment > MAX_INPUT_LABELS) {
        refuse(decoder, "it has more than the limit of %d comments", MAX_INPUT_LABELS);
        return NULL;
    }
    GStrv comments = g_new0(char *, message->n_comment + 1);
    for (size_t i = 0; i < message->n_comment; i++)
        comments[i] = g_utf8_make_valid(text_at(decoder, message->comment[i]), -1);
    return comments;
}

static void decoder_clear(Decoder *decoder)
{
    profile_free(decoder->profile);
    table_clear(&decoder->mappings.ids);
    table_clear(&decoder->functions.ids);
    table_clear(&decoder->locations.ids);
    g_free(decoder->runs);
    g_array_unref(decoder->frames);
    g_free(decoder->stack);
    g_string_chunk_free(decoder->scratch);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

static Profile *read_profile(const Pprof__Profile *message, GStrv *comments, GError **error)
{
    g_auto(Decoder) decoder = {
        .message = message,
        .mappings = index_make("mapping"),
        .functions = index_make("function"),
        .locations = index_make("location"),
        .runs = g_new0(Run, message->n_location),
        .frames = g_array_new(false, false, sizeof(FrameId)),
        .stack = g_new(FrameId, MAX_INPUT_DEPTH),
        .scratch = g_string_chunk_new(KIB),
    };
    read_columns(&decoder);
    read_info(&decoder);
    check_strings(&decoder);
    read_locations(&decoder);
    check_samples(&decoder);
    for (size_t i = 0; i < message->n_sample && !decoder.error; i++)
        read_sample(&decoder, message->sample[i]);
    g_auto(GStrv) lines = comments ? read_comments(&decoder) : NULL;

    if (decoder.error) {
        g_propagate_error(error, decoder.error);
        return NULL;
    }
    if (comments)
        *comments = g_steal_pointer(&lines);
    return g_steal_pointer(&decoder.profile);
}

Profile *pprof_decode(GBytes *bytes, GStrv *comments, GError **error)
{
    g_autoptr(GBytes) plain =
        gzip_detect(bytes) ? gzip_expand(bytes, MAX_INPUT_BYTES, error) : g_bytes_ref(bytes);
    if (!plain)
        return NULL;

    g_auto(Arena) arena;
    arena_init(&arena, MAX_UNPACKED_BYTES);
    const Pprof__Profile *message = pprof__profile__unpack(
        &arena.allocator, g_bytes_get_size(plain), g_bytes_get_data(plain, NULL));
    if (message)
        return read_profile(message, comments, error);

    if (arena.exhausted)
        fail(error, "it needs more than the limit of %zu MiB to read", MAX_UNPACKED_BYTES / MIB);
    else
        fail(error, "it is not a pprof profile, or it is damaged");
    return NULL;
}
