#include "format/input.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "format/folded.h"
#include "format/gzip.h"
#include "format/input_limits.h"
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
    if (got < 0)
        fail_errno(error, "cannot read %s", path);
    else
        fail(error, "%s: it is larger than the limit of %d MiB", path, MAX_INPUT_MIB);
    return NULL;
}

/* PowerShell writes what it redirects as UTF-16. */
static bool has_utf16_mark(const char *data, size_t size)
{
    return size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
}

/* Files that people take for profiles, by their first bytes. */
static bool check_not_a_lookalike(const char *data, size_t size, GError **error)
{
    static const struct {
        const char *start, *verdict;
    } LOOKALIKES[] = {
        {"PERFILE2", "perf's own format. Convert it to folded text or pprof first"},
        {"\177ELF", "a program. To name frames from it, give it to --symbols"},
        {"\3757zXZ", "packed with xz. Use \"xzcat FILE | smolder view -\""},
        {"\x28\xb5\x2f\xfd", "packed with zstd. Use \"zstdcat FILE | smolder view -\""},
        {"<!doctype ", "a page, for a browser. Only pprof, folded text and tree bytes can be read"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(LOOKALIKES); i++) {
        size_t length = strlen(LOOKALIKES[i].start);
        if (size >= length && g_ascii_strncasecmp(data, LOOKALIKES[i].start, length) == 0)
            return fail(error, "it is %s.", LOOKALIKES[i].verdict);
    }
    return true;
}

/* A tree starts with its root's empty name. pprof cannot start with 0, but always holds one, in its
 * empty string; text holds none. */
static bool decode_plain(GBytes *bytes, BareProfile *bare, Profile **profile, size_t *line,
                         GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size == 0)
        return true;
    if (!check_not_a_lookalike(data, size, error))
        return false;
    if (has_utf16_mark(data, size)) {
        g_autofree char *text =
            g_convert(data, (gssize)size, "UTF-8", "UTF-16", NULL, &size, error);
        return text && folded_read(bare, text, size, line, error);
    }
    if (data[0] == '\0')
        return pyroscope_tree_read(bare, (const uint8_t *)data, size, error);
    if (!memchr(data, '\0', size))
        return folded_read(bare, data, size, line, error);
    *profile = pprof_decode(bytes, NULL, error);
    return *profile != NULL;
}

bool input_decode(const char *name, GBytes *bytes, BareProfile *bare, Profile **profile,
                  GError **error)
{
    *profile = NULL;
    size_t line = 0;
    g_autoptr(GBytes) plain = gzip_expand(bytes, MAX_INPUT_BYTES, error);
    if (plain && decode_plain(plain, bare, profile, &line, error))
        return true;
    if (line)
        g_prefix_error(error, "%s:%zu: ", name, line);
    else
        g_prefix_error(error, "%s: ", name);
    return false;
}
