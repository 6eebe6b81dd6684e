"""At the defaults, under loads that take the whole machine for minutes: `make test-load`."""
import json
import os
import subprocess
from contextlib import closing

import pytest

from harness import ROOT, Cgroup, Stacks, smolder
from large_programs import (compile_for_ever, replayed_files, stacks_by_service,
                            start_large_programs)
from memory_meter import MIB, MemoryMeter

CPUS = len(os.sched_getaffinity(0))


def read_capture(path):
    stacks = Stacks.parse(smolder("view", path, "--format", "folded").stdout)
    assert not stacks.matching(r";other$")
    assert not stacks.matching(r"\[overflow\]")
    return stacks


@pytest.mark.parametrize("spinners", [0, 10 * CPUS])
def test_large_programs_are_whole(daemon, cgroup, tmp_path, spinners):
    with closing(Cgroup.create()) as others, MemoryMeter(daemon.process.pid) as meter:
        for _ in range(spinners):
            others.start("sh", "-c", "while :; do :; done")
        services = start_large_programs(cgroup, tmp_path)
        each = stacks_by_service(daemon, services, 500, timeout=600)
    print({name: f"{one.whole_share():.2%} of {one.total()}" for name, one in each.items()},
          f"peak {meter.peak / MIB:.0f} MiB")
    for name, stacks in each.items():
        assert stacks.whole_share() >= 0.99, (name, stacks.marked(), daemon.log())
    assert meter.peak <= 64 * MIB


def test_a_capture_of_five_minutes(daemon, cgroup, tmp_path):
    for number in range(2):
        compile_for_ever(cgroup.child(f"build{number}.service"), "g++")
    with MemoryMeter(daemon.process.pid) as meter:
        result = smolder("dump", "--socket", daemon.socket, "-d", "5m", "-o", tmp_path / "c.pb.gz",
                         timeout=600)
    stacks = read_capture(tmp_path / "c.pb.gz")
    print(f"{stacks.total()} samples in {len(stacks)} stacks, peak {meter.peak / MIB:.0f} MiB",
          result.stderr)
    assert stacks.total() > 0.8 * 2 * 997 * 300
    assert stacks.whole_share() >= 0.99
    assert meter.peak <= 64 * MIB


def test_a_replayed_capture_of_64_cpus(cgroup, tmp_path):
    replay = cgroup.start(ROOT / "build/tests/tools/replay_capture", tmp_path / "c.pb.gz", 64, 997,
                          60, *replayed_files(), stdout=subprocess.PIPE)
    with MemoryMeter(replay.pid) as meter:
        figures = json.loads(replay.communicate()[0])
    stacks = read_capture(tmp_path / "c.pb.gz")
    print(figures, f"{len(stacks)} stacks, peak {meter.peak / MIB:.0f} MiB")
    assert stacks.total() == figures["complete"] == 64 * 997 * 60
    assert meter.peak <= figures["limit"] == 112 * MIB
