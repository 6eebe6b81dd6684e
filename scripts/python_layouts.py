#!/usr/bin/python3
"""Prints known_layouts.h, from the headers of the interpreters that it is given.

    scripts/python_layouts.py PYTHON... > symbolizer/runtimes/python/known_layouts.h

Up to 3.12 a column holds the offsets themselves. From 3.13 on an interpreter publishes them in its
_Py_DebugOffsets, and a column holds the place of each in that structure.
"""
import subprocess
import sys

from header_probe import Layout, as_of, measure

PUBLISHED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "thread_next": "thread_state.next",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_owner": "interpreter_frame.owner",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_first_line": "code_object.firstlineno",
    "code_line_table": "code_object.linetable",
    "code_instructions": "code_object.co_code_adaptive",
    "object_type": "pyobject.ob_type",
    "type_name": "type_object.tp_name",
    "bytes_size": "bytes_object.ob_size",
    "bytes_data": "bytes_object.ob_sval",
    "string_length": "unicode_object.length",
    "string_state": "unicode_object.state",
    "string_ascii_data": "unicode_object.asciiobject_size",
}
PUBLISHED_FROM_14 = {
    "frame_copy": "interpreter_frame.tlbc_index",
    "code_copies": "code_object.co_tlbc",
}

# What each version changed. A pair is a structure and its field; a lone structure, its size.
CHANGES: dict[int, dict[str, tuple[str, ...]]] = {
    9: {
        "runtime_interpreters": ("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": ("PyInterpreterState", "next"),
        "interpreter_threads": ("PyInterpreterState", "tstate_head"),
        "thread_next": ("PyThreadState", "next"),
        "thread_id": ("PyThreadState", "thread_id"),
        "thread_frame": ("PyThreadState", "frame"),
        "frame_previous": ("PyFrameObject", "f_back"),
        "frame_code": ("PyFrameObject", "f_code"),
        "frame_instruction": ("PyFrameObject", "f_lasti"),
        "code_name": ("PyCodeObject", "co_name"),
        "code_file": ("PyCodeObject", "co_filename"),
        "code_first_line": ("PyCodeObject", "co_firstlineno"),
        "code_line_table": ("PyCodeObject", "co_lnotab"),
        "object_type": ("PyObject", "ob_type"),
        "type_name": ("PyTypeObject", "tp_name"),
        "bytes_size": ("PyVarObject", "ob_size"),
        "bytes_data": ("PyBytesObject", "ob_sval"),
        "string_length": ("PyASCIIObject", "length"),
        "string_state": ("PyASCIIObject", "state"),
        "string_ascii_data": ("PyASCIIObject",),
        "string_wide_data": ("PyCompactUnicodeObject",),
    },
    10: {"code_line_table": ("PyCodeObject", "co_linetable")},
    11: {
        "interpreter_threads": ("PyInterpreterState", "threads.head"),
        "thread_frame": ("PyThreadState", "cframe"),
        "cframe_frame": ("_PyCFrame", "current_frame"),
        "frame_previous": ("_PyInterpreterFrame", "previous"),
        "frame_code": ("_PyInterpreterFrame", "f_code"),
        "frame_instruction": ("_PyInterpreterFrame", "prev_instr"),
        "frame_owner": ("_PyInterpreterFrame", "is_entry"),
        "code_name": ("PyCodeObject", "co_qualname"),
        "code_instructions": ("PyCodeObject", "co_code_adaptive"),
    },
    12: {"frame_owner": ("_PyInterpreterFrame", "owner")},
}

PROBE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
"""

HEAD = """\
/* Written by scripts/python_layouts.py from each version's headers. Do not edit. */
#pragma once

#define AT(field) offsetof(struct python_layout, field)

/* A row for each field and a column for each version, with 0 where it has no such field. */
// clang-format off
static const uint16_t KNOWN_LAYOUTS[][%d] = {"""


def expressions(minor: int) -> dict[str, str]:
    if minor > max(CHANGES):
        published = PUBLISHED | (PUBLISHED_FROM_14 if minor >= 14 else {})
        return {name: f"offsetof(_Py_DebugOffsets, {field})" for name, field in published.items()}
    return {name: f"offsetof({', '.join(field)})" if field[1:] else f"sizeof({field[0]})"
            for name, field in as_of(minor, CHANGES).items()}


def layout(python: str) -> Layout:
    question = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'))"
    minor, headers = subprocess.check_output([python, "-c", question], text=True).split(maxsplit=1)
    return {"minor": int(minor), **measure(PROBE, [headers.strip()], expressions(int(minor)))}


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    versions = sorted(map(layout, sys.argv[1:]), key=lambda version: version["minor"])
    print(HEAD % len(versions))
    for field in dict.fromkeys(field for version in versions for field in version):
        numbers = ",".join(f"{version.get(field, 0):5}" for version in versions)
        print(f"    {f'[AT({field})]':27}= {{{numbers}}},")
    print("};\n// clang-format on")


if __name__ == "__main__":
    main()
