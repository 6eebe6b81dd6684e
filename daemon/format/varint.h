/* Unsigned LEB128, as in protobuf and in Pyroscope's trees: seven bits a byte, lowest first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10
#define VARINT_BITS 7
#define VARINT_MORE 0x80

/* Returns the number of bytes written. */
static inline size_t varint_write(uint64_t number, uint8_t *out)
{
    size_t size = 0;
    for (; number >= VARINT_MORE; number >>= VARINT_BITS)
        out[size++] = number | VARINT_MORE;
    out[size++] = number;
    return size;
}
