#!/usr/bin/env python3
"""Checks the order of includes, and that no folder of the source has grown too large.

A file may include only files of its own layer and of those below it. No two modules, each a .c file
with its headers, may include each other, however many others lie between.
"""
import re
import sys
from collections import Counter
from fnmatch import fnmatch
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Iterator

MAX_C_FILES = 20

# From the top down. A file belongs to the longest pattern that it matches.
LAYERS = """
    daemon/main.c daemon/cli/* daemon/config/* daemon/control/* daemon/push/* daemon/history/*
    daemon/capture/* daemon/capture/probes/* daemon/capture/naming/* daemon/capture/intake/*
    daemon/capture/files/* daemon/capture/kinds/* daemon/capture/runtimes/* daemon/capture/sampler/*
    daemon/targets/* daemon/report/* daemon/format/* daemon/profile/* daemon/base/*
    bpf/*.c bpf/kinds/* bpf/stacks/* bpf/runtimes/* bpf/native/* bpf/core/* bpf/kernel/* bpf/*.h
    symbolizer/*.c symbolizer/sandbox/* symbolizer/runtimes/* symbolizer/probes/*
    symbolizer/names/* symbolizer/unwind/* symbolizer/*.h
""".split()


def layer(path: Path) -> int:
    return LAYERS.index(max((each for each in LAYERS if fnmatch(str(path), each)), key=len))


def includes(path: Path) -> Iterator[Path]:
    """Those of the project's own files, which leaves out generated ones."""
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        yield from (each for each in (Path(name), "daemon" / Path(name)) if each.exists())


def module(path: Path) -> str:
    return str(path.with_suffix("")).removesuffix("_private")


def faults(files: list[Path]) -> Iterator[str]:
    for folder, count in Counter(path.parent for path in files if path.suffix == ".c").items():
        if count > MAX_C_FILES:
            yield f"{folder} has {count} C files, and {MAX_C_FILES} is the limit: split it by job"

    modules: TopologicalSorter[str] = TopologicalSorter()
    for path in files:
        for included in includes(path):
            if layer(included) < layer(path):
                yield f"{path} includes {included}, which is above it"
            if module(included) != module(path):
                modules.add(module(path), module(included))
    try:
        modules.prepare()
    except CycleError as circle:
        yield "these include each other in a circle: " + ", ".join(circle.args[1][1:])


def main() -> None:
    files = sorted(path for top in ("bpf", "daemon", "symbolizer")
                   for path in Path(top).rglob("*.[ch]"))
    sys.exit("\n".join(faults(files)) or None)


if __name__ == "__main__":
    main()
