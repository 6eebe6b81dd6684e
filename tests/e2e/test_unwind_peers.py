"""The rows and the unwind step, judged through ptrace: by eu-stack, and by watching every call."""
import json
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT, run, wait_for

WALK = ROOT / "build/tests/tools/walk"
SINGLE_STEP = ROOT / "build/tests/tools/single_step"


def user_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11])


def is_stopped(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/status")
    return all("T (stopped)" in path.read_text() for path in threads)


def eu_stacks(pid):
    """The addresses of each thread's frames."""
    threads = re.split(r"^TID ", run("eu-stack", "-q", "-n", "0", "-p", pid).stdout, flags=re.M)[1:]
    return {int(text.split(":")[0]): [int(word, 16) for word in re.findall(r"0x\w+", text)]
            for text in threads}


@pytest.mark.parametrize("shape",
                         ["sort", "tiny", "plt", "clock", "signal", "thread", "recurse 300"])
def test_stopped_stacks_equal_eu_stacks(build, cgroup, shape):
    process = cgroup.start(build("shapes.c"), 60, *shape.split())
    for ticks in (13, 15, 17):
        wait_for(lambda: user_ticks(process.pid) >= ticks, "the program to spin")
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: is_stopped(process.pid), "the program to stop")
        expected = eu_stacks(process.pid)
        assert len(expected) == (2 if shape == "thread" else 1)
        for thread, frames in expected.items():
            *addresses, ending = run(WALK, thread).stdout.split()
            assert ([int(word, 16) for word in addresses], ending) == (frames, "complete")
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("compiler, flags, allowed", [
    # The loader, lazy binding, and a PLT that has no unwind entry.
    ("gcc", ["-fuse-ld=lld", "-Wl,-z,lazy"], 0),
    ("gcc", ["-static", "-g", "-fno-asynchronous-unwind-tables"], 0),
    # Debian's musl has no unwind entries at all.
    ("musl-gcc", ["-static"], 0.005),
    ("musl-gcc", [], 0.005),
], ids=["lld", "debug_frame", "musl-static", "musl"])
def test_every_instruction_unwinds_to_the_calls_under_way(build, compiler, flags, allowed):
    result = run(SINGLE_STEP, "--all", build("variety.c", *flags, compiler=compiler), env={})
    counts = json.loads(result.stdout)
    assert counts["steps"] > 5000
    assert counts["wrong"] == 0, result.stderr
    assert counts["incomplete"] <= allowed * counts["steps"], result.stderr
