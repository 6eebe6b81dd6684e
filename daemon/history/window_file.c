#include "history/window_file.h"

#include <inttypes.h>

#include "base/error.h"
#include "format/gzip.h"
#include "format/pprof.h"

#define FORMAT_PREFIX "smolder-history "
#define FORMAT_COMMENT FORMAT_PREFIX "1"

/* A window is compressed on the daemon's time, and most are merged away within minutes. */
#define GZIP_LEVEL 1

char *window_name_format(const WindowName *name, const char *suffix)
{
    return g_strdup_printf("%010" PRIu64 "-%010" PRIu64 "-%u-%" PRId64 "-%" PRId64 "%s",
                           name->first, name->last, name->level, name->start_ns, name->end_ns,
                           suffix);
}

const char *window_name_parse(const char *text, WindowName *name)
{
    enum {
        FIRST,
        LAST,
        LEVEL,
        START,
        END,
        FIELD_COUNT
    };
    uint64_t fields[FIELD_COUNT];
    char *rest = (char *)text;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (i > 0 && *rest++ != '-')
            return NULL;
        fields[i] = g_ascii_strtoull(rest, &rest, 10);
        if (fields[i] > INT64_MAX)
            return NULL;
    }
    if (fields[FIRST] > fields[LAST] || fields[LEVEL] > WINDOW_MAX_LEVEL ||
        fields[START] > fields[END])
        return NULL;

    WindowName parsed = {fields[FIRST], fields[LAST], fields[LEVEL], fields[START], fields[END]};
    g_autofree char *canonical = window_name_format(&parsed, rest);
    if (!g_str_equal(canonical, text))
        return NULL;
    *name = parsed;
    return rest;
}

bool window_name_equal(const WindowName *a, const WindowName *b)
{
    return a->first == b->first && a->last == b->last && a->level == b->level &&
           a->start_ns == b->start_ns && a->end_ns == b->end_ns;
}

GBytes *window_encode(const Profile *window)
{
    static const char *const comments[] = {FORMAT_COMMENT, NULL};
    g_autoptr(GBytes) plain = pprof_encode(window, &(PprofOptions){.comments = comments});
    return gzip_compress(plain, GZIP_LEVEL);
}

static bool check_format(GStrv comments, GError **error)
{
    for (char **line = comments; line && *line; line++) {
        if (g_str_equal(*line, FORMAT_COMMENT))
            return true;
        if (g_str_has_prefix(*line, FORMAT_PREFIX))
            return fail(error, "its format is \"%.40s\", and this release reads \"%s\"", *line,
                        FORMAT_COMMENT);
    }
    return fail(error, "it names no format version");
}

Profile *window_decode(GBytes *bytes, GError **error)
{
    g_auto(GStrv) comments = NULL;
    g_autoptr(Profile) window = pprof_decode(bytes, &comments, error);
    if (!window || !check_format(comments, error))
        return NULL;
    return g_steal_pointer(&window);
}
