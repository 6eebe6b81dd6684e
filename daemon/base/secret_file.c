#include "base/secret_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

#define MAX_SECRET_BYTES 16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool breaks_header(const char *text)
{
    for (; *text; text++)
        if (g_ascii_iscntrl(*text) && *text != '\t')
            return true;
    return false;
}

char *read_secret(const char *path, GError **error)
{
    g_autofree char *text = g_malloc0(MAX_SECRET_BYTES + 2);
    g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, MAX_SECRET_BYTES + 1);
    if (size < 0) {
        fail_errno(error, "cannot read the secret in %s", path);
        return NULL;
    }

    bool fits = size <= MAX_SECRET_BYTES && strlen(text) == (size_t)size;
    size_t mark = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    char *secret = g_strstrip(text + mark);
    if (fits && *secret && !breaks_header(secret))
        return g_strdup(secret);
    fail_as(error, ERROR_USAGE, "%s must hold a secret: one line of text, of at most %d bytes",
            path, MAX_SECRET_BYTES);
    return NULL;
}
