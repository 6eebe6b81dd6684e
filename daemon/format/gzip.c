#include "format/gzip.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"

/* A file that was cut short states any size at all. Few profiles unpack to more than this. */
#define TRUSTED_RATIO 16

typedef struct libdeflate_compressor Deflater;
typedef struct libdeflate_decompressor Inflater;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflater, libdeflate_free_decompressor)

/* Each window and each profile that is pushed needs one of the fastest level. The page faults of a
 * new one take longer than compressing a small profile, so one is kept. It has 200 KiB. */
static Deflater *_Atomic spare_deflater;

static Deflater *take_deflater(int level)
{
    Deflater *spare = level == GZIP_FASTEST ? atomic_exchange(&spare_deflater, NULL) : NULL;
    Deflater *deflater = spare ?: libdeflate_alloc_compressor(level);
    if (!deflater)
        g_error("cannot start libdeflate");
    return deflater;
}

static void return_deflater(Deflater *deflater, int level)
{
    libdeflate_free_compressor(level == GZIP_FASTEST ? atomic_exchange(&spare_deflater, deflater)
                                                     : deflater);
}

GBytes *gzip_compress(GBytes *plain, int level)
{
    Deflater *compressor = take_deflater(level);
    size_t size;
    const void *data = g_bytes_get_data(plain, &size);
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    void *packed = g_malloc(room);
    size = libdeflate_gzip_compress(compressor, data, size, packed, room);
    return_deflater(compressor, level);
    return g_bytes_new_take(g_realloc(packed, size), size);
}

static bool has_magic(const uint8_t *data, size_t size)
{
    return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

/* The last four bytes give the last member's size, so they are only a first guess. */
static size_t stated_size(const uint8_t *data, size_t size)
{
    uint32_t stated = 0;
    if (size >= sizeof stated)
        memcpy(&stated, data + size - sizeof stated, sizeof stated);
    return MIN(GUINT32_FROM_LE(stated), size * TRUSTED_RATIO);
}

GBytes *gzip_expand(GBytes *packed, size_t max_bytes, GError **error)
{
    size_t left, size = 0;
    const uint8_t *data = g_bytes_get_data(packed, &left);
    if (!has_magic(data, left))
        return g_bytes_ref(packed);
    g_autoptr(Inflater) inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        g_error("cannot start libdeflate");

    size_t capacity = MIN(stated_size(data, left) + KIB, max_bytes);
    g_autofree uint8_t *plain = g_malloc(capacity);
    /* `cat a.gz b.gz` is a gzip file too. */
    do {
        size_t read, written;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            inflater, data, left, plain + size, capacity - size, &read, &written);
        if (result == LIBDEFLATE_SUCCESS) {
            data += read;
            left -= read;
            size += written;
        } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
            fail(error, "its gzip data is damaged or cut short");
            return NULL;
        } else if (capacity < max_bytes) {
            capacity = MIN(4 * capacity, max_bytes);
            plain = g_realloc(plain, capacity);
        } else {
            fail(error, "it unpacks to more than the limit of %.4g MiB", (double)max_bytes / MIB);
            return NULL;
        }
    } while (has_magic(data, left));
    return g_bytes_new_take(g_steal_pointer(&plain), size);
}
