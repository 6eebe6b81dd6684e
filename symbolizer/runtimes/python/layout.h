/* Where one build of CPython keeps what a walk of its frames reads. Compiles for BPF too. */
#pragma once

#include "symbolizer/runtime.h"

enum python_refusal {
    PYTHON_SUPPORTED,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_DEBUG_BUILD,
};

/* The walk copies the start of each structure. Every offset that is one byte wide lies within. */
#define PYTHON_OBJECT_BYTES 256

/* Offsets of fields, named as in the newest version. 0 where a version has no such field. */
struct python_layout {
    __u16 runtime_interpreters;
    __u16 interpreter_next, interpreter_threads;
    __u8 thread_next, thread_id;
    __u8 thread_frame; /* in 3.11 and 3.12, a structure that holds the frame at `cframe_frame` */
    __u8 cframe_frame;
    __u8 frame_previous, frame_code;
    __u8 frame_instruction; /* an index up to 3.10, then a pointer into `code_instructions` */
    __u8 frame_owner;       /* in 3.11, whether the frame is the first of its eval loop */
    __u8 code_name, code_file, code_first_line, code_line_table, code_instructions;
    __u8 frame_copy, code_copies; /* of the instructions, which a free-threaded build has */
    __u8 object_type, type_name;
    __u8 bytes_size, bytes_data;
    __u8 string_length, string_state;
    __u8 string_state_shift; /* from 3.14, a free-threaded build has more bits before the width */
    __u8 string_ascii_data, string_wide_data;
    __u8 minor; /* of Python 3; the last field */
};

/* Its struct runtime_layout. */
struct python_build {
    __u64 runtime; /* _PyRuntime, as if it were a file offset in the segment of the eval loop */
    struct python_layout layout;
};
_Static_assert(sizeof(struct python_build) <= sizeof(struct runtime_layout), "it must fit");
