"""Start lines in pprof, and Go's profile-guided optimisation, which needs them."""
import gzip
import re

import pytest

from harness import WORKLOADS, Cgroup, Daemon, run, smolder, wait_for
from pprof_reader import fields, last
from runtime_tests import ALL_RUNTIMES, installed

SOURCE = WORKLOADS / "pgo.go"
LINES = SOURCE.read_text().splitlines()
HOT = {line.split("// ")[1] for line in LINES if "// hot" in line}


def start_lines(path):
    """By each function's name, as any tool reads them."""
    message = fields(gzip.decompress(path.read_bytes()))
    return {(message[6][last(function[2])].decode(), last(function[5]))
            for function in map(fields, message[5])}


def line_of(text, lines=LINES):
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


@pytest.fixture(scope="module", params=["1.26", "1.27"] if ALL_RUNTIMES else ["1.27"])
def go(request):
    return installed("go", request.param) / "bin/go"


@pytest.fixture(scope="module")
def dumped(go, tmp_path_factory):
    """From the history of a daemon that has watched the stripped program."""
    folder, cgroup = tmp_path_factory.mktemp("pgo"), Cgroup.create()
    run(go, "build", "-ldflags=-s -w", "-o", folder / "pgo", SOURCE, timeout=300)
    daemon = Daemon(folder, cgroup, config="[sampling]\nfrequency = 499\ninterval = 1s\n")
    try:
        assert cgroup.child("pgo.service").start(folder / "pgo").wait() == 0
        wait_for(lambda: daemon.status()["history"]["windows"], "a stored window")
        smolder("dump", "--socket", daemon.socket, "--service", "pgo.service", "--format", "pprof",
                "-o", folder / "default.pgo")
    finally:
        daemon.stop()
        cgroup.close()
    return folder / "default.pgo"


def optimised(report):
    """The comments on the lines whose calls the compiler says that it has optimised."""
    calls = re.findall(r"pgo\.go:(\d+):\d+: (?:inlining call to|PGO devirtualizing)", report)
    return {LINES[int(number) - 1].partition("// ")[2] for number in calls} & {*HOT, "cold"}


def compile_with(go, profile, folder):
    """-pgo would compile the standard library again. This is the flag that it gives the compiler,
    for the one package."""
    flags = f"-gcflags=-m -pgoprofile={profile}" if profile else "-gcflags=-m"
    return optimised(run(go, "build", flags, "-o", folder / "built", SOURCE, timeout=300).stderr)


def test_the_compiler_optimises_each_hot_call_and_not_the_cold_one(go, dumped, tmp_path):
    assert compile_with(go, None, tmp_path) == set()
    assert compile_with(go, dumped, tmp_path) == HOT


@pytest.mark.skipif(not ALL_RUNTIMES, reason="make test-runtimes has it")
def test_go_build_pgo_does_as_with_gos_own_profile(go, dumped, tmp_path):
    run(go, "build", "-o", tmp_path / "self", SOURCE, WORKLOADS / "pgo_self.go", timeout=300)
    (tmp_path / "own.pgo").write_bytes(run(tmp_path / "self", errors=None).stdout)
    smolder("view", tmp_path / "own.pgo", "--format", "pprof", "-o", tmp_path / "copy.pgo")
    assert start_lines(tmp_path / "copy.pgo") == start_lines(tmp_path / "own.pgo")
    for profile in dumped, tmp_path / "own.pgo":
        result = run(go, "build", f"-pgo={profile}", "-gcflags=-m", "-o", tmp_path / "built",
                     SOURCE, timeout=600)
        assert optimised(result.stderr) == HOT, profile


def test_go_functions_have_their_symbols_and_first_lines(dumped):
    assert start_lines(dumped) >= {
        ("main.round", line_of("func round(")), ("main.thin", line_of("func thin(")),
        ("main.generic[go.shape.uint64]", line_of("func generic["))}


def test_reports_keep_the_short_name_and_show_no_wrapper_as_a_caller(dumped):
    text = smolder("view", dumped, "--format", "folded").stdout
    assert ";main.round;main.generic[...] " in text and ";main.round;main.byValue.mix " in text
    assert "(*byValue).mix;main" not in text


def test_merged_and_thinned_files_still_guide_the_compiler(go, dumped, tmp_path):
    result = smolder("view", dumped, dumped, "--max-nodes", 60, "--format", "pprof", "-o",
                     tmp_path / "less.pgo")
    assert "hinned" in result.stderr
    assert start_lines(tmp_path / "less.pgo") <= start_lines(dumped)
    assert compile_with(go, tmp_path / "less.pgo", tmp_path) == HOT


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_dwarf_gives_them_to_functions_and_inlined_calls(tmp_path, compiler):
    source = ["static volatile long turns;",
              "static inline __attribute__((always_inline)) void step(void)",
              "{ while (turns < 200000000) turns++; }",
              "",
              "int main(void)",
              "{ step(); }"]
    (tmp_path / "steps.c").write_text("\n".join(source))
    run(compiler, "-O1", "-g", "-o", tmp_path / "steps", tmp_path / "steps.c")
    smolder("record", "-F", 4999, "-o", tmp_path / "out.pb.gz", "--", tmp_path / "steps")
    assert start_lines(tmp_path / "out.pb.gz") >= {("step", 2), ("main", 5)}
