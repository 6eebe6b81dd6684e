#include "symbolizer/unwind/debug_section.h"

#include <libdeflate.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which elf.h has only from glibc 2.37. */
#define METHOD_ZSTD 2
/* For callers that have no budget of their own. */
#define MAX_READ_BYTES ((size_t)256 << 20)

typedef struct {
    uint32_t method;
    uint64_t size;
    Bytes stream;
} Packing;

const char *debug_section_kind(const Section *section)
{
    const char *name = section->name;
    bool is_debug = g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_");
    return is_debug && section->header.sh_type != SHT_NOBITS ? strchr(name, '_') + 1 : "";
}

static Packing read_packing(const Image *image, const Section *section)
{
    bool has_header = section->header.sh_flags & SHF_COMPRESSED;
    if (!has_header && !g_str_has_prefix(section->name, ".zdebug_"))
        return (Packing){0};
    const Elf_Data *raw = elf_rawdata(section->handle, NULL);
    Bytes bytes = raw ? (Bytes){raw->d_buf, raw->d_size, false} : BYTES_FAILED;

    /* The header is three words: the method, the size and the alignment. */
    size_t word = image->address_size;
    if (has_header)
        return (Packing){bytes_uint_at(bytes, 0, 4), bytes_uint_at(bytes, word, word),
                         bytes_from(bytes, 3 * word)};
    if (!bytes_start_with(bytes, "ZLIB", 4))
        return (Packing){0};
    uint64_t size = bytes_uint_at(bytes, 4, 8);
    return (Packing){ELFCOMPRESS_ZLIB, GUINT64_FROM_BE(size), bytes_from(bytes, 12)};
}

uint64_t debug_section_unpacked_size(const Image *image, const Section *section)
{
    return read_packing(image, section).size;
}

/* In one call neither library needs a window of its own, whatever the stream asks for. */
static bool decompress(const Packing *packing, void *plain)
{
    Bytes stream = packing->stream;
    if (packing->method == METHOD_ZSTD)
        return ZSTD_decompress(plain, packing->size, stream.at, stream.left) == packing->size;

    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = packing->method == ELFCOMPRESS_ZLIB && inflater &&
                libdeflate_zlib_decompress(inflater, stream.at, stream.left, plain, packing->size,
                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

void *debug_section_unpack(const Image *image, const Section *section)
{
    Packing packing = read_packing(image, section);
    g_autofree void *plain = packing.stream.left ? g_try_malloc(packing.size) : NULL;
    return plain && decompress(&packing, plain) ? g_steal_pointer(&plain) : NULL;
}

Bytes debug_section_read(const Image *image, const char *kind, void **unpacked)
{
    *unpacked = NULL;
    for (Section section = {0}; image_next_section(image, &section);) {
        if (!g_str_equal(debug_section_kind(&section), kind))
            continue;
        uint64_t size = debug_section_unpacked_size(image, &section);
        if (size == 0)
            return image_read_section(&section).bytes;
        if (size <= MAX_READ_BYTES)
            *unpacked = debug_section_unpack(image, &section);
        return *unpacked ? (Bytes){*unpacked, size, false} : BYTES_FAILED;
    }
    return BYTES_FAILED;
}
