"""Each place that a name can come from, and those that it must not come from."""
import os
import re
import shutil

import pytest

from harness import run
from symbolize import (LIBC, LIBRARY, Symbolizer, address_of, build_id_of, debug_path_of,
                       functions_of, offset_of, offsets_of, split_debug)

LAYOUTS = {"pie": ("-pie",), "non-pie": ("-no-pie",), "library": LIBRARY}


@pytest.fixture(scope="module")
def symbolizer():
    with Symbolizer() as shared:
        yield shared


@pytest.fixture
def library(build):
    return build("neighbours.c", *LIBRARY)


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_first_and_last_byte_of_each_function(build, symbolizer, linker, layout):
    program = build("neighbours.c", f"-fuse-ld={linker}", *LAYOUTS[layout])
    symbols = [s for s in functions_of(program) if s.name in ("neighbour", "hot", "enter")]
    edges = [address for s in symbols for address in (s.address, s.address + s.size - 1)]
    assert len(edges) == 6
    assert symbolizer.functions(program, *offsets_of(program, edges)) == [
        s.name for s in symbols for _ in range(2)]


def test_stripped_function_is_its_unwind_entry_not_its_neighbour(library, symbolizer, tmp_path):
    run("strip", "-o", tmp_path / "stripped", library)
    batch = symbolizer.ask("names", tmp_path / "stripped", offset_of(library, "neighbour"),
                           offset_of(library, "hot"), offset_of(library, "hot", plus=30))
    named, *unnamed = batch["answers"]
    assert named["lines"][0]["function"] == "neighbour"
    assert [(a["lines"], a["entry"]) for a in unnamed] == [([], address_of(library, "hot"))] * 2
    assert batch["advice"] == "no symbols: install its -dbgsym package"
    assert batch["build_id"] == build_id_of(library)


def test_cached_neighbour_does_not_cover_the_padding_after_it(library):
    symbol = next(s for s in functions_of(library) if s.name == "neighbour")
    inside, after = offsets_of(library, [symbol.address, symbol.address + symbol.size])
    with Symbolizer() as symbolizer:
        assert symbolizer.functions(library, inside) == ["neighbour"]
        assert symbolizer.functions(library, after, 1 << 40) == [None, None]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_exports_without_section_headers(build, symbolizer, tmp_path, linker):
    library = build("neighbours.c", f"-fuse-ld={linker}", *LIBRARY)
    run("llvm-objcopy", "--strip-sections", library, tmp_path / "bare")
    offsets = [offset_of(library, name) for name in ("neighbour", "hot", "enter")]
    assert symbolizer.functions(tmp_path / "bare", *offsets) == ["neighbour", None, "enter"]


def test_assembly_symbols(symbolizer, tmp_path):
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-o", tmp_path / "asm", "-", input="""
        .type outer,@function; .type inner,@function; .type sizeless,@function
        outer: nop; inner: nop; .size inner,1; label: nop; .size outer,3
        untyped: nop; .size untyped,1
        sizeless: .cfi_startproc; nop; nop; .cfi_endproc; nop\n""")
    start = offset_of(tmp_path / "asm", "outer")
    expected = ["outer", "inner", "outer", "untyped", "sizeless", "sizeless", None]
    assert [symbolizer.functions(tmp_path / "asm", start + i)[0] for i in range(7)] == expected


def test_public_alias_wins(symbolizer):
    names = ["malloc", "free", "read", "pthread_mutex_lock"]
    symbols = {s.name.split("@")[0]: s.address for s in functions_of(debug_path_of(LIBC))}
    assert symbolizer.functions(LIBC, *offsets_of(LIBC, [symbols[n] for n in names])) == names


@pytest.mark.parametrize("folder", ["opt", "opt/.debug", "usr/lib/debug/opt"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_link(build, tmp_path, folder, build_id):
    right, other = (build("neighbours.c", f"-Wl,--build-id={build_id}", f"-DHOT={name}")
                    for name in ("hot", "cold"))
    (tmp_path / "opt").mkdir()
    _, debug = split_debug(right, tmp_path / "opt")
    target = tmp_path / folder / debug.name
    place(debug, target)
    with Symbolizer("--root", tmp_path) as symbolizer:
        assert symbolizer.functions("/opt/neighbours", offset_of(right, "hot")) == ["hot"]

    run("objcopy", "--only-keep-debug", other, target)
    with Symbolizer("--root", tmp_path) as symbolizer:
        batch = symbolizer.ask("names", "/opt/neighbours", offset_of(right, "hot"))
    assert batch["answers"][0]["lines"] == []
    assert "another build" in batch["advice"]


def test_links_are_followed_inside_the_root_only(library, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    _, debug = split_debug(library, root)
    outside = tmp_path / "outside.debug"
    debug.rename(outside)
    by_id = root / debug_path_of(library).relative_to("/")
    by_id.parent.mkdir(parents=True)
    by_id.symlink_to(outside)
    debug.symlink_to("../outside.debug")
    (root / ".debug").mkdir()
    os.mkfifo(root / ".debug" / debug.name)

    def name():
        with Symbolizer("--root", root) as symbolizer:
            return symbolizer.functions("/neighbours", offset_of(library, "hot"))

    assert name() == [None]
    place(outside, root / outside.relative_to("/"))
    assert name() == ["hot"]


def test_hosts_debug_file_serves_another_root(tmp_path):
    shutil.copy(LIBC, tmp_path / "libc")
    offsets = offsets_of(LIBC, [address_of(debug_path_of(LIBC), "_int_malloc")])
    with Symbolizer("--root", tmp_path) as symbolizer:
        assert symbolizer.functions("/libc", *offsets) == ["_int_malloc"]


def test_minidebuginfo(library, symbolizer, tmp_path):
    mini, packed = tmp_path / "mini", tmp_path / "packed"
    run("objcopy", "--only-keep-debug", library, mini)
    run("objcopy", "--strip-all", "--keep-symbol=hot", mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", library, packed)
    batch = symbolizer.ask("names", packed, offset_of(library, "hot"), offset_of(library, "enter"))
    assert [a["lines"][0]["function"] for a in batch["answers"]] == ["hot", "enter"]
    assert batch["advice"] == ""


def call_target(program, function, tool="objdump"):
    """The file offset that the first call in `function` goes to."""
    option = "--disassemble=" if tool == "objdump" else "--disassemble-symbols="
    code = run(tool, option + function, program).stdout
    return offsets_of(program, [int(re.search(r"\s(?:call|bl)\s+(\w+) <", code)[1], 16)])[0]


@pytest.mark.parametrize("flags", [
    ("-fuse-ld=bfd",), ("-fuse-ld=lld",), ("-fuse-ld=mold",), ("-fuse-ld=gold", "-no-pie"),
    ("-fcf-protection", "-Wl,-z,ibtplt"), ("-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"),
], ids=" ".join)
def test_plt_stub(build, symbolizer, flags):
    program = build("neighbours.c", *flags)
    stub = call_target(program, "main")
    # The table's first bytes belong to no function, and that must not be taken for the rest.
    table = re.search(r"\.plt +PROGBITS +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1]
    assert "strtod@plt" not in symbolizer.functions(program, int(table, 16) + 2)
    assert symbolizer.functions(program, stub, stub + 4, stub + 11) == ["strtod@plt"] * 3


def test_plt_stub_of_an_indirect_function(build, symbolizer):
    program = build("neighbours.c", "-static")
    assert symbolizer.functions(program, call_target(program, "__strdup")) == ["strlen@plt"]


@pytest.mark.parametrize("flags", [(), ("-mbranch-protection=bti", "-Wl,-z,pac-plt")], ids=len)
def test_plt_stub_on_arm64(symbolizer, tmp_path, flags):
    program = tmp_path / "arm64"
    source = "void one(void), two(void); void a(void) { one(); } void b(void) { two(); }"
    run("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib", *flags,
        "-xc", "-o", program, "-", input=source)
    for caller, callee in ("a", "one"), ("b", "two"):
        stub = call_target(program, caller, "llvm-objdump")
        assert symbolizer.functions(program, stub, stub + 4, stub + 12) == [f"{callee}@plt"] * 3


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_every_rust_name_is_short(build_rust, symbolizer, mangling):
    program = build_rust(mangling)
    offsets = offsets_of(program, [symbol.address for symbol in functions_of(program)])
    names = symbolizer.functions(program, *offsets)
    assert {"tally::shop::audit", "<tally::shop::Shelf as tally::shop::Count>::count"} <= set(names)
    assert [n for n in names if re.search(r"^_ZN|^_R|[0-9a-f]{16}|\.llvm\.|\$|\w<", n)] == []


def test_full_names(build):
    program = build("templates.cc", "-g", compiler="g++")
    raw = next(s.name for s in functions_of(program) if s.name.startswith("_ZN4shop"))
    for flags, name in [((), "shop::Shelf::shuffle_and_sort"),
                        (("--full-names",), run("c++filt", raw).stdout.strip())]:
        with Symbolizer(*flags) as symbolizer:
            batch = symbolizer.ask("names", program, offset_of(program, raw))
        line = batch["answers"][0]["lines"][0]
        assert (line["function"], line["raw"]) == (name, raw)
