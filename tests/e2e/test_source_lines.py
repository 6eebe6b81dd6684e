"""Names, source lines and inlined frames, against addr2line."""
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path

import pytest

from harness import SMOLDER, WORKLOADS, run
from symbolize import (LIBC, Symbolizer, addr2line, address_of, debug_path_of, functions_of,
                       offset_of, offsets_of, seeded_addresses)


def disagreements(program, unstripped, count, tool="llvm-addr2line", root="/"):
    def comparable(frames):
        # With DWARF 5, binutils 2.40 gives a unit's main file for the first file that it includes.
        return [(name, os.path.basename(file) if line and tool != "addr2line" else "", line)
                for name, file, line in frames]

    addresses = seeded_addresses(unstripped, count)
    offsets = offsets_of(program, addresses)
    with Symbolizer("--root", root) as symbolizer:
        batch = symbolizer.ask("names", Path("/", program.relative_to(root)), *offsets)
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


@pytest.mark.parametrize("tool", ["addr2line", "llvm-addr2line"])
def test_libc_agrees_on_10000_addresses(tool):
    """Debian's own: stripped, with a debug file by build ID whose sections are compressed."""
    assert disagreements(LIBC, debug_path_of(LIBC), 10000, tool) == []


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ("-g",)),
    ("g++", ("-gdwarf-4", "-gz=zlib-gnu", "-no-pie")),
    ("clang++", ("-g", "-gz", "-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections")),
])
def test_cxx_agrees(build, compiler, flags):
    program = build("templates.cc", *flags, compiler=compiler)
    assert disagreements(program, program, 2000) == []


def test_rust_agrees(build_rust):
    program = build_rust("legacy")
    assert disagreements(program, program, 5000) == []


def test_dwz_file_is_found_inside_the_root(build, tmp_path):
    original = build("templates.cc", "-g", compiler="g++")
    copies = [shutil.copy(original, tmp_path / name) for name in ("one", "two")]
    shared = tmp_path / "usr/lib/debug/.dwz/shop.debug"
    shared.parent.mkdir(parents=True)
    run("dwz", "-m", shared, "-M", "/usr/lib/debug/.dwz/shop.debug", *copies)
    assert disagreements(tmp_path / "one", original, 2000, root=tmp_path) == []

    shared.unlink()
    with Symbolizer("--root", tmp_path) as symbolizer:
        assert symbolizer.functions("/one", offset_of(original, "main", plus=40)) == ["main"]


def test_cached_answers_equal_fresh_ones():
    offsets = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 3000))
    with Symbolizer() as fresh, Symbolizer() as used:
        for start in range(3):
            used.ask("names", LIBC, *offsets[start:300:3])
        expected = fresh.ask("names", LIBC, *offsets)["answers"]
        assert used.ask("names", LIBC, *offsets)["answers"] == expected


def first_line(batch):
    line = batch["answers"][0]["lines"][0]
    return line["function"], line["line"] > 0


def test_a_sampled_function_is_not_read_again(build, tmp_path):
    program = shutil.copy(build("chain.c", "-g"), tmp_path)
    first, second = offset_of(program, "c"), offset_of(program, "c", plus=20)
    with Symbolizer() as symbolizer:
        symbolizer.ask("names", program, first)
        os.truncate(program, 0)
        assert first_line(symbolizer.ask("names", program, second)) == ("c", True)


def shapes(symbolizer, path, offsets):
    return dict(zip(offsets, symbolizer.ask("names", path, *offsets)["answers"], strict=True))


def test_a_function_has_the_same_shape_in_every_window():
    """Each window brings a few new addresses, and a recording of them all is the measure."""
    offsets = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 5000))
    with Symbolizer() as recording, Symbolizer("--recurring", "--memory-mb=28") as daemon:
        expected = shapes(recording, LIBC, offsets)
        for count in *range(1, 100, 3), len(offsets):
            assert shapes(daemon, LIBC, offsets[:count]).items() <= expected.items()


def test_a_daemon_reads_a_small_file_only_twice(tmp_path):
    libc = shutil.copy(LIBC, tmp_path)
    first, second, *rest = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 500))
    with Symbolizer() as recording, Symbolizer("--recurring", "--memory-mb=28") as daemon:
        daemon.ask("names", libc, first)
        daemon.ask("names", libc, second)
        os.truncate(libc, 0)
        assert shapes(daemon, libc, rest) == shapes(recording, LIBC, rest)


@pytest.mark.parametrize("first, is_learnt", [(2, False), (20, True)])
def test_a_busy_library_is_read_only_once(tmp_path, first, is_learnt):
    """One that is only passed through does not take the memory."""
    libc = shutil.copy(LIBC, tmp_path)
    offsets = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 500))
    with Symbolizer() as recording, Symbolizer("--recurring", "--memory-mb=28") as daemon:
        daemon.ask("names", libc, *offsets[::len(offsets) // first])
        os.truncate(libc, 0)
        if is_learnt:
            assert shapes(daemon, libc, offsets) == shapes(recording, LIBC, offsets)
        else:
            assert "error" in daemon.ask("names", libc, *offsets)


def test_functions_keep_their_shape_when_lines_fill_the_cache(tmp_path):
    copies = [shutil.copy(LIBC, tmp_path / f"libc{number}") for number in range(5)]
    offsets = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 2000))
    seen = {copy: {} for copy in copies}
    with Symbolizer("--recurring", "--memory-mb=28") as daemon:
        for count in 10, 100, 500, 1000, 2000, 2000:
            for copy in copies:
                now = shapes(daemon, copy, offsets[:count])
                assert seen[copy].items() <= now.items()
                assert all(answer["lines"] for answer in now.values())
                seen[copy] = now
        batch = daemon.ask("names", copies[-1], *offsets)
    assert first_line(batch)[1]
    assert batch["advice"] == "no source lines for some functions: raise memory in [limits]"


@pytest.mark.wide
def test_functions_that_found_no_room_get_their_lines_once_there_is(tmp_path):
    """A file counts as in use for two minutes."""
    *others, last = (shutil.copy(LIBC, tmp_path / f"libc{number}") for number in range(7))
    offsets = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 5000))
    with Symbolizer() as recording, Symbolizer("--recurring", "--memory-mb=28") as daemon:
        expected = shapes(recording, LIBC, offsets[:100])
        for copy in others:
            daemon.ask("names", copy, *offsets)
        for _ in range(5):
            assert shapes(daemon, last, offsets[:100]) != expected
            time.sleep(25)
        assert shapes(daemon, last, offsets[:100]) == expected


def test_a_huge_unit_that_is_never_sampled_costs_no_lines(tmp_path):
    (tmp_path / "small.c").write_text("int a(void) { return 1; }\nint b(void) { return 2; }\n")
    (tmp_path / "huge.s").write_text("".join(
        f".type g{n}, @function; g{n}:\n" + "nop\n" * 499 + f"ret; .size g{n}, .-g{n}\n"
        for n in range(800)))
    library = tmp_path / "library.so"
    run("gcc", "-g", "-shared", "-Wa,--noexecstack", "-o", library, "small.c", "huge.s",
        cwd=tmp_path)
    with Symbolizer("--recurring", "--memory-mb=28") as daemon:
        for name in "aba":
            batch = daemon.ask("names", library, offset_of(library, name))
            assert first_line(batch) == (name, True)
        assert daemon.ask("stats")["restarts"] == 0


def test_a_file_that_the_cache_cannot_hold_stays_without_lines(tmp_path):
    source, count = tmp_path / "many.c", 1500
    source.write_text("".join(f"int f{n}_{'x' * 1000}(void) {{ return {n}; }}\n"
                              for n in range(count)))
    library = tmp_path / "many.so"
    run("gcc", "-g", "-shared", "-o", library, source)
    offsets = offsets_of(library, [symbol.address for symbol in functions_of(library)])
    with Symbolizer("--recurring", "--memory-mb=7") as daemon:
        batches = [daemon.ask("names", library, *offsets) for _ in range(4)]
        assert daemon.ask("stats")["restarts"] == 0
    assert batches[1]["answers"] == batches[2]["answers"] == batches[3]["answers"]
    assert not any(answer["lines"][0]["line"] for answer in batches[3]["answers"])
    assert batches[3]["advice"].startswith("no source lines:")


def test_near_the_deadline_only_new_functions_wait_for_their_lines():
    debug = debug_path_of(LIBC)
    malloc, qsort = offsets_of(LIBC, [address_of(debug, "malloc"), address_of(debug, "qsort_r")])
    with Symbolizer("--recurring") as symbolizer:
        symbolizer.ask("names", LIBC, malloc)
        symbolizer.ask("deadline", 4000)
        time.sleep(2.05)
        assert first_line(symbolizer.ask("names", LIBC, malloc, qsort)) == ("malloc", True)
        assert first_line(symbolizer.ask("names", LIBC, qsort)) == ("qsort_r", False)
        symbolizer.ask("deadline", 600_000)
        assert first_line(symbolizer.ask("names", LIBC, qsort)) == ("qsort_r", True)


@pytest.mark.parametrize("flag, advice",
                         [("--memory-mb=4", "no source lines"), ("--symbols-only", "")])
def test_symbols_only(flag, advice):
    malloc = offsets_of(LIBC, [address_of(debug_path_of(LIBC), "_int_malloc")])
    with Symbolizer(flag) as symbolizer:
        batch = symbolizer.ask("names", LIBC, *malloc)
        assert first_line(batch) == ("_int_malloc", False)
        assert batch["advice"].split(":")[0] == advice
        assert symbolizer.ask("stats")["restarts"] == 0


def test_a_file_in_use_is_not_pushed_out_of_a_full_cache(build, tmp_path):
    program = shutil.copy(build("chain.c", "-g"), tmp_path)
    offset = offset_of(program, "c")
    many = offsets_of(LIBC, seeded_addresses(debug_path_of(LIBC), 1000))
    with Symbolizer() as symbolizer:
        symbolizer.ask("names", program, offset)
        os.truncate(program, 0)
        for number in range(6):
            symbolizer.functions(shutil.copy(LIBC, tmp_path / f"libc{number}"), *many)
        assert first_line(symbolizer.ask("names", program, offset)) == ("c", True)


def test_dwarf_that_finds_no_room_gives_way_to_symbols_until_there_is():
    malloc, = offsets_of(LIBC, [address_of(debug_path_of(LIBC), "malloc")])
    with Symbolizer() as symbolizer:
        symbolizer.ask("room", 2 << 20)
        assert first_line(symbolizer.ask("names", LIBC, malloc)) == ("malloc", False)
        symbolizer.ask("room", 32 << 20)
        assert first_line(symbolizer.ask("names", LIBC, malloc)) == ("malloc", True)


def test_whichever_allocation_fails_the_lines_come_once_there_is_room():
    """libdw reports some such failures, asserts on others, and crashes after a few."""
    offsets = offsets_of(SMOLDER, seeded_addresses(SMOLDER, 200))
    with Symbolizer() as symbolizer:
        whole = symbolizer.ask("names", SMOLDER, *offsets)
    assert not whole["advice"]
    for room in range(0, 1 << 20, 32 << 10):
        with Symbolizer() as symbolizer:
            symbolizer.ask("room", room)
            symbolizer.ask("names", SMOLDER, *offsets)
            symbolizer.ask("room", 32 << 20)
            assert symbolizer.ask("names", SMOLDER, *offsets)["answers"] == whole["answers"], room


def test_go_code_keeps_its_own_names_once_its_c_has_been_read_twice(tmp_path):
    """DWARF and symbols name some of Go's functions otherwise than its table does."""
    program = tmp_path / "program"
    run("go", "build", "-o", program, WORKLOADS / "gophers_cgo.go",
        env=dict(os.environ, CGO_ENABLED="1", CC="gcc"), timeout=300)
    offsets = offsets_of(program, [symbol.address for symbol in functions_of(program)])
    with Symbolizer() as recording, Symbolizer("--recurring") as daemon:
        for name in "c_spin", "x_cgo_init":
            assert first_line(daemon.ask("names", program, offset_of(program, name)))[1]
        assert shapes(daemon, program, offsets) == shapes(recording, program, offsets)
