#include "capture/runtimes/code_text.h"

#include "symbolizer/unwind/bytes.h"

#define REPLACEMENT_CHARACTER 0xfffd

static gunichar2 next_unit(Bytes *bytes, enum text_encoding encoding)
{
    if (encoding != TEXT_JAVA_UTF_8)
        return bytes_uint(bytes, encoding == TEXT_UTF_16 ? 2 : 1);
    gunichar2 unit = bytes_u8(bytes);
    int more = (unit >= 0xc0) + (unit >= 0xe0);
    for (unit &= more ? 0x3f >> more : 0xff; more; more--)
        unit = unit << 6 | (bytes_u8(bytes) & 0x3f);
    return unit;
}

/* GLib refuses half a surrogate pair, which these languages allow and a cut can leave. */
static char *to_utf8(GArray *text)
{
    gunichar2 *units = (gunichar2 *)text->data;
    for (guint i = 0; i < text->len; i++) {
        if (i + 1 < text->len && units[i] >> 10 == 0xd800 >> 10 &&
            units[i + 1] >> 10 == 0xdc00 >> 10)
            i++;
        else if (!units[i] || !g_unichar_validate(units[i]))
            units[i] = REPLACEMENT_CHARACTER;
    }
    return g_utf16_to_utf8(units, text->len, NULL, NULL, NULL);
}

static void append_utf8(GArray *units, Bytes bytes)
{
    g_autofree char *text = g_strndup((const char *)bytes.at, bytes.left);
    g_autofree char *valid = g_utf8_make_valid(text ?: "", -1);
    glong count = 0;
    g_autofree gunichar2 *converted = g_utf8_to_utf16(valid, -1, NULL, &count, NULL);
    g_array_append_vals(units, converted, count);
}

static char *join_pieces(Bytes pieces, enum text_role role)
{
    g_autoptr(GArray) units = g_array_sized_new(true, false, sizeof(gunichar2), 64);
    struct text_piece piece;
    while (pieces.left >= sizeof(piece)) {
        memcpy(&piece, bytes_take(&pieces, sizeof(piece)).at, sizeof(piece));
        Bytes bytes = bytes_take(&pieces, piece.bytes);
        bytes_take(&pieces, -piece.bytes % 8);
        if (piece.role == role && piece.encoding == TEXT_UTF_8)
            append_utf8(units, bytes_take(&bytes, bytes.left));
        while (piece.role == role && bytes.left) {
            gunichar2 unit = next_unit(&bytes, piece.encoding);
            if (!unit && piece.encoding == TEXT_C_STRING)
                break;
            g_array_append_val(units, unit);
        }
    }
    return to_utf8(units);
}

CodeText *code_text_new(GBytes *sent)
{
    if (!sent)
        return NULL;
    Bytes data = {0};
    data.at = g_bytes_get_data(sent, &data.left);
    CodeText *code = g_new(CodeText, 1);
    code->number = bytes_uint(&data, sizeof(struct code_text_head));
    for (enum text_role role = 0; role < TEXT_ROLE_COUNT; role++)
        code->texts[role] = join_pieces(data, role);
    return code;
}

void code_text_free(CodeText *code)
{
    for (enum text_role role = 0; code && role < TEXT_ROLE_COUNT; role++)
        g_free(code->texts[role]);
    g_free(code);
}
