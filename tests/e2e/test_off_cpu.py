"""Time off the CPU: its amounts, its kinds, and its way through windows."""
import os
import re
import shutil
import signal
import statistics
import subprocess

import pytest

from harness import Stacks, record, smolder, wait_for
from pyroscope import OFFCPU_TYPE
from test_sleepers import start_napping

SECOND = 1e9


def waited(output):
    """What the workload measured itself."""
    return {name: int(ns) for name, ns in map(str.split, output.splitlines())}


def test_a_sleep_and_a_lock_get_their_time(build):
    stacks = record(build("waits.c"), "lock", flags=["--off-cpu"])
    measured = waited(stacks.result.stdout)
    assert stacks.matching(r";nap;.*nanosleep.*;__schedule_\[k\]$").total() == pytest.approx(
        measured["nap"], rel=0.05)
    assert stacks.matching(r";queue;.*futex").total() == pytest.approx(measured["queue"], rel=0.05)
    assert measured["nap"] + measured["queue"] > 0.9 * SECOND


def view(profile, sample_type):
    return Stacks.parse(smolder("view", profile, "--type", sample_type, "--format",
                                "folded").stdout)


def test_frequent_waits_are_counted_without_bias_and_a_stall_among_them_is_exact(build, tmp_path):
    profile = tmp_path / "waits.pb.gz"
    measured = waited(smolder("record", "--off-cpu", "-o", profile, "--", build("waits.c"), "often",
                              30000).stdout)
    # One in at most 85 is sampled, so the count's standard error is at most 5%.
    assert view(profile, "waits").matching(";doze;.*nanosleep").total() == pytest.approx(
        30000, rel=0.3)
    assert view(profile, "offcpu").matching(";nap;").total() == pytest.approx(
        measured["nap"], rel=0.05)


def test_the_time_of_sampled_waits_has_no_bias(build):
    """Pools 32,000 waits, of which one in at most 16 is sampled. They last 1 ms, so those that a
    busy CPU prolongs cannot outweigh the rest, and the standard error stays under 4%."""
    stacks = record("sh", "-c", f"for _ in $(seq 8); do {build('waits.c')} steady 4000 & done; "
                    "wait", flags=["--off-cpu"])
    measured = [int(ns) for ns in re.findall(r"rest (\d+)", stacks.result.stdout)]
    assert len(measured) == 8
    assert stacks.matching(";rest;").total() == pytest.approx(sum(measured), rel=0.2)


@pytest.mark.alone
def test_taking_a_waits_stack_is_no_part_of_that_wait(build):
    """It takes several times as long as these waits. On one CPU, one of two threads always waits.
    A sampled wait that something else prolongs counts a thousand times, hence the median."""
    def ratio():
        stacks = record("taskset", "-c", min(os.sched_getaffinity(0)), build("waits.c"), "pipe",
                        100_000, flags=["--off-cpu"])
        return stacks.total() / waited(stacks.result.stdout)["pipe"]

    assert statistics.median(ratio() for _ in range(5)) == pytest.approx(1, rel=0.3)


def test_every_long_wait_is_counted_once(build):
    stacks = record(build("waits.c"), "shifts", 200, flags=["--type", "waits"])
    # A thread that is preempted just as it lies down may find its time up, and not sleep.
    assert stacks.matching(r";nap;.*;do_nanosleep_.*__schedule_\[k\]$").total() in (799, 800)


def test_min_wait_leaves_out_short_waits(build):
    stacks = record(build("waits.c"), "often", 200, flags=["--off-cpu", "--min-wait", "250ms"])
    assert stacks.share(";nap;") == 1


def test_asking_for_waits_turns_off_cpu_time_on(build):
    assert record(build("waits.c"), "lock", flags=["--type", "waits"]).matching(";nap;").total()


def test_preemption_is_told_from_blocking(build):
    cpu = min(os.sched_getaffinity(0))
    stacks = record("taskset", "-c", cpu, build("crowd.c"), "threads", 2, 0.2, flags=["--off-cpu"])
    assert stacks.matching(r";work;.*\[preempted\]$").total() > 0.2 * SECOND
    assert stacks.matching(r"pthread_(clock)?join.*;__schedule_\[k\]$").total() > 0.3 * SECOND


def test_a_long_wait_is_shared_among_windows_and_pushed(build, cgroup, start_daemon, pyroscope):
    daemon = start_daemon("--off-cpu", "--interval", "300ms", "--url", pyroscope.url)
    sleeper = cgroup.child("sleeper.service").start(build("waits.c"), "long", 600, stdout=-1,
                                                    text=True)
    wait_for(lambda: daemon.dump("--type", "offcpu").matching(";nap;").total() > 2.5 * SECOND,
             "a part of the wait")
    sleeper.send_signal(signal.SIGUSR1)
    measured = waited(sleeper.communicate()[0])
    stacks = daemon.dump("--type", "offcpu")
    assert stacks.matching("^_start;.*;nap;").total() == pytest.approx(measured["nap"], rel=0.02)

    daemon.stop()
    pushed = [p for p in pyroscope.profiles if p.type_id == OFFCPU_TYPE]
    assert len(pushed) >= 4
    total = sum(sum(p.pprof.stacks().values()) for p in pushed)
    assert total == pytest.approx(stacks.total(), rel=0.02)


def test_a_thread_that_was_asleep_before_the_capture_is_seen(build, cgroup):
    sleeper = start_napping(cgroup, build)
    for target in (["-p", sleeper.pid], ["--cgroup", cgroup.path]):
        stacks = Stacks.parse(smolder("record", *target, "-d", "500ms", "--off-cpu", "--format",
                                      "folded").stdout)
        assert stacks.share("^_start;.*;main;.*nap;.*nanosleep") == 1
        assert stacks.total() >= 0.5 * SECOND


def test_more_sleepers_than_the_tables_have_room_for_are_all_whole(build, cgroup, start_daemon):
    daemon = start_daemon(config="[limits]\nkernel-counts=256\nstack-store=128K\n")
    cgroup.start(build("waits.c"), "herd", 600, stdout=subprocess.PIPE).stdout.readline()
    stacks = daemon.dump("-d", "500ms", "--off-cpu")
    assert not stacks.matching(r"\[overflow\]")
    assert stacks.matching("graze;(descend;){41}nap").total() >= 590 * 0.5 * SECOND


def test_many_threads_keep_their_ids_and_stacks(build, cgroup, start_daemon):
    daemon = start_daemon(config="[limits]\nmemory=32M\n")
    cgroup.start(build("waits.c"), "herd", 3000, stdout=subprocess.PIPE).stdout.readline()
    stacks = daemon.dump("-d", "200ms", "--off-cpu", "--by", "tid")
    assert stacks.share(r"^\d+;.*graze;(descend;){41}nap") > 0.99
    assert len({stack.split(";")[0] for stack in stacks.matching("graze")}) == 3000


def test_the_files_of_long_waits_end_no_epoch_early(build, cgroup, start_daemon, tmp_path):
    daemon = start_daemon("--off-cpu", "--interval", "1s", config="[limits]\nopen-files=32\n")
    for i in range(24):
        cgroup.start(shutil.copy(build("waits.c"), tmp_path / f"sleeper{i}"), "long", 600)
    wait_for(lambda: daemon.status()["tables"]["open_files"]["used"] >= 24, "the files")
    before = daemon.status()
    wait_for(lambda: daemon.status()["history"]["windows"] > before["history"]["windows"] + 1,
             "a whole window")
    after = daemon.status()
    windows = after["history"]["windows"] - before["history"]["windows"]
    assert after["capture"]["drains"] - before["capture"]["drains"] <= 6 * (windows + 1)
