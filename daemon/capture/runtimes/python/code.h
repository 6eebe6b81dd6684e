/* A Python code object, from the bytes that the sampler sent for it. Any bytes are safe. */
#pragma once

#include <glib.h>

#include "symbolizer/unwind/bytes.h"

typedef struct {
    char *name, *file; /* UTF-8 */
    unsigned minor;
    int32_t first_line;
    Bytes line_table; /* inside `sent` */
    GBytes *sent;
} PythonCode;

/* `sent` is a struct python_code and its data. Returns NULL if it is NULL or holds no name. */
PythonCode *python_code_new(GBytes *sent);
void python_code_free(PythonCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PythonCode, python_code_free)

/* The line that a frame of this code stands at, or 0. */
uint32_t python_code_line(const PythonCode *code, uint64_t frame);

/* The interpreter pushes such a frame for its own use, and leaves it out of tracebacks. */
bool python_code_is_shim(const PythonCode *code);
