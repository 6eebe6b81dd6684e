#include "format/input.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/lookalikes.h"
#include "format/perf_script.h"
#include "format/pprof.h"
#include "format/pyroscope_tree.h"

GBytes *input_read(const char *path, GError **error)
{
    g_auto(Fd) fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GByteArray) data = g_byte_array_new();
    uint8_t block[64 * KIB];
    ssize_t got = -1;
    while (fd >= 0 && data->len <= MAX_INPUT_BYTES && (got = read(fd, block, sizeof block)) > 0)
        g_byte_array_append(data, block, got);
    if (got == 0)
        return g_byte_array_free_to_bytes(g_steal_pointer(&data));
    if (got < 0) {
        fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    if (lookalike_check((Slice){(char *)data->data, (char *)data->data + data->len}, error))
        fail(error, "it is larger than the limit of %d MiB", MAX_INPUT_MIB);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

/* PowerShell writes what it redirects as UTF-16. */
static bool has_utf16_mark(const char *data, size_t size)
{
    return size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
}

typedef struct {
    BareProfile *bare;
    Differences *differences;
    Profile *profile;
    size_t line; /* at fault, or 0 */
} Decoding;

static bool decode_text(Decoding *decoding, Slice text, GError **error)
{
    if (perf_script_recognise(text))
        return (decoding->profile = perf_script_read(text, &decoding->line, error));
    Differences *differences = decoding->differences;
    BareProfile *before = NULL;
    if (differences) {
        differences->shape = !differences->values       ? folded_shape(text)
                             : differences->values == 2 ? FOLDED_TWO_VALUES
                                                        : FOLDED_ONE_VALUE;
        before = differences->shape == FOLDED_TWO_VALUES ? &differences->before : NULL;
    }
    return folded_read(decoding->bare, before, text, &decoding->line, error);
}

/* A tree starts with its root's empty name. pprof cannot start with 0, but always holds one, in its
 * empty string; text holds none. */
static bool decode_plain(Decoding *decoding, GBytes *bytes, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size == 0)
        return true;
    g_autofree char *converted = NULL;
    if (has_utf16_mark(data, size) &&
        !(data = converted = g_convert(data, (gssize)size, "UTF-8", "UTF-16", NULL, &size, error)))
        return false;
    Slice file = {data, data + size};
    if (!lookalike_check(file, error))
        return false;
    if (converted || !memchr(data, '\0', size))
        return decode_text(decoding, file, error);
    if (data[0] == '\0')
        return pyroscope_tree_read(decoding->bare, (const uint8_t *)data, size, error);
    return (decoding->profile = pprof_decode(bytes, NULL, error));
}

bool input_decode(const char *name, GBytes *bytes, BareProfile *bare, Differences *differences,
                  Profile **profile, GError **error)
{
    Decoding decoding = {bare, differences, NULL, 0};
    if (differences)
        differences->shape = FOLDED_ONE_VALUE;
    g_autoptr(GBytes) plain = gzip_expand(bytes, MAX_INPUT_BYTES, error);
    bool is_decoded = plain && decode_plain(&decoding, plain, error);
    *profile = decoding.profile;
    if (!is_decoded && decoding.line)
        g_prefix_error(error, "%s:%zu: ", name, decoding.line);
    else if (!is_decoded)
        g_prefix_error(error, "%s: ", name);
    return is_decoded;
}
