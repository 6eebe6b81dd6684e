"""Asks the C compiler where a runtime's headers put its fields, and prints the answers as C."""
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Iterable, TypeVar

Layout = dict[str, int]
Field = TypeVar("Field")

HEAD = """\
/* Written by scripts/{runtime}_layouts.py from each version's headers. Do not edit. */
#pragma once

// clang-format off
static const struct {runtime}_layout KNOWN_LAYOUTS[] = {{"""


def measure(source: str, folders: Iterable[str], expressions: dict[str, str]) -> Layout:
    """The value of each expression after `source`, whose headers are in the folders."""
    prints = "".join(f'printf("%zu ", (size_t)({each}));\n' for each in expressions.values())
    program = f"{source}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}"
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder) / "probe"
        subprocess.run(["cc", "-w", "-O", *(f"-I{each}" for each in folders), "-o", probe, "-xc",
                        "-"], input=program, text=True, check=True)
        return dict(zip(expressions, map(int, subprocess.check_output([probe]).split())))


def as_of(version: int, changes: dict[int, dict[str, Field]]) -> dict[str, Field]:
    """`changes` has what each version added or changed, the oldest first."""
    return {name: expression for since, changed in changes.items() if since <= version
            for name, expression in changed.items()}


def header_sets(usage: str) -> list[list[str]]:
    """Each argument has the folders of one version, with colons between them."""
    if len(sys.argv) < 2:
        sys.exit(usage)
    return [argument.split(":") for argument in sys.argv[1:]]


def print_layouts(runtime: str, layouts: Iterable[Layout]) -> None:
    print(HEAD.format(runtime=runtime))
    for layout in sorted(layouts, key=lambda each: each["version"]):
        fields = " ".join(f".{name}={value}," for name, value in layout.items() if value)
        print(textwrap.fill(f"{{{fields[:-1]}}},", 100, initial_indent=" " * 4,
                            subsequent_indent=" " * 5))
    print("};\n// clang-format on")
