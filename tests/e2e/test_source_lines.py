"""Names, source lines and inlined frames, against addr2line."""
import os
import re
import shutil
from collections import defaultdict

import pytest

from harness import run
from symbolize import (LIBC, Symbolizer, debug_path_of, functions_of, offsets_of, seeded_addresses)


def addr2line(tool, path, addresses):
    """For each address its frames as (name, file, line), the physical function first."""
    text = run(tool, "-afi", "-e", path, input="\n".join(map(hex, addresses))).stdout
    stacks = []
    for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]:
        frames = re.findall(r"(.*)\n(.*):(\d+|\?).*\n", block)
        stacks.append([(name, file, int(line.replace("?", "0"))) for name, file, line in frames[::-1]])
    return stacks


def comparable(frames):
    return [(name, os.path.basename(file) if line else "", line) for name, file, line in frames]


def disagreements(program, unstripped, count, tool="addr2line"):
    addresses = seeded_addresses(unstripped, count)
    with Symbolizer() as symbolizer:
        batch = symbolizer.ask("names", program, *offsets_of(program, addresses))
    assert batch["advice"] == ""
    assert [answer["address"] for answer in batch["answers"]] == addresses
    assert any(len(answer["lines"]) > 2 for answer in batch["answers"])

    symbols = defaultdict(list)
    for symbol in functions_of(unstripped):
        symbols[symbol.name].append(symbol)
    wrong = []
    expected = addr2line(tool, unstripped, addresses)
    for address, answer, theirs in zip(addresses, batch["answers"], expected, strict=True):
        ours = [(line["raw"], line["file"], line["line"]) for line in answer["lines"]]
        # Of a function's aliases addr2line takes DWARF's, and we take the public one.
        if any(0 <= address - symbol.address < symbol.size for symbol in symbols[ours[0][0]]):
            theirs[0] = (ours[0][0], *theirs[0][1:])
        if comparable(ours) != comparable(theirs):
            wrong.append((hex(address), ours, theirs))
    return wrong


def test_libc_agrees_on_10000_addresses():
    """Debian's own: stripped, with a debug file by build ID whose sections are compressed."""
    assert disagreements(LIBC, debug_path_of(LIBC), 10000, "llvm-addr2line") == []


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ("-g",)),
    ("g++", ("-gdwarf-4", "-gz=zlib-gnu", "-no-pie")),
    ("clang++", ("-g", "-gz", "-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections")),
])
def test_cxx_agrees(build, compiler, flags):
    program = build("templates.cc", *flags, compiler=compiler)
    assert disagreements(program, program, 2000, "llvm-addr2line") == []
