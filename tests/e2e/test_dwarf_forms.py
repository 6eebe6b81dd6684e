"""DWARF that is compressed with zstd, or split into .dwo files and packages, gives the frames that
LLVM finds in plain DWARF of the same code."""
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import WORKLOADS, run, smolder, wait_for
from pprof_writer import Writer
from runtime_tests import ALL_RUNTIMES
from symbolize import Symbolizer, addr2line, build_id_of, functions_of, offsets_of, split_debug

ZSTD = "--compress-debug-sections=zstd"
MISSING = "no source lines of inlined calls: no .dwo or .dwp file of this build"


def compile_units(folder, compiler, *flags):
    folder.mkdir(exist_ok=True)
    for unit in range(3):
        run(compiler, "-O2", "-g", *flags, f"-DUNIT={unit}", "-c", "-o", f"{unit}.o",
            WORKLOADS / "units.c", cwd=folder)
    run("gcc", "-Wl,--build-id", "-o", "app", "0.o", "1.o", "2.o", cwd=folder)
    return folder / "app"


def pack(program, tool):
    run(tool, "-e", program.name, "-o", f"{program.name}.dwp", cwd=program.parent)
    for file in program.parent.glob("*.dwo"):
        file.unlink()


class Expected:
    """What LLVM says of each byte of the functions whose names match."""

    def __init__(self, program, names="^(work|rest|main)"):
        addresses = [symbol.address + byte for symbol in functions_of(program)
                     if re.search(names, symbol.name) for byte in range(symbol.size)]
        self.offsets = offsets_of(program, addresses)
        self.stacks = [self.comparable(stack)
                       for stack in addr2line("llvm-addr2line", program, addresses)]
        assert any(len(stack) > 2 for stack in self.stacks)

    @staticmethod
    def comparable(stack):
        """LLVM does not name a function's cold part by its symbol."""
        return [(name.removesuffix(".cold"), os.path.basename(file) if line else "", line)
                for name, file, line in stack]

    def ask(self, path, *flags):
        with Symbolizer(*flags) as symbolizer:
            batch = symbolizer.ask("names", path, *self.offsets)
            assert symbolizer.ask("stats")["restarts"] == 0
        return batch["advice"], [
            self.comparable((line["raw"], line["file"], line["line"]) for line in answer["lines"])
            for answer in batch["answers"]]

    def check(self, path, *flags):
        assert self.ask(path, *flags) == ("", self.stacks)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_units(tmp_path_factory.mktemp("plain"), "gcc", "-gdwarf-4")


@pytest.fixture(scope="module")
def expected(plain):
    return Expected(plain)


def compress(source, target):
    run("objcopy", ZSTD, source, target)
    assert "ZSTD" in run("readelf", "-t", target).stdout
    return target


def test_zstd_in_the_program_and_in_its_debug_file(plain, expected, tmp_path):
    expected.check(compress(plain, tmp_path / "packed"))
    stripped, debug = split_debug(plain, tmp_path)
    compress(debug, debug)
    expected.check(stripped)


def test_zstd_in_a_dwz_file(plain, expected, tmp_path):
    copies = [shutil.copy(plain, tmp_path / name) for name in ("one", "two")]
    run("dwz", "-m", tmp_path / "shared", *copies)
    compress(tmp_path / "shared", tmp_path / "shared")
    expected.check(compress(copies[0], copies[0]))


def section_offset(path, name):
    return int(re.search(rf"\{name} +\w+ +\w+ (\w+)", run("readelf", "-SW", path).stdout)[1], 16)


@pytest.mark.parametrize("at, value", [(8, 1 << 40), (8, 64), (8, 1 << 20), (24, 0)],
                         ids=["huge", "smaller", "larger", "corrupt"])
def test_zstd_that_is_not_what_it_claims_leaves_symbols(plain, expected, tmp_path, at, value):
    """The size is at byte 8 of a section, and the stream at 24."""
    path = compress(plain, tmp_path / "packed")
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, section_offset(path, ".debug_info") + at, value)
    path.write_bytes(data)
    advice, stacks = expected.ask(path)
    assert advice.startswith("no source lines: its DWARF is corrupt")
    assert stacks == [[(stack[0][0], "", 0)] for stack in expected.stacks]


@pytest.mark.parametrize("method", ["zstd", "zlib", "zlib-gnu"])
def test_compressed_debug_frame_gives_the_same_rows(build, tmp_path, method):
    program = build("variety.c", "-g", "-fno-asynchronous-unwind-tables")
    run("objcopy", f"--compress-debug-sections={method}", program, tmp_path / "packed")
    run("objcopy", "--remove-section=.debug_frame", program, tmp_path / "without")
    assert re.search(r"\.zdebug_frame|\.debug_frame .* C ",
                     run("readelf", "-SW", tmp_path / "packed").stdout)
    with Symbolizer() as symbolizer:
        assert symbolizer.ask("rows", tmp_path / "packed") == symbolizer.ask("rows", program)
        assert symbolizer.ask("rows", tmp_path / "without") != symbolizer.ask("rows", program)


# binutils' dwp cannot read DWARF 5. LLVM 14's hangs on GCC's, and cannot read what is compressed.
FORMS = [
    ("gcc", ["-gdwarf-4"], "dwp"),
    ("gcc", ["-gdwarf-5"], None),
    ("clang", ["-gdwarf-4", "-fsplit-dwarf-inlining"], "llvm-dwp"),
    ("clang", ["-gdwarf-5"], "llvm-dwp"),
    ("gcc", ["-gdwarf-5", "-fdebug-types-section", "-gz"], None),
] + ALL_RUNTIMES * [
    ("gcc", ["-gdwarf-4", "-ffunction-sections", "-gz=zlib-gnu"], "dwp"),
    ("gcc", ["-gdwarf-4", "-gdwarf64"], None),
    ("gcc", ["-gdwarf-5", "-gdwarf64"], None),
    ("clang", ["-gdwarf-4", "-ffunction-sections"], "dwp"),
    ("clang", ["-gdwarf-5", "-ffunction-sections"], "llvm-dwp"),
]


@pytest.mark.parametrize("compiler, flags, packer", FORMS,
                         ids=["".join([name, *flags]) for name, flags, _ in FORMS])
def test_split_dwarf(tmp_path, compiler, flags, packer):
    expected = Expected(compile_units(tmp_path / "plain", compiler, flags[0],
                                      *{"-ffunction-sections"} & set(flags)))
    program = compile_units(tmp_path / "split", compiler, *flags, "-gsplit-dwarf")
    expected.check(program)
    if packer:
        pack(program, packer)
        expected.check(program)


@pytest.mark.parametrize("mode", ["packed", "unpacked"] if ALL_RUNTIMES else ["packed"])
def test_split_dwarf_of_rust(tmp_path, mode):
    run("/usr/bin/rustc", "-O", "-g", "-Zunstable-options", f"-Csplit-debuginfo={mode}",
        "-Zsplit-dwarf-inlining=no", "-o", tmp_path / "tally", WORKLOADS / "tally.rs",
        env=dict(os.environ, RUSTC_BOOTSTRAP="1"))
    Expected(tmp_path / "tally", "tally").check(tmp_path / "tally")


@pytest.fixture(scope="module")
def built_elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    return compile_units(folder, "gcc", "-gdwarf-4", "-gsplit-dwarf",
                         f"-fdebug-prefix-map={folder}=/src")


@pytest.fixture
def deployed(built_elsewhere, tmp_path):
    """/opt/app in the root `tmp_path`, with its .dwo files beside it. It was built in /src."""
    return shutil.copytree(built_elsewhere.parent, tmp_path / "opt") / "app"


def pack_dwo_files(program):
    """For a program whose .dwo files are not where it says."""
    files = list(program.parent.glob("*.dwo"))
    run("dwp", "-o", program.with_suffix(".dwp"), *files)
    for file in files:
        file.unlink()
    return program.with_suffix(".dwp")


def move(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for file in list(files):
        file.rename(folder / file.name)


@pytest.mark.parametrize("folder", ["opt", "src"])
def test_dwo_files_are_found_inside_the_root(deployed, expected, tmp_path, folder):
    compress(deployed.with_name("1.dwo"), deployed.with_name("1.dwo"))
    move(deployed.parent.glob("*.dwo"), tmp_path / folder)
    expected.check("/opt/app", "--root", tmp_path)


@pytest.mark.parametrize("folder", ["opt", "opt/.debug", "usr/lib/debug/opt", "usr/lib/debug"])
def test_package_of_a_stripped_program_is_found(deployed, expected, tmp_path, folder):
    package = tmp_path / "app.dwp"
    run("dwp", "-o", package, *deployed.parent.glob("*.dwo"))
    move(deployed.parent.iterdir(), tmp_path / "gone")
    split_debug(tmp_path / "gone/app", deployed.parent)
    move([compress(package, package)], tmp_path / folder)
    expected.check("/opt/app", "--root", tmp_path)


@pytest.mark.parametrize("fault", ["missing", "outside", "cut", "other build", "other package"])
def test_a_unit_without_its_own_half_has_only_lines(deployed, expected, tmp_path, fault):
    dwo = deployed.with_name("1.dwo")
    whole = Path(shutil.move(dwo, tmp_path / "whole"))
    if fault == "outside":
        dwo.symlink_to(whole)
    elif fault == "cut":
        dwo.write_bytes(whole.read_bytes()[:900])
    elif fault != "missing":
        run("gcc", "-O2", "-gdwarf-4", "-gsplit-dwarf", "-DUNIT=1", "-Dfetch1=wrong", "-c",
            "-o", "1.o", WORKLOADS / "units.c", cwd=dwo.parent)
    if fault == "other package":
        run("dwp", "-o", f"{deployed}.dwp", dwo)
        dwo.unlink()
    assert expected.ask("/opt/app", "--root", tmp_path) == (MISSING, [
        [(stack[0][0], *stack[-1][1:])] if stack[0][0].endswith("1") else stack
        for stack in expected.stacks])


def test_one_window_reads_many_dwo_files(tmp_path):
    """Assembling copies of one unit, each with an ID of its own, is faster than compiling."""
    source = """static inline __attribute__((always_inline)) int inner(volatile int *p) {return *p;}
                int fNUMBER(volatile int *p) { return inner(p) + 1; }"""
    text = run("gcc", "-O2", "-gdwarf-5", "-gsplit-dwarf", "-S", "-xc", "-o-", "-", "-dumpbase",
               "fNUMBER", input=source, cwd=tmp_path).stdout
    unit_id = re.search(r"(\t\.byte\t\w+\n){8}", text)[0]
    # Of the same length, because GCC has counted the offsets of its strings.
    names = [f"f{number:06}" for number in range(40)]
    for number, name in enumerate(names):
        run("as", "-o", tmp_path / f"{name}.dwo",
            input=text.replace("fNUMBER", name).replace(unit_id, f".quad {number + 1}\n"))
    library = tmp_path / "library.so"
    run("ld", "-shared", "-o", library, *sorted(tmp_path.glob("*.dwo")))
    symbols = functions_of(library)
    offsets = offsets_of(library, [symbol.address for symbol in symbols])

    def stacks():
        with Symbolizer() as symbolizer:
            answers = symbolizer.ask("names", library, *offsets)["answers"]
        return sorted([line["function"] for line in answer["lines"]] for answer in answers)

    assert stacks() == [[name, "inner"] for name in names]
    # The search ends after 16 units, unless one of them was found.
    for name in names[1:20]:
        (tmp_path / f"{name}.dwo").unlink()
    assert stacks()[20:] == [[name, "inner"] for name in names[20:]]
    (tmp_path / f"{names[0]}.dwo").unlink()
    assert stacks() == [[name] for name in names]


def test_a_package_outlasts_an_upgrade(deployed, expected, tmp_path):
    pack_dwo_files(deployed)
    flags = "--root", tmp_path, "--copies", tmp_path / "copies"
    with Symbolizer(*flags) as symbolizer:
        symbolizer.ask("names", "/opt/app", expected.offsets[0])
        wait_for(lambda: list(tmp_path.glob("copies/*.dwp")), "the copy", pause=0.005)
    deployed.with_suffix(".dwp").unlink()
    expected.check("/opt/app", *flags)


def test_a_package_that_is_too_large_says_so(deployed, expected, tmp_path):
    package = pack_dwo_files(deployed)
    data = bytearray(compress(package, package).read_bytes())
    struct.pack_into("<Q", data, section_offset(package, ".debug_info.dwo") + 8, 1 << 30)
    package.write_bytes(data)
    assert expected.ask("/opt/app", "--root", tmp_path)[0].endswith("or over symbol-memory")


def test_view_finds_the_package_beside_a_debug_file(deployed, expected, tmp_path):
    folder = tmp_path / "symbols"
    folder.mkdir()
    split_debug(deployed, folder)
    run("dwp", "-o", folder / "app.dwp", *deployed.parent.glob("*.dwo"))
    offset, stack = max(zip(expected.offsets, expected.stacks), key=lambda pair: len(pair[1]))
    profile = tmp_path / "profile"
    profile.write_bytes(Writer().add_cpu(hex(offset), 1, build_id=build_id_of(deployed)).plain())
    text = smolder("view", profile, "--format", "folded", "--symbols", folder).stdout
    assert text.split()[0] == ";".join(name for name, _, _ in stack)
