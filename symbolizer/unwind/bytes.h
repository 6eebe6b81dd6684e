/* Reads little-endian values from untrusted bytes. A read past the end gives zero, empties the
 * reader and sets `failed`, so a parser checks once, after a run of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} Bytes;

#define BYTES_FAILED ((Bytes){.failed = true})

/* What lies from `offset` on. */
static inline Bytes bytes_from(Bytes bytes, uint64_t offset)
{
    if (!bytes.at || offset > bytes.left)
        return BYTES_FAILED;
    return (Bytes){bytes.at + offset, bytes.left - offset, false};
}

/* Splits off the next `count` bytes. */
static inline Bytes bytes_take(Bytes *bytes, uint64_t count)
{
    Bytes taken = {bytes->at, count, false};
    *bytes = bytes_from(*bytes, count);
    return bytes->failed ? BYTES_FAILED : taken;
}

static inline Bytes bytes_slice(Bytes bytes, uint64_t offset, uint64_t count)
{
    bytes = bytes_from(bytes, offset);
    return bytes_take(&bytes, count);
}

/* `size` is at most 8. */
static inline uint64_t bytes_uint(Bytes *bytes, size_t size)
{
    uint64_t value = 0;
    Bytes taken = bytes_take(bytes, size);
    if (taken.at)
        memcpy(&value, taken.at, size);
    return value;
}

static inline uint64_t bytes_uint_at(Bytes bytes, uint64_t offset, size_t size)
{
    bytes = bytes_from(bytes, offset);
    return bytes_uint(&bytes, size);
}

static inline uint8_t bytes_u8(Bytes *bytes)
{
    return bytes_uint(bytes, 1);
}

static inline uint64_t bytes_leb(Bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bytes_u8(bytes);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && byte & 0x40 ? value | -UINT64_C(0x80) << shift : value;
    }
    *bytes = BYTES_FAILED;
    return 0;
}

static inline uint64_t bytes_uleb(Bytes *bytes)
{
    return bytes_leb(bytes, false);
}

static inline int64_t bytes_sleb(Bytes *bytes)
{
    return (int64_t)bytes_leb(bytes, true);
}

/* A string that ends within `max_length` bytes, else "". */
static inline const char *bytes_string(Bytes *bytes, size_t max_length)
{
    size_t limit = bytes->left < max_length ? bytes->left : max_length;
    const uint8_t *end = limit ? memchr(bytes->at, 0, limit) : NULL;
    Bytes taken = bytes_take(bytes, end ? (uint64_t)(end - bytes->at) + 1 : UINT64_MAX);
    return taken.at ? (const char *)taken.at : "";
}

/* What lies from the first match on. */
static inline Bytes bytes_find(Bytes bytes, const void *needle, size_t size)
{
    const uint8_t *match = bytes.at ? memmem(bytes.at, bytes.left, needle, size) : NULL;
    return match ? bytes_from(bytes, match - bytes.at) : BYTES_FAILED;
}

static inline bool bytes_start_with(Bytes bytes, const void *prefix, size_t size)
{
    return bytes.at && bytes.left >= size && memcmp(bytes.at, prefix, size) == 0;
}
