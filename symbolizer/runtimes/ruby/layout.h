/* Where one build of Ruby keeps what a walk of its frames reads. Compiles for BPF too. */
#pragma once

#include "symbolizer/runtime.h"

enum ruby_refusal {
    RUBY_SUPPORTED,
    RUBY_UNKNOWN_VERSION,
    RUBY_UNKNOWN_LOOP,
};

/* Its struct runtime_layout. scripts/ruby_layouts.py has the meaning of each field, which is 0
 * where a version lacks it. */
struct ruby_layout {
    __u64 symbols; /* their table, as if it were a file offset in the segment of the loop; or 0 */

    __u16 version;
    __u16 last_operator, symbols_at_start, attached_name, is_singleton;
    __u16 machine_shapes;
    __u8 context_stack, context_stack_words, context_frame, context_thread;
    __u8 thread_context, thread_machine;
    __u8 frame_bytes, frame_instruction, frame_code, frame_scope;
    __u8 code_body, body_length, body_instructions, body_file, body_label;
    __u8 body_lines, body_line_count, body_line_index, line_bytes;
    __u8 specials_method, method_definition, method_class, definition_name;
    __u8 string_length, string_pointer, string_embedded, array_pointer, array_embedded;
    __u8 symbols_names;
    __u8 class_path, class_attached, class_variables;
    __u8 extension_table, table_entries, table_end;
    __u8 shape_bytes, shape_name, shape_count, shape_parent;
};
_Static_assert(sizeof(struct ruby_layout) <= sizeof(struct runtime_layout), "it must fit");
