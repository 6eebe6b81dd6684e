/* What the parts of pprof_decode share: its state, and the ways to read a field or refuse it. */
#pragma once

#include <inttypes.h>

#include "base/error.h"
#include "format/input_limits.h"
#include "format/pprof_fields.h"
#include "profile/profile_private.h"

#define TOGETHER 16 /* strings or frames that are interned at once */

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

/* Where one of the profile's repeated fields lies, among others. */
typedef struct {
    Cursor bytes;
    size_t count;
} Extent;

typedef struct {
    Cursor message;
    Profile *profile;
    Extent extents[UNKNOWN_FIELD + 1];
    GArray *strings; /* the StringId of each */
    IdIndex mapping_ids, function_ids, location_ids;
    GArray *mappings, *functions, *runs, *frames;
    FrameRecord pending[TOGETHER]; /* they follow `frames` */
    size_t pending_count;
    Cursor *lines; /* of the location being read */
    uint32_t longest_run;
    GError *error; /* the first fault; lookups after it return harmless values */
} Decoder;

/* Mappings, functions and locations become the profile's frames. */
void decoder_read_locations(Decoder *decoder);
/* With `only_check`, the limits are enforced and nothing is added to the profile. */
void decoder_read_samples(Decoder *decoder, bool only_check);

G_GNUC_PRINTF(2, 3) static inline void refuse(Decoder *decoder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!decoder->error)
        decoder->error = g_error_new_valist(SMOLDER_ERROR, ERROR_FAILED, format, args);
    va_end(args);
}

static inline void refuse_as_damaged(Decoder *decoder)
{
    refuse(decoder, "it is not a pprof profile, or it is damaged");
}

static inline void refuse_as_too_deep(Decoder *decoder)
{
    refuse(decoder, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
}

static inline void check_entries(Decoder *decoder, size_t count, const char *what)
{
    if (count > MAX_INPUT_ENTRIES)
        refuse(decoder, "it has more than the limit of %u %ss", MAX_INPUT_ENTRIES, what);
}

/* False at the message's end, and after any fault. */
__attribute__((always_inline)) static inline bool next_field(Decoder *decoder, Cursor *message,
                                                             Field *field)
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

#define FOR_EACH_OF(decoder, number, field)                                                        \
    for (Cursor rest = (decoder)->extents[number].bytes;                                           \
         next_numbered(decoder, &rest, number, &(field));)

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

__attribute__((always_inline)) static inline Numbers read_numbers(Decoder *decoder, Cursor message)
{
    Numbers numbers = {0};
    for (Field field; next_field(decoder, &message, &field);)
        numbers.of[field.number] = field.value;
    return numbers;
}

static inline StringId string_at(Decoder *decoder, uint64_t index)
{
    if (index < decoder->strings->len)
        return g_array_index(decoder->strings, StringId, index);
    refuse(decoder, "it names string %" PRId64 ", which it does not hold", (int64_t)index);
    return 0;
}

static inline const char *text_of(const Decoder *decoder, StringId id)
{
    return string_table_at(&decoder->profile->strings, id);
}

static inline const char *text_at(Decoder *decoder, uint64_t index)
{
    return text_of(decoder, string_at(decoder, index));
}

static inline bool index_find(Decoder *decoder, IdIndex *index, uint64_t id, size_t *position)
{
    *position = index->in_order ? id - 1 : table_intern(&index->ids, &id);
    if (G_UNLIKELY(*position >= index->count))
        refuse(decoder, "it names %s %" PRIu64 ", which it does not hold", index->what, id);
    return !decoder->error;
}
