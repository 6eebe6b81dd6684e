"""Go's names: inlined frames wherever its runtime keeps them, and generic functions."""
import os
import re
import struct

import pytest

from harness import WORKLOADS, run
from runtime_tests import ALL_RUNTIMES, installed
from symbolize import Symbolizer, functions_of, offsets_of, seeded_addresses

# Each mode of compiling builds the runtime anew, which takes 10 s.
VERSIONS = ["debian", "1.26", "1.27"] if ALL_RUNTIMES else ["1.27"]
MODES = ["exe", "pie"] if ALL_RUNTIMES else ["exe"]
LINKERS = ["internal", "bfd", "lld"] if ALL_RUNTIMES else ["bfd"]


def build_go(folder, version, *flags):
    go = "go" if version == "debian" else installed("go", version) / "bin/go"
    run(go, "build", "-o", folder / "generics", *flags, WORKLOADS / "generics.go",
        env=dict(os.environ, CGO_ENABLED="1", CC="gcc"), timeout=300)
    return folder / "generics"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_go(tmp_path_factory.mktemp("go"), "1.27")


def frames(path, offsets, *flags):
    """For each offset its frames, as (shown name, raw name)."""
    with Symbolizer(*flags) as symbolizer:
        return [tuple((line["function"], line["raw"]) for line in answer["lines"])
                for answer in symbolizer.ask("names", path, *offsets)["answers"]]


def own_code(path):
    """The offset of each byte of the package main."""
    return offsets_of(path, [symbol.address + byte for symbol in functions_of(path)
                             if symbol.name.startswith("main.") for byte in range(symbol.size)])


def chains(stacks):
    return {";".join(shown for shown, _ in stack) for stack in stacks}


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_stripped_program_has_inlined_frames(tmp_path, version, mode, linker):
    external = f"-ldflags=-linkmode=external -extldflags=-fuse-ld={linker}"
    built = build_go(tmp_path, version, f"-buildmode={mode}",
                     *([] if linker == "internal" else [external]))
    run("strip", "-o", tmp_path / "stripped", built)
    assert "main.main;main.outer;main.inner" in chains(frames(tmp_path / "stripped",
                                                              own_code(built)))


def doctored(program, folder, change):
    """A copy in which `change` has been at the words of the moduledata. It also gets the number of
    the word that points to the trees of inlined calls."""
    symbols = run("nm", program).stdout
    module, trees = (int(re.search(rf"(\w+) \w {re.escape(name)}\n", symbols)[1], 16)
                     for name in ("runtime.firstmoduledata", "go:func.*"))
    data, (offset,) = bytearray(program.read_bytes()), offsets_of(program, [module])
    words = list(struct.unpack_from("<64Q", data, offset))
    change(words, words.index(trees))
    struct.pack_into("<64Q", data, offset, *words[:64])
    (folder / "doctored").write_bytes(data)
    return folder / "doctored"


@pytest.fixture(scope="module")
def sample(program):
    """Offsets all over the program, and their frames."""
    offsets = offsets_of(program, seeded_addresses(program, 1000))
    stacks = frames(program, offsets)
    assert sum(len(stack) > 1 for stack in stacks) > 100
    return offsets, stacks


def test_fields_that_move_again_are_found(program, sample, tmp_path):
    def move(words, trees):
        words[trees:trees] = [words[trees] + 16, words[0], 0]
        words[4:4] = [0] * 5

    offsets, stacks = sample
    assert frames(doctored(program, tmp_path, move), offsets) == stacks


@pytest.mark.parametrize("distance", [4, 16, 1 << 40])
def test_an_unknown_layout_gives_names_without_inlined_frames(program, sample, tmp_path, distance):
    """16 bytes further on, each call would be taken for the next one of its tree."""
    def mislead(words, trees):
        words[trees] += distance

    offsets, stacks = sample
    assert frames(doctored(program, tmp_path, mislead), offsets) == [each[:1] for each in stacks]


def test_generic_names_are_those_of_tracebacks(program):
    offsets = own_code(program)
    stacks = frames(program, offsets)
    assert chains(stacks) >= {"main.Find[...]", "main.(*Queue[...]).Push",
                              "main.Find[...].func1;main.Last[...]"}
    assert not any("shape" in chain for chain in chains(stacks))

    long_names = {raw for stack in stacks for shown, raw in stack if shown == "main.Find[...]"}
    assert long_names == {
        r'main.Find[go.shape.struct { Id int "note:\"a]@b\""; Lines [2][]string }]'}
    assert frames(program, offsets, "--full-names") == [
        tuple((raw, raw) for _, raw in stack) for stack in stacks]


def test_generic_names_from_symbols_and_dwarf_are_short_too(program, tmp_path):
    """They name a debug file's code, since that lacks Go's own table."""
    run("objcopy", "--rename-section=.gopclntab=.hidden", "--rename-section=.go.buildinfo=.other",
        program, tmp_path / "plain")
    found = chains(frames(tmp_path / "plain", own_code(tmp_path / "plain")))
    assert "main.Find[...].func1;main.Last[...]" in found
    assert not any("shape" in chain for chain in found)
