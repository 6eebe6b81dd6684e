#include "base/text.h"

#include <glib.h>
#include <stdbool.h>

static bool moves_the_cursor(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    char *copy = g_utf8_make_valid(text, -1);
    char *out = copy;
    for (const char *in = copy; *in;) {
        gunichar c = g_utf8_get_char(in);
        in = g_utf8_next_char(in);
        out += g_unichar_to_utf8(moves_the_cursor(c) ? '?' : c, out);
    }
    *out = '\0';
    return copy;
}

char *text_escape_invalid(const char *bytes, size_t length)
{
    GString *text = g_string_sized_new(length);
    const char *end = bytes + length;
    for (const char *bad; !g_utf8_validate_len(bytes, end - bytes, &bad); bytes = bad + 1)
        g_string_append_printf(g_string_append_len(text, bytes, bad - bytes), "\\x%02x",
                               (guchar)*bad);
    return g_string_free(g_string_append_len(text, bytes, end - bytes), false);
}

int text_columns(const char *text)
{
    int columns = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (moves_the_cursor(c) || !g_unichar_iszerowidth(c))
            columns += 1 + g_unichar_iswide(c);
    }
    return columns;
}
