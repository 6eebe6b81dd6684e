#include "config/ini.h"

#include <string.h>

#include "base/error.h"

#define SEPARATORS ", \t"

/* What editors and web pages put in place of plain characters. */
static const char *const LOOKALIKES[][2] = {
    {"\ufeff", ""},   {"\u200b", ""},  {"\u00a0", " "}, {"\u201c", "\""},
    {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
};

/* If `at` opens a quotation that is closed, the closing mark; else NULL. */
static const char *closing_quote(const char *at)
{
    return *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
}

char *ini_unquote(const char *value)
{
    const char *close = closing_quote(value);
    return close && !close[1] ? g_strndup(value + 1, close - value - 1) : g_strdup(value);
}

GStrv ini_split(const char *value)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    for (const char *at = value; *(at += strspn(at, SEPARATORS));) {
        const char *close = closing_quote(at);
        size_t length = close ? (size_t)(close - at) + 1 : strcspn(at, SEPARATORS);
        g_autofree char *item = close ? g_strndup(at + 1, length - 2) : g_strndup(at, length);
        /* People also quote a whole list. */
        g_auto(GStrv) parts = g_strsplit(item, ",", -1);
        for (char **part = parts; *part; part++)
            if (*g_strstrip(*part))
                g_strv_builder_add(items, *part);
        at += length;
    }
    return g_strv_builder_end(items);
}

static bool cut_comment(char *line, GError **error)
{
    bool value_starts = false;
    for (char *at = line; *at; at++) {
        bool after_space = at == line || g_ascii_isspace(at[-1]);
        if (after_space && strchr("#;", *at)) {
            *at = '\0';
            break;
        }
        const char *close = after_space || strchr("=:,", at[-1]) ? closing_quote(at) : NULL;
        if (value_starts && !close && strchr("\"'", *at))
            return fail(error, "the value has an opening %c and no closing one.", *at);
        value_starts = *at == '=' || (value_starts && g_ascii_isspace(*at));
        if (close)
            at += close - at;
    }
    g_strstrip(line);
    return true;
}

/* An error never repeats the line, which may hold a secret. */
static bool read_line(char *line, const IniHandlers *handlers, void *context, GError **error)
{
    if (!cut_comment(line, error))
        return false;
    if (!*line)
        return true;
    if (!g_utf8_validate(line, -1, NULL))
        return fail(error, "this line is not UTF-8. Save the file as UTF-8.");

    if (*line == '[') {
        char *close = strchr(line, ']');
        if (!close || close[1])
            return fail(error, "write a section's name on a line of its own, as in [push].");
        *close = '\0';
        return handlers->section(g_strstrip(line + 1), context, error);
    }
    char *equals = strpbrk(line, "=:");
    if (!equals || equals == line)
        return fail(error, "this is neither \"KEY = VALUE\", a [section] nor a # comment.");
    *equals = '\0';
    return handlers->entry(g_strchomp(line), g_strchug(equals + 1), context, error);
}

bool ini_read(const char *text, size_t length, const IniHandlers *handlers, void *context,
              unsigned *line, GError **error)
{
    *line = 1;
    if (memchr(text, '\0', length))
        return fail(error, "the file holds NUL bytes, as UTF-16 does. Save it as UTF-8.");

    g_autofree char *whole = g_strndup(text, length);
    for (const char *at = whole; *at; ++*line) {
        g_autoptr(GString) content = g_string_new_len(at, (gssize)strcspn(at, "\r\n"));
        at += content->len;
        at += *at == '\r';
        at += *at == '\n';
        for (size_t i = 0; i < G_N_ELEMENTS(LOOKALIKES); i++)
            g_string_replace(content, LOOKALIKES[i][0], LOOKALIKES[i][1], 0);
        if (!read_line(content->str, handlers, context, error))
            return false;
    }
    return true;
}
