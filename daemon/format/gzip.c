#include "format/gzip.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include "base/error.h"
#include "base/units.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

typedef z_stream Inflater;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inflater, inflateEnd)

/* libdeflate takes under half of zlib's time, but cannot expand what it does not know the size of.
 */
GBytes *gzip_compress(GBytes *plain, int level)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        g_error("cannot start libdeflate");

    size_t size;
    const void *data = g_bytes_get_data(plain, &size);
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    void *packed = g_malloc(room);
    size = libdeflate_gzip_compress(compressor, data, size, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(g_realloc(packed, size), size);
}

static bool has_magic(const uint8_t *data, size_t size)
{
    return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

bool gzip_detect(GBytes *bytes)
{
    return has_magic(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

GBytes *gzip_expand(GBytes *packed, size_t max_bytes, GError **error)
{
    size_t packed_size;
    g_auto(Inflater) stream = {.next_in = g_bytes_get_data(packed, &packed_size)};
    stream.avail_in = packed_size;
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        g_error("cannot start zlib");

    g_autofree uint8_t *plain = NULL;
    size_t size = 0, capacity = 0;
    int status = Z_OK;
    while (status == Z_OK && size <= max_bytes) {
        if (size == capacity) {
            capacity = MIN(max_bytes + 1, MAX(2 * capacity, 4 * packed_size + KIB));
            plain = g_realloc(plain, capacity);
        }
        stream.next_out = plain + size;
        stream.avail_out = MIN(capacity - size, UINT_MAX);
        status = inflate(&stream, Z_NO_FLUSH);
        size = stream.next_out - plain;
        /* `cat a.gz b.gz` is a gzip file too. */
        if (status == Z_STREAM_END && has_magic(stream.next_in, stream.avail_in))
            status = inflateReset(&stream);
    }
    if (size > max_bytes) {
        fail(error, "it unpacks to more than the limit of %.4g MiB", (double)max_bytes / MIB);
        return NULL;
    }
    if (status != Z_STREAM_END) {
        fail(error, "its gzip data is damaged (%s)", stream.msg ? stream.msg : "cut short");
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&plain), size);
}
