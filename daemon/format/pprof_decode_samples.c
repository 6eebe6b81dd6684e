#include <math.h>
#include <string.h>

#include "format/pprof.h"
#include "format/pprof_decoder.h"
#include "format/quantity.h"

typedef struct {
    StringId key, value;
    uint32_t of_service;
} RawLabel;

/* The labels that name a service, which come in long runs of samples. */
typedef struct {
    RawLabel labels[MAX_INPUT_LABELS];
    size_t count;
} ServiceKey;

/* One sample, with its frames at the end of `frames` and room for its scopes before them. */
typedef struct {
    uint32_t locations[MAX_INPUT_DEPTH]; /* positions in `runs` */
    FrameId frames[MAX_INPUT_LABELS + MAX_INPUT_DEPTH];
    int64_t values[MAX_INPUT_COLUMNS];
    Cursor labels[MAX_INPUT_LABELS];
    Field variances, coarsest;
    size_t location_count, depth, value_count, label_count;
    ServiceKey last_key;
    ServiceId last_service;
} RawSample;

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
    FrameId *frames = sample->frames + MAX_INPUT_LABELS;
    size_t room = MAX_INPUT_DEPTH;
    for (size_t i = 0; i < sample->location_count; i++) {
        Run run = g_array_index(decoder->runs, Run, sample->locations[i]);
        if (run.count > room) {
            refuse_as_too_deep(decoder);
            break;
        }
        while (run.count > 0)
            frames[--room] = g_array_index(decoder->frames, FrameId, run.start + --run.count);
    }
    sample->depth = MAX_INPUT_DEPTH - room;
}

static void read_sample(Decoder *decoder, Cursor message, RawSample *sample)
{
    sample->location_count = sample->value_count = sample->label_count = 0;
    sample->variances.bytes = sample->coarsest.bytes = (Cursor){0};
    for (Field field; next_field(decoder, &message, &field);) {
        if (field.number == SAMPLE_LOCATION_ID) {
            read_location_ids(decoder, field, sample);
        } else if (field.number == SAMPLE_VALUE) {
            for (uint64_t value; next_number(decoder, &field, &value);)
                sample->values[sample->value_count++ % MAX_INPUT_COLUMNS] = (int64_t)value;
        } else if (field.number == SAMPLE_VARIANCE) {
            sample->variances = field;
        } else if (field.number == SAMPLE_COARSEST_GRAIN) {
            sample->coarsest = field;
        } else if (field.number == SAMPLE_LABEL && sample->label_count < MAX_INPUT_LABELS) {
            sample->labels[sample->label_count++] = field.bytes;
        } else if (field.number == SAMPLE_LABEL) {
            refuse(decoder, "a sample has more than the limit of %d labels", MAX_INPUT_LABELS);
        }
    }
    fill_stack(decoder, sample);
}

static RawLabel read_label(Decoder *decoder, Cursor message)
{
    Numbers numbers = read_numbers(decoder, message);
    RawLabel label = {string_at(decoder, numbers.of[LABEL_KEY]),
                      string_at(decoder, numbers.of[LABEL_STR]), !!numbers.of[LABEL_OF_SERVICE]};
    if (!numbers.of[LABEL_STR] && (numbers.of[LABEL_NUM] || numbers.of[LABEL_NUM_UNIT])) {
        Quantity digits = quantity_exact((int64_t)numbers.of[LABEL_NUM], "");
        label.value = string_table_intern(&decoder->profile->strings, digits.text);
    }
    return label;
}

static ServiceId find_service(Decoder *decoder, RawSample *sample, const ServiceKey *key)
{
    if (key->count == sample->last_key.count &&
        memcmp(key->labels, sample->last_key.labels, key->count * sizeof(RawLabel)) == 0)
        return sample->last_service;

    Label labels[MAX_INPUT_LABELS];
    const char *name = "";
    size_t count = 0;
    for (const RawLabel *raw = key->labels; raw < key->labels + key->count; raw++) {
        if (raw->of_service)
            labels[count++] = (Label){text_of(decoder, raw->key), text_of(decoder, raw->value)};
        else
            name = text_of(decoder, raw->value);
    }
    memcpy(sample->last_key.labels, key->labels, key->count * sizeof(RawLabel));
    sample->last_key.count = key->count;
    return sample->last_service = profile_intern_service(decoder->profile, name, labels, count);
}

static void add_variances(Decoder *decoder, ServiceId service, Field field, Field grains)
{
    size_t column = 0, columns = profile_column_count(decoder->profile);
    for (uint64_t bits; column < columns && next_number(decoder, &field, &bits); column++) {
        double variance, coarsest = 0, most = (double)MAX_INPUT_TOTAL;
        memcpy(&variance, &bits, sizeof variance);
        if (next_number(decoder, &grains, &bits))
            memcpy(&coarsest, &bits, sizeof coarsest);
        if (variance >= 0 && variance <= most * most && coarsest >= 0 && coarsest <= most * most)
            service_add_uncertainty(decoder->profile, service, column,
                                    (Uncertainty){variance, coarsest});
        else
            refuse_as_damaged(decoder);
    }
}

static void add_sample(Decoder *decoder, RawSample *raw)
{
    FrameId scopes[MAX_INPUT_LABELS];
    size_t scope_count = 0;
    ServiceKey key;
    key.count = 0;
    for (size_t i = 0; i < raw->label_count; i++) {
        RawLabel label = read_label(decoder, raw->labels[i]);
        if (label.of_service || g_str_equal(text_of(decoder, label.key), PPROF_SERVICE_LABEL))
            key.labels[key.count++] = label;
        else
            scopes[scope_count++] = profile_intern_label(decoder->profile, label.key, label.value);
    }
    /* In the tree, scopes are the first frames. */
    size_t depth = scope_count + raw->depth;
    FrameId *path = memcpy(raw->frames + G_N_ELEMENTS(raw->frames) - depth, scopes,
                           scope_count * sizeof(FrameId));
    profile_add(decoder->profile, &(Sample){find_service(decoder, raw, &key), .frames = path,
                                            .frame_count = depth, .values = raw->values});
    add_variances(decoder, raw->last_service, raw->variances, raw->coarsest);
}

void decoder_read_samples(Decoder *decoder, bool only_check)
{
    g_autofree RawSample *sample = g_new(RawSample, 1);
    sample->last_key.count = SIZE_MAX;
    double totals[MAX_INPUT_COLUMNS] = {0};
    size_t columns = profile_column_count(decoder->profile), frames = 0;
    Cursor rest = decoder->extents[PROFILE_SAMPLE].bytes;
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
