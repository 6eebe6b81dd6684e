"""Prints, as JSON, the line tables of some real code, and what the interpreter makes of them."""
import argparse
import base64
import contextlib
import dis
import inspect
import json
import sys

FAR_APART = "def f(a):\n    return (a +" + "\n" * 5000 + "        a) * [" + "a, " * 400 + "]"


def nested(code):
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from nested(constant)


def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), [0]
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset, lines[-1]))
    return lines[1:]


def describe(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    lines = lines_of(code)
    packed = base64.b64encode(table).decode()
    return f"{sys.version_info[1]} {code.co_firstlineno} {len(lines)} {packed}", lines


sources = [inspect.getsource(argparse), inspect.getsource(contextlib), FAR_APART]
modules = [compile(source, "", "exec") for source in sources]
json.dump([describe(code) for module in modules for code in nested(module)], sys.stdout)
