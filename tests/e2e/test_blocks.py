"""--alloc: who has called an allocator and not freed, against what the programs are known to take.
"""
import os
import re

import pytest
from pytest import approx

from harness import WORKLOADS, Stacks, record, run, smolder
from memory_meter import MIB, MemoryMeter
from on_request import OnRequest

MB = 10**6
LINKED = ("-Wl,--no-as-needed",)
ALLOCATORS = {
    "glibc": ("gcc",),
    "static glibc": ("gcc", "-static"),
    "musl": ("musl-gcc",),
    "jemalloc": ("gcc", *LINKED, "-ljemalloc"),
    "tcmalloc": ("gcc", *LINKED, "-ltcmalloc_minimal"),
    "mimalloc": ("gcc", *LINKED, "-lmimalloc"),
}
FORMS = ("malloc", "calloc", "realloc", "realloc_of_nothing", "memalign", "aligned_alloc",
         "posix_memalign")


def capture(folder, *command, **options):
    """Returns a function from a type to its stacks."""
    path = folder / "blocks.pb.gz"
    smolder("record", "--alloc", "-o", path, "--", *command, **options)
    return lambda *flags: Stacks.parse(
        smolder("view", path, "--by", "none", "--format", "folded", *flags).stdout)


def test_what_is_kept_is_in_use_and_what_is_freed_is_not(build, tmp_path):
    view = capture(tmp_path, build("hoard.c"), "leak")
    in_use = view()
    assert in_use.matching("^_start;.*;main;leak;keeps$").total() == approx(100 * MB, rel=0.01)
    assert not in_use.matching(";churns")
    assert view("--type", "alloc_space").matching(";churns$").total() == 1000 * MB
    assert view("--type", "alloc_objects").matching(";churns$").total() == 1000
    assert view("--type", "inuse_objects").matching(";keeps$").total() == approx(14500, rel=0.2)

    report = smolder("view", tmp_path / "blocks.pb.gz").stdout
    assert re.search(r"The probes were hit 32\d\d\d times, which slowed the processes by about "
                     r"[\d.]+ m?s\.", report), report
    assert re.search(r"FUNCTION\n.* MiB .*  keeps\n", report)
    assert "keeps" in run("go", "tool", "pprof", "-top", "-inuse_space",
                          tmp_path / "blocks.pb.gz").stdout


def assert_each_form_is_exact(in_use, allocated):
    assert {name: in_use.matching(f";by_{name}$").total() for name in FORMS} == \
        dict.fromkeys(FORMS, 10 * MB)
    assert {name: allocated.matching(f";by_{name}$").total() for name in FORMS} == \
        {**dict.fromkeys(FORMS, 20 * MB), "realloc": 30 * MB}
    assert not allocated.matching("by_failing")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_each_allocator(build, tmp_path, allocator):
    compiler, *flags = ALLOCATORS[allocator]
    view = capture(tmp_path, build("hoard.c", *flags, compiler=compiler), "forms")
    assert_each_form_is_exact(view(), view("--type", "alloc_space"))


def test_with_one_event_for_each_probe(build, tmp_path):
    view = capture(tmp_path, build("hoard.c"), "forms",
                   env={**os.environ, "SMOLDER_WITHOUT": "all"})
    assert_each_form_is_exact(view(), view("--type", "alloc_space"))


@pytest.mark.parametrize("library", ["", "libjemalloc.so", "libtcmalloc_minimal.so",
                                     "libmimalloc.so"])
def test_new_and_delete(tmp_path, file, library):
    source = file("""struct alignas(256) Wide { char bytes[102400]; };
        void *volatile sink;
        int main() { for (int i = 0; i < 100; i++) {
            char *row = new char[100000]; Wide *wide = new Wide; sink = row; sink = wide;
            if (i % 2) { delete[] row; delete wide; } } }""", "new.cc")
    run("g++", "-O2", "-o", tmp_path / "new", source, *LINKED, *[f"-l:{library}"] * bool(library))
    assert capture(tmp_path, tmp_path / "new")().matching(";main").total() == 50 * 202400


def test_small_blocks_in_a_rhythm_are_sampled_without_bias(build, tmp_path):
    """Of some 3,000 samples, 70 are expected in the small ones."""
    in_use = capture(tmp_path, build("hoard.c"), "rhythm")()
    assert in_use.matching("_turn$").total() == approx(102.4 * MB, abs=os.cpu_count() * 48 * 1024)
    assert in_use.matching(";small_turn$").total() == approx(2.4 * MB, rel=0.55)


def test_python_is_named_by_its_own_function():
    stacks = record("/usr/bin/python3", WORKLOADS / "hoard.py", flags=["--alloc"])
    assert stacks.matching(";serve;.*remember").total() == approx(100 * MB, rel=0.03)


def test_a_child_gets_probes_and_holds_nothing_once_it_has_ended(build, tmp_path):
    view = capture(tmp_path, build("hoard.c"), "family")
    assert view("--type", "alloc_space").matching(";child_keeps$").total() == 10 * MB
    assert not view().matching(";child_keeps") and view().matching(";by_malloc$").total() == 10 * MB


@pytest.mark.parametrize("limits", ["", "kernel-counts=1", "ring=4K\nkernel-counts=4",
                                    "stack-store=2K"])
def test_no_byte_is_lost_with_tiny_tables_or_across_windows(start_daemon, cgroup, build, limits):
    daemon = start_daemon("--interval", "200ms", config=f"[limits]\n{limits}\n")
    hoard = OnRequest(cgroup, build("hoard.c"), "forms", 1)
    with MemoryMeter(daemon.process.pid) as meter:
        stacks = Stacks.parse(daemon.capture_during(hoard, "--type", "alloc_space", "-p", hoard.pid,
                                                    "--format", "folded"))
    assert stacks.total() == 150 * MB
    assert limits or not stacks.marked()
    assert meter.peak <= 64 * MIB


def test_blocks_that_cannot_be_followed_are_overflow(start_daemon, cgroup, build):
    daemon = start_daemon(config="[limits]\nkernel-counts=16\n")
    hoard = OnRequest(cgroup, build("hoard.c"), "forms", 1)
    stacks = Stacks.parse(daemon.capture_during(hoard, "--alloc", "-p", hoard.pid, "--format",
                                                "folded"))
    assert stacks.matching(r"\[overflow\]").total() > 50 * MB
    assert all(size <= 10 * MB for size in stacks.matching(";by_").values())
