/* Unsigned LEB128, as in protobuf and in Pyroscope's trees: seven bits a byte, lowest first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10
#define VARINT_BITS 7
#define VARINT_MORE 0x80

static inline size_t varint_size(uint64_t number)
{
    return 1 + (63 - __builtin_clzll(number | 1)) / VARINT_BITS;
}

/* Returns the number of bytes written. */
static inline size_t varint_write(uint64_t number, uint8_t *out)
{
    size_t size = 0;
    for (; number >= VARINT_MORE; number >>= VARINT_BITS)
        out[size++] = number | VARINT_MORE;
    out[size++] = number;
    return size;
}

/* Bytes that are still to be read. */
typedef struct {
    const uint8_t *at, *end;
} Cursor;

/* Fails where the bytes end first, or the number does not. */
static inline bool varint_read(Cursor *cursor, uint64_t *number)
{
    if (cursor->at < cursor->end && *cursor->at < VARINT_MORE) {
        *number = *cursor->at++;
        return true;
    }
    uint64_t sum = 0;
    for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += VARINT_BITS) {
        uint8_t byte = *cursor->at++;
        sum |= (uint64_t)(byte % VARINT_MORE) << shift;
        if (byte < VARINT_MORE) {
            *number = sum;
            return true;
        }
    }
    return false;
}
