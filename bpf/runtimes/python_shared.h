/* What the walk of Python's frames shares with the daemon. */
#pragma once

#include "bpf/shared.h"
#include "symbolizer/runtimes/python/layout.h"

/* A frame's place is the index of an instruction. */
#define PYTHON_UNREADABLE_CODE MAKE_FRAME(RUNTIME_PYTHON, 0)

/* Longer ones are cut. */
#define PYTHON_TEXT_BYTES 1024
#define PYTHON_LINE_TABLE_BYTES 16384

struct python_text {
    __u16 bytes;
    __u16 width; /* of a character: Latin-1, UCS-2 or UCS-4 */
};

/* Its id is the FRAME_CODE of its frames. The name, the file and the line table follow. */
struct python_code_message {
    struct message head;
    struct python_code {
        __s32 first_line;
        __u16 minor;
        __u16 line_table_bytes;
        struct python_text name, file;
    } code;
};
