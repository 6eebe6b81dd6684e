/* CPython, a chain runtime. bpf/runtimes/python.h reads its frames. */
#include "bpf/runtimes/python_shared.h"
#include "capture/runtimes/python/code.h"
#include "capture/runtimes/runtime.h"

#define MODULE "[python]"

/* The frames of one code object. */
static void name(void *codes, const uint64_t *frames, size_t count, FrameSink *sink)
{
    uint64_t id = FRAME_CODE(*frames);
    g_autoptr(GBytes) sent = dictionary_get_bytes(codes, id);
    g_autoptr(PythonCode) code = python_code_new(sent);
    if (code && python_code_is_shim(code))
        return;
    if (!code)
        sink->blame(sink, MODULE,
                    id == PYTHON_UNREADABLE_CODE || sent
                        ? "some frames could not be read from the interpreter's memory"
                        : "too much Python code at once: raise memory in [limits]",
                    NULL);
    for (size_t i = 0; i < count; i++) {
        Frame frame = {MODULE, .module = MODULE, .kind = FRAME_PYTHON, .unnamed = !code};
        if (code) {
            frame.function = code->name;
            frame.file = code->file;
            frame.line = python_code_line(code, frames[i]);
        }
        sink->add(sink, i, frame);
    }
}

static const char *explain_refusal(uint32_t refusal)
{
    return refusal == PYTHON_DEBUG_BUILD
               ? "is a debug build of Python"
               : "is a Python other than the releases of CPython 3.9 to 3.14";
}

static bool is_likely_in(const char *path)
{
    return strstr(path, "python");
}

const Runtime PYTHON_RUNTIME = {
    .title = "Python",
    .is_chain = true,
    .habits = CHAIN_SHARES_STACK,
    .code_table = "python_code",
    .code_memory_path = "capture;Python code",
    .group_mask = FRAME_CODE_MASK,
    .name = name,
    .explain_refusal = explain_refusal,
    .is_likely_in = is_likely_in,
};
