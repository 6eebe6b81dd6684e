/* What the walk of Python's frames shares with the daemon. */
#pragma once

#include "bpf/shared.h"
#include "symbolizer/runtimes/python/layout.h"

#define MAX_PYTHON_BUILDS 256

/* Below TAG_PYTHON: the id of a code object, whether the frame is the outermost of its eval loop,
 * and the index of an instruction. Python's frames stand among the native ones of their stack, in
 * their own order, and the daemon gives them their places. */
#define PYTHON_INSTRUCTION_MASK 0xffff /* itself stands for any from there on */
#define PYTHON_ENTRY_FRAME 0x10000
#define PYTHON_CODE_SHIFT 17
#define PYTHON_CODE(frame) ((frame) >> PYTHON_CODE_SHIFT << PYTHON_CODE_SHIFT)
#define PYTHON_UNREADABLE_CODE MAKE_FRAME(TAG_PYTHON, 0)

/* Longer ones are cut. */
#define PYTHON_TEXT_BYTES 1024
#define PYTHON_LINE_TABLE_BYTES 16384

struct python_text {
    __u16 bytes;
    __u16 width; /* of a character: Latin-1, UCS-2 or UCS-4 */
};

/* Its id is the PYTHON_CODE of its frames. The name, the file and the line table follow. */
struct python_code_message {
    struct message head;
    struct python_code {
        __s32 first_line;
        __u16 minor;
        __u16 line_table_bytes;
        struct python_text name, file;
    } code;
};
