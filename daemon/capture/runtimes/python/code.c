#include "capture/runtimes/python/code.h"

#include "bpf/runtimes/python_shared.h"
#include "capture/runtimes/python/lines.h"

#define REPLACEMENT_CHARACTER 0xfffd

static char *read_text(Bytes *data, struct python_text text)
{
    Bytes characters = bytes_take(data, text.bytes);
    GString *utf8 = g_string_new(NULL);
    bool is_string = text.width == 1 || text.width == 2 || text.width == 4;
    while (is_string && characters.left >= text.width) {
        gunichar character = bytes_uint(&characters, text.width);
        g_string_append_unichar(
            utf8, character && g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
    }
    return g_string_free(utf8, false);
}

PythonCode *python_code_new(GBytes *sent)
{
    struct python_code head;
    Bytes data = {0};
    if (sent)
        data.at = g_bytes_get_data(sent, &data.left);
    if (data.left < sizeof(head))
        return NULL;
    memcpy(&head, data.at, sizeof(head));
    bytes_take(&data, sizeof(head));

    g_autoptr(PythonCode) code = g_new(PythonCode, 1);
    code->sent = g_bytes_ref(sent);
    code->minor = head.minor;
    code->first_line = head.first_line;
    code->name = read_text(&data, head.name);
    code->file = read_text(&data, head.file);
    code->line_table = bytes_take(&data, head.line_table_bytes);
    return *code->name ? g_steal_pointer(&code) : NULL;
}

void python_code_free(PythonCode *code)
{
    if (!code)
        return;
    g_free(code->name);
    g_free(code->file);
    g_bytes_unref(code->sent);
    g_free(code);
}

uint32_t python_code_line(const PythonCode *code, uint64_t frame)
{
    uint32_t instruction = frame & FRAME_PLACE_MASK;
    /* The oldest format does not tell where it ends, so a cut table would give its last line. */
    bool may_be_cut = code->minor == 9 && code->line_table.left == PYTHON_LINE_TABLE_BYTES;
    if (instruction == FRAME_PLACE_MASK || may_be_cut)
        return 0;
    return python_line(code->minor, code->line_table, code->first_line, instruction);
}

bool python_code_is_shim(const PythonCode *code)
{
    return code->first_line == 0 && g_str_equal(code->name, code->file);
}
