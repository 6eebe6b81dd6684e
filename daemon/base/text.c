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
