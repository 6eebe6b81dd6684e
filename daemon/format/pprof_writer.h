/* Writes pprof's fields straight into a buffer. protobuf-c would walk a description of each message
 * twice, and a profile has them by the hundred thousand. */
#pragma once

#include <glib.h>
#include <string.h>

#include "format/pprof_fields.h"

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Writer;

/* Where the next byte goes, with room for `bytes`. */
static inline uint8_t *writer_room(Writer *writer, size_t bytes)
{
    if (G_UNLIKELY(writer->size + bytes > writer->capacity)) {
        writer->capacity = 2 * (writer->size + bytes);
        writer->data = g_realloc(writer->data, writer->capacity);
    }
    return writer->data + writer->size;
}

static inline void put_varint(Writer *writer, uint64_t number)
{
    uint8_t *at = writer_room(writer, VARINT_MAX_BYTES);
    writer->size += varint_write(number, at);
}

static inline void put_bytes(Writer *writer, const void *bytes, size_t size)
{
    if (size)
        memcpy(writer_room(writer, size), bytes, size);
    writer->size += size;
}

static inline void put_tag(Writer *writer, unsigned field, ProtobufCWireType type)
{
    unsigned in_schema = field < OWN_FIELD_1 ? field : field - OWN_FIELD_1 + FIRST_OWN_FIELD;
    put_varint(writer, in_schema << WIRE_TYPE_BITS | type);
}

/* A field that is left out reads as 0. */
static inline void put_number(Writer *writer, unsigned field, uint64_t number)
{
    if (!number)
        return;
    put_tag(writer, field, PROTOBUF_C_WIRE_TYPE_VARINT);
    put_varint(writer, number);
}

static inline void put_field(Writer *writer, unsigned field, const void *bytes, size_t size)
{
    put_tag(writer, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(writer, size);
    put_bytes(writer, bytes, size);
}

/* Begins a message, a string or a packed list. Returns what field_end needs. */
static inline size_t field_begin(Writer *writer, unsigned field)
{
    put_tag(writer, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(writer, 0);
    return writer->size;
}

/* Fills in the length, and moves the contents if that takes more than the usual one byte. */
static inline void field_end(Writer *writer, size_t start)
{
    size_t length = writer->size - start;
    if (length >= VARINT_MORE) {
        size_t more = (g_bit_storage(length) - 1) / VARINT_BITS;
        writer_room(writer, more);
        memmove(writer->data + start + more, writer->data + start, length);
        writer->size += more;
    }
    varint_write(length, writer->data + start - 1);
}
