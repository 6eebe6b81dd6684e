#!/usr/bin/python3
"""Prints known_layouts.h, from the headers of each version of PHP.

    scripts/php_layouts.py FOLDER[:FOLDER]... > symbolizer/runtimes/php/known_layouts.h

A folder has Zend/ and main/. A source tree needs a second one, with the php_config.h of any build.
"""
from header_probe import Layout, as_of, header_sets, measure, print_layouts

VERSION = {"version": "PHP_MAJOR_VERSION * 100 + PHP_MINOR_VERSION"}

CHANGES = {
    704: {
        **VERSION,
        "globals_frame": "offsetof(zend_executor_globals, current_execute_data)",
        "frame_instruction": "offsetof(zend_execute_data, opline)",
        "frame_generator": "offsetof(zend_execute_data, return_value)",
        "frame_function": "offsetof(zend_execute_data, func)",
        "frame_object": "offsetof(zend_execute_data, This.value)",
        "frame_flags": "offsetof(zend_execute_data, This.u1.type_info)",
        "frame_previous": "offsetof(zend_execute_data, prev_execute_data)",
        "function_name": "offsetof(zend_op_array, function_name)",
        "function_class": "offsetof(zend_op_array, scope)",
        "function_length": "offsetof(zend_op_array, last)",
        "function_code": "offsetof(zend_op_array, opcodes)",
        "function_file": "offsetof(zend_op_array, filename)",
        "function_line": "offsetof(zend_op_array, line_start)",
        "instruction_bytes": "sizeof(zend_op)",
        "instruction_line": "offsetof(zend_op, lineno)",
        "class_name": "offsetof(zend_class_entry, name)",
        "string_length": "offsetof(zend_string, len)",
        "string_data": "offsetof(zend_string, val)",
        "generator_frame": "offsetof(zend_generator, execute_data)",
        "generator_children": "offsetof(zend_generator, node.children)",
        "generator_child": "offsetof(zend_generator, node.child.single.child)",
        "is_entry": "ZEND_CALL_TOP",
        "is_generator": "ZEND_CALL_GENERATOR",
        "api": "ZEND_MODULE_API_NO",
    },
    801: {
        "generator_child": "offsetof(zend_generator, node.child.single)",
        "globals_fiber": "offsetof(zend_executor_globals, active_fiber)",
        "fiber_context": "offsetof(zend_fiber, context)",
        "fiber_stack": "offsetof(zend_fiber, context.stack)",
        "fiber_caller": "offsetof(zend_fiber, caller)",
        "context_registers": "offsetof(zend_fiber_context, handle)",
    },
}

SOURCE = """
#define _GNU_SOURCE
#include <php.h>
#include <zend_generators.h>
#if PHP_VERSION_ID >= 80100
#include <zend_fibers.h>
#endif
"""


def layout(roots: list[str]) -> Layout:
    folders = [root + part for root in roots for part in ("", "/main", "/Zend", "/TSRM")]
    version = measure(SOURCE, folders, VERSION)["version"]
    return measure(SOURCE, folders, as_of(version, CHANGES))


if __name__ == "__main__":
    print_layouts("php", map(layout, header_sets(__doc__)))
