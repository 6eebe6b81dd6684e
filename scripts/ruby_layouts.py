#!/usr/bin/python3
"""Prints known_layouts.h, from the headers of each version of Ruby.

    scripts/ruby_layouts.py SOURCE:PREFIX... > symbolizer/runtimes/ruby/known_layouts.h

SOURCE has the headers that are not installed, such as vm_core.h and id.h. PREFIX is where a Ruby of
that version is installed.
"""
from glob import glob

from header_probe import Layout, as_of, header_sets, measure, print_layouts

VERSION = {"version": "RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR"}
BODY = "offsetof(struct rb_iseq_constant_body, %s)"
EXTENSION = "sizeof(struct RClass) + offsetof(rb_classext_t, %s)"

CHANGES = {
    301: {
        **VERSION,
        "context_stack": "offsetof(rb_execution_context_t, vm_stack)",
        "context_stack_words": "offsetof(rb_execution_context_t, vm_stack_size)",
        "context_frame": "offsetof(rb_execution_context_t, cfp)",
        "context_thread": "offsetof(rb_execution_context_t, thread_ptr)",
        "thread_context": "offsetof(rb_thread_t, ec)",
        "frame_bytes": "sizeof(rb_control_frame_t)",
        "frame_instruction": "offsetof(rb_control_frame_t, pc)",
        "frame_code": "offsetof(rb_control_frame_t, iseq)",
        "frame_scope": "offsetof(rb_control_frame_t, ep)",
        "code_body": "offsetof(rb_iseq_t, body)",
        "body_length": BODY % "iseq_size",
        "body_instructions": BODY % "iseq_encoded",
        "body_file": BODY % "location.pathobj",
        "body_label": BODY % "location.label",
        "body_lines": BODY % "insns_info.body",
        "body_line_count": BODY % "insns_info.size",
        "body_line_index": BODY % "insns_info.succ_index_table",
        "line_bytes": "sizeof(struct iseq_insn_info_entry)",
        "specials_method": "offsetof(struct vm_svar, cref_or_me)",
        "method_definition": "offsetof(rb_method_entry_t, def)",
        "method_class": "offsetof(rb_method_entry_t, owner)",
        "definition_name": "offsetof(rb_method_definition_t, original_id)",
        "string_length": "offsetof(struct RString, as.heap.len)",
        "string_pointer": "offsetof(struct RString, as.heap.ptr)",
        "string_embedded": "offsetof(struct RString, as.embed.ary)",
        "array_pointer": "offsetof(struct RArray, as.heap.ptr)",
        "array_embedded": "offsetof(struct RArray, as.ary)",
        "symbols_names": "offsetof(rb_symbols_t, ids)",
        "last_operator": "tLAST_OP_ID",
        "symbols_at_start": "tNEXT_ID - 1",
        "is_singleton": "FL_SINGLETON",
        "attached_name": "id__attached__",
        "class_variables": "offsetof(struct RClass, ptr)",
        "extension_table": "offsetof(rb_classext_t, iv_tbl)",
        "table_entries": "offsetof(st_table, entries)",
        "table_end": "offsetof(st_table, entries_bound)",
    },
    302: {
        **dict.fromkeys(["extension_table", "table_entries", "table_end"], "0"),
        "class_variables": EXTENSION % "iv_ptr",
        "thread_machine": "offsetof(rb_thread_t, vm)",
        "machine_shapes": "offsetof(rb_vm_t, shape_list)",
        "shape_bytes": "sizeof(rb_shape_t)",
        "shape_name": "offsetof(rb_shape_t, edge_name)",
        "shape_count": "offsetof(rb_shape_t, next_iv_index)",
        "shape_parent": "offsetof(rb_shape_t, parent_id)",
    },
    303: {
        **dict.fromkeys(["attached_name", "class_variables", "thread_machine", "machine_shapes",
                         "shape_bytes", "shape_name", "shape_count", "shape_parent"], "0"),
        "string_length": "offsetof(struct RString, len)",
        "class_path": EXTENSION % "classpath",
        "class_attached": EXTENSION % "as.singleton_class.attached_object",
    },
    400: {"symbols_at_start": "tNEXT_ID"},
}

SOURCE = """
#define RUBY_EXPORT
#include <ruby.h>
#include <ruby/version.h>
#include <vm_core.h>
#include <internal/class.h>
#include <iseq.h>

/* Only the start of it, since not every copy of the headers has symbol.h. */
typedef struct { uint32_t last_id; void *by_name; VALUE ids; } rb_symbols_t;
"""


def layout(roots: list[str]) -> Layout:
    source, prefix = roots
    public = f"{prefix}/include/ruby-*"
    folders = [source, *glob(public), *glob(f"{public}/*-linux*")]
    version = measure(SOURCE, folders, VERSION)["version"]
    return measure(SOURCE, folders, as_of(version, CHANGES))


if __name__ == "__main__":
    print_layouts("ruby", map(layout, header_sets(__doc__)))
