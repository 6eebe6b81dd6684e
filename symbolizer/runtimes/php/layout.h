/* Where one build of PHP keeps what a walk of its frames reads. Compiles for BPF too. */
#pragma once

#include "symbolizer/runtime.h"

enum php_refusal {
    PHP_SUPPORTED,
    PHP_UNKNOWN_VERSION,
    PHP_OTHER_BUILD, /* thread-safe, or for debugging */
};

/* Its struct runtime_layout. scripts/php_layouts.py has the meaning of each field. */
struct php_layout {
    __u64 globals; /* as if it were a file offset in the segment of the loop */
    __u32
        jit_place; /* where the JIT's code runs in the loop's frame: a return address in the loop */

    __u32 api, is_entry, is_generator;
    __u16 version;
    __u16 globals_frame, globals_fiber;
    __u16 fiber_context, fiber_stack, fiber_caller, context_registers;
    __u16 generator_frame, generator_children, generator_child;
    __u8 frame_instruction, frame_generator, frame_function, frame_object, frame_flags;
    __u8 frame_previous;
    __u8 function_name, function_class, function_length, function_code, function_file;
    __u8 function_line;
    __u8 instruction_bytes, instruction_line;
    __u8 class_name, string_length, string_data;
};
_Static_assert(sizeof(struct php_layout) <= sizeof(struct runtime_layout), "it must fit");
