/* Reads the fields where they lie, a table at a time, since they may come in any order. Having
 * protobuf-c unpack them first took longer than all the rest, and several times the memory. */
#include "format/pprof.h"

#include <string.h>

#include "format/gzip.h"
#include "format/pprof_decoder.h"
#include "format/quantity.h"

static IdIndex index_make(const char *what)
{
    return (IdIndex){what, 0, true, table_make(sizeof(uint64_t), sizeof(uint64_t))};
}

/* Returns the fields that are single numbers. */
static Numbers survey(Decoder *decoder)
{
    Numbers numbers = {0};
    Cursor rest = decoder->message;
    const uint8_t *start = rest.at;
    for (Field field; next_field(decoder, &rest, &field); start = rest.at) {
        Extent *extent = &decoder->extents[field.number];
        if (!extent->count++)
            extent->bytes.at = start;
        extent->bytes.end = rest.at;
        numbers.of[field.number] = field.value;
    }
    return numbers;
}

static Text read_text(Decoder *decoder, Cursor bytes)
{
    size_t length = bytes.end - bytes.at;
    if (length > MAX_INPUT_NAME_BYTES)
        refuse(decoder, "a name is longer than the limit of %d bytes", MAX_INPUT_NAME_BYTES);
    return text_make((const char *)bytes.at, strnlen((const char *)bytes.at, length));
}

static void read_strings(Decoder *decoder)
{
    StringTable *table = &decoder->profile->strings;
    Extent extent = decoder->extents[PROFILE_STRING_TABLE];
    check_entries(decoder, extent.count, "string");
    if (!decoder->error)
        table_reserve(&table->records, extent.count);

    for (size_t count = TOGETHER; count == TOGETHER;) {
        Text texts[TOGETHER];
        StringId ids[TOGETHER];
        Field field;
        for (count = 0; count < TOGETHER &&
                        next_numbered(decoder, &extent.bytes, PROFILE_STRING_TABLE, &field);
             count++)
            texts[count] = read_text(decoder, field.bytes);
        string_table_intern_all(table, texts, count, ids);
        g_array_append_vals(decoder->strings, ids, count);
    }
}

static void read_info(Decoder *decoder, const Numbers *heading)
{
    Field period_type = {0}, field;
    FOR_EACH_OF (decoder, PROFILE_PERIOD_TYPE, field)
        period_type = field;

    ProfileInfo *info = profile_info(decoder->profile);
    info->foreign = !heading->of[PROFILE_CAPTURED_BY_SMOLDER];
    info->start_ns = MAX(0, (int64_t)heading->of[PROFILE_TIME_NANOS]);
    info->duration_ns =
        CLAMP((int64_t)heading->of[PROFILE_DURATION_NANOS], 0, INT64_MAX - info->start_ns);
    int64_t tick_ns = 1, period = (int64_t)heading->of[PROFILE_PERIOD];
    if (info->foreign)
        tick_ns = unit_nanoseconds(
            text_at(decoder, read_numbers(decoder, period_type.bytes).of[TYPE_UNIT]));
    if (period < 0 || __builtin_mul_overflow(period, tick_ns, &info->period_ns))
        info->period_ns = 0;
    g_strlcpy(info->hostname, text_at(decoder, heading->of[PROFILE_HOSTNAME]),
              sizeof(info->hostname));
    g_strlcpy(info->default_type, text_at(decoder, heading->of[PROFILE_DEFAULT_SAMPLE_TYPE]),
              sizeof(info->default_type));
    g_strlcpy(info->remarks, info->foreign ? "" : text_at(decoder, heading->of[PROFILE_REMARKS]),
              sizeof(info->remarks));
    FOR_EACH_OF (decoder, PROFILE_LEFT_OUT_CPU, field)
        for (uint64_t cpu; !info->foreign && next_number(decoder, &field, &cpu);)
            cpu_set_add(&info->left_out, cpu);
}

static void read_columns(Decoder *decoder)
{
    size_t count = decoder->extents[PROFILE_SAMPLE_TYPE].count;
    if (count == 0)
        refuse(decoder, "it has no sample types");
    if (count > MAX_INPUT_COLUMNS)
        refuse(decoder, "it has more than the limit of %d sample types", MAX_INPUT_COLUMNS);
    Field field;
    FOR_EACH_OF (decoder, PROFILE_SAMPLE_TYPE, field) {
        Numbers type = read_numbers(decoder, field.bytes);
        Column column = {text_at(decoder, type.of[TYPE_NAME]), text_at(decoder, type.of[TYPE_UNIT]),
                         type.of[TYPE_IS_MAX]};
        profile_add_column(decoder->profile, &column);
    }
}

static GStrv read_comments(Decoder *decoder)
{
    g_autoptr(GStrvBuilder) comments = g_strv_builder_new();
    size_t count = 0;
    Field field;
    FOR_EACH_OF (decoder, PROFILE_COMMENT, field) {
        for (uint64_t index; next_number(decoder, &field, &index);) {
            g_strv_builder_add(comments, text_at(decoder, index));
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
        .profile = profile_new(NULL, 0),
        .strings = g_array_new(false, false, sizeof(StringId)),
        .mapping_ids = index_make("mapping"),
        .function_ids = index_make("function"),
        .location_ids = index_make("location"),
        .runs = g_array_new(false, false, sizeof(Run)),
        .frames = g_array_new(false, false, sizeof(FrameId)),
        .lines = g_new(Cursor, MAX_INPUT_DEPTH),
    };
}

static void decoder_clear(Decoder *decoder)
{
    profile_free(decoder->profile);
    g_array_unref(decoder->strings);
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
    g_autoptr(GBytes) plain = gzip_expand(bytes, MAX_INPUT_BYTES, error);
    if (!plain)
        return NULL;

    g_auto(Decoder) decoder = decoder_make(plain);
    Numbers heading = survey(&decoder);
    read_strings(&decoder);
    read_columns(&decoder);
    read_info(&decoder, &heading);
    decoder_read_locations(&decoder);
    /* A small file that asks for a vast tree is refused before any of it is built. */
    if (g_bytes_get_size(plain) * decoder.longest_run > MAX_INPUT_FRAMES)
        decoder_read_samples(&decoder, true);
    decoder_read_samples(&decoder, false);
    g_auto(GStrv) lines = comments ? read_comments(&decoder) : NULL;
    if (decoder.error) {
        g_propagate_error(error, decoder.error);
        return NULL;
    }
    if (comments)
        *comments = g_steal_pointer(&lines);
    return g_steal_pointer(&decoder.profile);
}
