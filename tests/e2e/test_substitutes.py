"""The substitute for each feature that an older kernel lacks, forced by SMOLDER_WITHOUT.
tests/vm/test_kernels.py has the mixtures of real kernels, and `make test-old-kernel` runs the other
tests of sampling without any of the features."""
import re
import subprocess

import pytest

from harness import ROOT, WORKLOADS, record, smolder
from test_sleepers import start_napping

FEATURES = re.findall(r'\{"([\w-]+)", FEATURE_',
                      (ROOT / "daemon/capture/sampler/features.c").read_text())


@pytest.mark.parametrize("feature", [
    *(pytest.param(each, marks=pytest.mark.wide) for each in FEATURES), "all"])
def test_without_it_stacks_are_whole_and_named(monkeypatch, build, cgroup, start_daemon, feature):
    monkeypatch.setenv("SMOLDER_WITHOUT", feature)
    forced = re.search("does without (.*)", smolder("check", "--cgroup", cgroup.path).stdout)[1]
    assert set(FEATURES if feature == "all" else [feature]) <= set(forced.split(","))

    stacks = record("sh", "-c", f"{build('callback.c')} 0.3; "
                    f"/usr/bin/python3 -B {WORKLOADS}/python_cases.py work")
    assert stacks.whole_share() > 0.99
    assert stacks.matching(r"^_start;.*;main;a;.*;b;c;read;.*;vfs_read_\[k\]").total() > 50
    assert stacks.matching("^_start;.*<module>;work;spin").total() > 50

    daemon = start_daemon()
    sleeper = start_napping(cgroup, build)
    assert daemon.dump("-d", "200ms", "-p", sleeper.pid, "--off-cpu").share(
        r"^_start;.*;main;.*nap;.*nanosleep_\[k\]") == 1


def test_ended_threads_leave_room_and_a_full_table_is_overflow(monkeypatch, build, cgroup,
                                                               start_daemon):
    """At this limit, the table of waits has 4,096 entries."""
    monkeypatch.setenv("SMOLDER_WITHOUT", "task-storage")
    daemon = start_daemon("--off-cpu", config="[limits]\nmemory=16M\n")

    def is_noted():
        return "tables of threads" in str(daemon.status()["notes"])

    def start_herd(size):
        herd = cgroup.start(build("waits.c"), "herd", size, stdout=subprocess.PIPE)
        herd.stdout.readline()
        return herd

    for _ in range(8):
        herd = start_herd(1000)
        herd.kill()
        herd.wait()
    assert not is_noted()

    herd = start_herd(4500)
    assert is_noted()
    assert daemon.dump("-d", "100ms", "-p", herd.pid, "--off-cpu").matching(r"\[overflow\]")
    assert daemon.dump("--type", "offcpu").matching(r"\[overflow\]")
