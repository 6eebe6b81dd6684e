// Whatever an interpreter's memory holds, its names are UTF-8 and its line tables are read safely.
// Covers: daemon/capture/runtimes/python/code.c daemon/capture/runtimes/python/lines.c
#include "bpf/runtimes/python_shared.h"
#include "capture/runtimes/python/code.h"
#include "capture/runtimes/python/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) sent = g_bytes_new(data, size);
    g_autoptr(PythonCode) code = python_code_new(sent);
    if (code)
        g_assert_true(g_utf8_validate(code->name, -1, NULL) &&
                      g_utf8_validate(code->file, -1, NULL));

    for (uint32_t instruction = 0; instruction <= FRAME_PLACE_MASK;
         instruction = instruction * 4 + 3) {
        if (code)
            g_assert_cmpuint(python_code_line(code, instruction), <=, INT32_MAX);
        for (unsigned minor = 9; minor <= 11; minor++)
            g_assert_cmpuint(
                python_line(minor, (Bytes){data, size, false}, INT32_MAX - 9, instruction), <=,
                INT32_MAX);
    }
    return 0;
}
