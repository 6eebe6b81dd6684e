/* The fields of proto/profile.proto by number, and how to take one off a protobuf message. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "format/varint.h"
#include "profile/profile.h"

/* The schema numbers smolder's own fields from 1000. Here they follow the standard ones, so that
 * every field has a place in a small array. */
#define FIRST_OWN_FIELD 1000
enum {
    OWN_FIELD_1 = 15,
    OWN_FIELD_2,
    OWN_FIELD_3,
    OWN_FIELD_4,
    UNKNOWN_FIELD,
};

/* clang-format off */
enum {
    PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
    PROFILE_STRING_TABLE, PROFILE_TIME_NANOS = 9, PROFILE_DURATION_NANOS, PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD, PROFILE_COMMENT, PROFILE_DEFAULT_SAMPLE_TYPE,
    PROFILE_CAPTURED_BY_SMOLDER = OWN_FIELD_1, PROFILE_HOSTNAME, PROFILE_LEFT_OUT_CPU,
    PROFILE_REMARKS,

    TYPE_NAME = 1, TYPE_UNIT, TYPE_IS_MAX = OWN_FIELD_1,

    SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE, SAMPLE_LABEL, SAMPLE_VARIANCE = OWN_FIELD_1,
    SAMPLE_COARSEST_GRAIN,

    LABEL_KEY = 1, LABEL_STR, LABEL_NUM, LABEL_NUM_UNIT, LABEL_OF_SERVICE = OWN_FIELD_1,

    MAPPING_ID = 1, MAPPING_MEMORY_START, MAPPING_MEMORY_LIMIT, MAPPING_FILE_OFFSET,
    MAPPING_FILENAME, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILENAMES,
    MAPPING_HAS_LINE_NUMBERS, MAPPING_HAS_INLINE_FRAMES,

    LOCATION_ID = 1, LOCATION_MAPPING_ID, LOCATION_ADDRESS, LOCATION_LINE,

    LINE_FUNCTION_ID = 1, LINE_NUMBER,

    FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILENAME, FUNCTION_START_LINE,
    FUNCTION_FRAME_KIND = OWN_FIELD_1, FUNCTION_UNNAMED, FUNCTION_SHORT_NAME,
};
/* clang-format on */

#define WIRE_TYPE_BITS 3

typedef struct {
    unsigned number; /* as above */
    uint64_t value;  /* of a varint, else 0 */
    Cursor bytes;    /* of any value, so that a lone number reads like a packed list of one */
} Field;

static inline unsigned field_number(uint64_t in_schema)
{
    if (in_schema < OWN_FIELD_1)
        return in_schema;
    return in_schema - FIRST_OWN_FIELD < UNKNOWN_FIELD - OWN_FIELD_1
               ? in_schema - FIRST_OWN_FIELD + OWN_FIELD_1
               : UNKNOWN_FIELD;
}

/* Fails on bytes that are no field, or that are cut short. */
__attribute__((always_inline)) static inline bool field_read(Cursor *message, Field *field)
{
    uint64_t tag, size = 0;
    if (!varint_read(message, &tag) || tag >> WIRE_TYPE_BITS == 0)
        return false;
    *field = (Field){.number = field_number(tag >> WIRE_TYPE_BITS), .bytes.at = message->at};
    switch (tag % (1 << WIRE_TYPE_BITS)) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!varint_read(message, &field->value))
            return false;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!varint_read(message, &size))
            return false;
        field->bytes.at = message->at;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = sizeof(uint64_t);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = sizeof(uint32_t);
        break;
    default:
        return false;
    }
    if (size > (size_t)(message->end - message->at))
        return false;
    field->bytes.end = message->at += size;
    return true;
}

/* A message's numbers, by field. Those that it lacks are 0. */
typedef struct {
    uint64_t of[UNKNOWN_FIELD + 1];
} Numbers;

/* What a Function message has besides its strings, in one word. */
typedef struct {
    uint32_t start_line : 27, kind : 4, unnamed : 1;
} FunctionFacts;
_Static_assert(FRAME_KIND_COUNT <= 1 << 4, "a kind needs more bits");

static inline FunctionFacts function_facts(uint64_t start_line, uint64_t kind, bool unnamed)
{
    return (FunctionFacts){start_line < 1 << 27 ? start_line : 0,
                           kind < FRAME_KIND_COUNT ? kind : FRAME_NATIVE, unnamed};
}
