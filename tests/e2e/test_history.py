"""The real daemon from tick to server: through outages, kills and a state folder that fails."""
import ctypes
import gzip
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import Stacks, run, smolder, wait_for
from pprof_reader import Pprof
from pyroscope import CPU_TYPE, OFFCPU_TYPE, Pyroscope, Refusal

CLONE_NEWNS = 0x20000
FAST = ("--interval", "100ms", "-F", "499", "--max-backoff", "100ms")


@pytest.fixture
def busy(cgroup, build):
    """Two services that spin for as long as the test runs."""
    for name in ("alpha", "beta"):
        cgroup.child(f"{name}.service").start(build("chain.c"), 600)


class PrivateDisk:
    """A tmpfs over `folder`, for the processes that `enter` its mount namespace. Others find it at
    `path`."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec",
             f"mount -t tmpfs -o size=64m,nr_inodes=9999 state {folder}; echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline()
        self.path = Path(f"/proc/{self.holder.pid}/root{folder}")

    def enter(self):
        with open(f"/proc/{self.holder.pid}/ns/mnt") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNS) == 0

    def remount(self, options):
        run("mount", "-o", f"remount,{options}", self.folder, preexec_fn=self.enter)


@pytest.fixture
def state_disk(tmp_path):
    disk = PrivateDisk(tmp_path / "state")
    yield disk
    disk.holder.communicate()


def windows_on_disk(daemon):
    return sorted((daemon.state / "history").glob("*.pb.gz"))


def history_cpu(daemon):
    """CPU time by (service, start), read from the files without smolder."""
    cpu = Counter()
    for path in windows_on_disk(daemon):
        window = Pprof(gzip.decompress(path.read_bytes()))
        for sample in window.samples:
            cpu[sample.labels["service_name"], window.time_ns] += sample.values[1]
    return +cpu


def server_cpu(server):
    return Counter({(p.service, p.pprof.time_ns): p.pprof.stacks().total()
                    for p in server.stored()})


def wait_for_windows(daemon, count):
    wait_for(lambda: len(windows_on_disk(daemon)) >= count, f"{count} windows", timeout=120)


def without_marks(stacks):
    plain = Stacks()
    for stack, value in stacks.items():
        plain[stack.replace("_[k]", "")] += value
    return plain


def test_two_services_reach_the_server(busy, start_daemon, pyroscope, tmp_path):
    daemon = start_daemon("--url", pyroscope.url, "--interval", "500ms", "-F", "500", "--label",
                          "zone=north")
    wait_for(lambda: min(len(pyroscope.stored(name)) for name in ("alpha", "beta")) >= 3, "pushes")
    pushed = pyroscope.stacks("alpha")
    dumped = without_marks(daemon.dump("--service", "alpha"))
    assert all(dumped[stack] * 2 * 10**6 >= cpu for stack, cpu in pushed.items())

    assert daemon.stop() == 0
    assert server_cpu(pyroscope) == history_cpu(daemon)
    assert len(pyroscope.stored("beta")) >= len(windows_on_disk(daemon)) - 1
    assert {request.status for request in pyroscope.requests} == {200}
    assert not pyroscope.repeats()

    profile = pyroscope.stored("alpha")[2]
    assert profile.type_id == CPU_TYPE
    assert profile.labels.items() >= {("unit", "alpha.service"), ("profiler", "smolder"),
                                      ("zone", "north")}
    assert any(m.file.endswith("/chain") and len(m.build_id) == 40
               for m in profile.pprof.mappings.values())
    (tmp_path / "pushed.pb.gz").write_bytes(profile.raw)
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", tmp_path / "pushed.pb.gz").stdout
    assert "Type: cpu" in top and " main" in top


def test_sigterm_pushes_the_open_window(busy, start_daemon, pyroscope):
    daemon = start_daemon("--url", pyroscope.url, "--interval", "10m", "-F", "499")
    wait_for(lambda: daemon.dump("--service", "alpha") and daemon.dump("--service", "beta"),
             "samples")
    assert not pyroscope.requests
    assert daemon.stop() == 0
    assert sorted(profile.service for profile in pyroscope.profiles) == ["alpha", "beta"]


def test_waits_reach_the_server(cgroup, start_daemon, pyroscope):
    start_daemon("--url", pyroscope.url, "--off-cpu", *FAST)
    cgroup.child("sleepy.service").start("sh", "-c", "while sleep 0.05; do :; done")
    wait_for(lambda: Stacks(pyroscope.stacks("sleepy", OFFCPU_TYPE)).matching("nanosleep"),
             "a wait")


@pytest.mark.parametrize("endpoint", ["push", "ingest"])
def test_100_windows_of_outage_and_a_kill(busy, start_daemon, pyroscope, endpoint):
    """First nothing listens, and then the server's storage is down."""
    def storage_is_down(request):
        raise Refusal(503, "service is unavailable")

    flags = ("--url", pyroscope.url, "--endpoint", endpoint, *FAST)
    pyroscope.stop()
    daemon = start_daemon(*flags)
    wait_for_windows(daemon, 50)
    taken = daemon.status()["samples"]["taken"]
    wait_for(lambda: daemon.dump().total() > taken, "sampling to go on")
    daemon.stop(signal.SIGKILL)

    pyroscope.before_store = storage_is_down
    pyroscope.start()
    daemon = start_daemon(*flags)
    wait_for_windows(daemon, 100)
    assert daemon.status()["push"]["sent"] == 0

    pyroscope.before_store = lambda request: None
    wait_for(lambda: len(pyroscope.profiles) >= 20, "the replay")
    daemon.stop(signal.SIGKILL)
    daemon = start_daemon(*flags)
    wait_for(lambda: daemon.status()["push"]["pending"] <= 2, "the backlog to go")
    assert daemon.stop() == 0

    # The server may also have the window that was being written at the kill.
    kept, delivered = history_cpu(daemon), server_cpu(pyroscope)
    assert kept.items() <= delivered.items() and len(delivered) <= len(kept) + 2
    assert len({copies[0].pprof.time_ns for copies in pyroscope.repeats()}) <= 1
    assert all(len({copy.raw for copy in copies}) == 1 for copies in pyroscope.repeats())


def test_an_outage_past_the_age_limit(busy, start_daemon):
    with Pyroscope(older_than=1) as server:
        server.stop()
        daemon = start_daemon("--url", server.url, "--max-age", "1s", *FAST)
        wait_for(lambda: daemon.status()["push"]["expired"], "profiles to expire")
        server.start()
        wait_for(lambda: server.profiles, "a push")
        assert daemon.stop() == 0
        assert server_cpu(server).items() < history_cpu(daemon).items()
        assert "past the server's age limit" in daemon.log()


@pytest.mark.parametrize("broken, mended",
                         [("size=4k,nr_inodes=2", "size=64m,nr_inodes=9999"), ("ro", "rw")],
                         ids=["full", "read-only"])
def test_a_state_folder_that_cannot_be_written(busy, start_daemon, pyroscope, state_disk, broken,
                                               mended):
    state_disk.remount(broken)
    daemon = start_daemon("--url", pyroscope.url, *FAST, preexec_fn=state_disk.enter)
    daemon.state = state_disk.path
    wait_for(lambda: len(pyroscope.stored("alpha")) >= 5, "pushes from memory")
    assert daemon.dump("--service", "alpha").matching("main;a;b;c") and not windows_on_disk(daemon)
    state_disk.remount(mended)
    wait_for_windows(daemon, 6)
    assert daemon.stop() == 0
    assert server_cpu(pyroscope) == history_cpu(daemon) and not pyroscope.repeats()
    assert not list(daemon.state.glob("history/*.pending"))
    assert daemon.log().count("cannot write the history") == 1


def newest_number(daemon):
    return max((int(path.name.split("-")[1]) for path in windows_on_disk(daemon)), default=0)


def test_a_disk_smaller_than_the_cap(busy, start_daemon, state_disk):
    """Each window takes a block at least, so the disk holds 24 of them."""
    state_disk.remount("size=96k")
    daemon = start_daemon(*FAST, preexec_fn=state_disk.enter)
    daemon.state = state_disk.path
    wait_for(lambda: newest_number(daemon) >= 50, "50 windows")
    assert daemon.stop() == 0

    assert "cannot write" not in daemon.log() and daemon.log().count("has room for only") == 1
    assert windows_on_disk(daemon)[0].name.startswith("0000000001-")
    assert shutil.disk_usage(state_disk.path).free >= 4096


@pytest.mark.parametrize("taken", ["blocks", "inodes"])
def test_a_disk_that_the_history_has_filled(busy, start_daemon, state_disk, taken):
    daemon = start_daemon(*FAST, preexec_fn=state_disk.enter)
    daemon.state = state_disk.path
    wait_for_windows(daemon, 16)
    assert daemon.stop() == 0
    filled = newest_number(daemon)
    disk = os.statvfs(state_disk.path)
    state_disk.remount(f"size={(disk.f_blocks - disk.f_bfree) * disk.f_frsize}" if taken == "blocks"
                       else f"nr_inodes={disk.f_files - disk.f_ffree}")

    daemon = start_daemon(*FAST, preexec_fn=state_disk.enter)
    daemon.state = state_disk.path
    wait_for(lambda: newest_number(daemon) >= filled + 10, "10 more windows")
    assert daemon.stop() == 0
    assert "cannot write" not in daemon.log() and "loses" not in daemon.log()


def test_windows_that_an_exit_loses_are_told_of(busy, start_daemon, state_disk):
    state_disk.remount("ro")
    daemon = start_daemon(*FAST, preexec_fn=state_disk.enter)
    wait_for(lambda: daemon.status()["history"]["in_memory"] >= 3, "three windows")
    assert daemon.stop() == 0
    assert int(re.search(r"loses (\d+) windows, from .* to ", daemon.log())[1]) >= 4


def test_a_damaged_file_is_set_aside_and_a_second_daemon_kept_out(busy, cgroup, start_daemon):
    daemon = start_daemon(*FAST)
    wait_for_windows(daemon, 4)
    second = smolder("daemon", "-c", daemon.config, "--state-dir", daemon.state,
                     "--socket", f"{daemon.socket}2", "--cgroup", cgroup.path, status=1)
    assert "another daemon is using" in second.stderr
    assert daemon.stop() == 0

    damaged = windows_on_disk(daemon)[1]
    damaged.write_bytes(damaged.read_bytes()[:-9])
    daemon = start_daemon(*FAST)
    assert daemon.dump().matching("main;a;b;c")
    assert daemon.stop() == 0
    assert daemon.log().count(damaged.name) == 1 and Path(f"{damaged}.damaged").exists()
    offline = Stacks.parse(smolder("dump", "--state-dir", daemon.state, "--format",
                                   "folded").stdout)
    assert offline.total() == history_samples(daemon)


def history_samples(daemon):
    return sum(Pprof(gzip.decompress(path.read_bytes())).stacks().total()
               for path in windows_on_disk(daemon))
