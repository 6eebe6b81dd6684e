"""Code that a program has copied out of its file, as huge-page loaders do."""
import shutil
from subprocess import PIPE

import pytest

from harness import run

PLAIN = r"_start;.*;main;outer;spin"
GENERATED = r"_start;.*;main;\[anon\];\[anon\];outer;spin"
HOLES = ("-Wl,-z,max-page-size=0x20000,-z,separate-code",)


@pytest.fixture(scope="module")
def cases(build):
    """By name: the program, what it does, and its stack."""
    def in_library(*flags):
        library = build("moved_text.c", "-shared", "-fPIC", *flags, name="library.so")
        run("gcc", "-o", library.with_name("program"), library)
        return library.with_name("program")

    pie = build("moved_text.c", "-pie", "-fPIE", *HOLES)
    fixed = build("moved_text.c", "-no-pie", "-fuse-ld=lld")
    library = in_library(*HOLES)
    return {
        "page": (pie, "page", PLAIN),
        "text": (pie, "text", PLAIN),
        "segments": (pie, "segments", PLAIN),
        "fixed": (fixed, "text", PLAIN),
        "memfd": (fixed, "memfd", PLAIN),
        "library": (library, "memfd", PLAIN),
        "with-header": (in_library("-Wl,-z,noseparate-code"), "text", PLAIN),
        "holes": (pie, "holes", GENERATED),
        "library-holes": (library, "holes", GENERATED),
        "together": (pie, "together", GENERATED),
    }


def test_moved_code_is_its_files_and_generated_code_is_not(start_daemon, cgroup, cases, tmp_path):
    """Each program is new to the daemon, so its first samples wait for the file."""
    def start(name, program, how):
        return cgroup.child(f"{name}.service").start(shutil.copy(program, tmp_path / name), 0.05,
                                                     how, stdin=PIPE, stdout=PIPE)

    early = start("early", *cases["segments"][:2])
    early.stdout.readline()
    (tmp_path / "early").unlink()
    daemon = start_daemon("-F", 997)
    # It stays, since a deleted file can only be opened through a process that has it.
    early.stdin.write(b"\n")
    early.stdin.flush()
    for name, (program, how, _) in cases.items():
        start(name, program, how).communicate()

    stacks = daemon.dump("--by", "service")
    for name, (_, _, path) in {**cases, "early": cases["segments"]}.items():
        own = stacks.matching(f"^{name};")
        assert own.matching(f"^{name};{path}").total() > 20, own
        assert own.matching(r";spin|\[anon\]$") == own.matching(f"^{name};{path}"), own
