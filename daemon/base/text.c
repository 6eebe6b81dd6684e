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
