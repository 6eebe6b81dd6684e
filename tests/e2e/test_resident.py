"""--memory and memory-growth: who made memory resident, against what programs are known to take."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from control_client import get
from harness import SMOLDER, WORKLOADS, Stacks, record, run, smolder, wait_for
from memory_meter import MIB, MemoryMeter
from on_request import OnRequest
from pyroscope import MEMORY_TYPE

MB = 10**6


def viewed(path, *flags):
    return Stacks.parse(smolder("view", path, "--by", "none", "--format", "folded", *flags).stdout)


@pytest.fixture(scope="module")
def leak(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("leak") / "leak.pb.gz"
    smolder("record", "--memory", "-o", path, "--", build("hoard.c"), "leak")
    return path


def test_what_is_kept_is_resident_and_what_is_freed_is_not(leak):
    resident, faulted = viewed(leak), viewed(leak, "--type", "faulted")
    assert resident.matching("^_start;.*;main;leak;keeps").total() == approx(100 * MB, rel=0.1)
    assert resident.matching(";churns").total() < MB
    assert faulted.matching(";churns").total() == approx(1000 * MB, rel=0.03)
    assert faulted.matching(";keeps").total() == approx(100 * MB, rel=0.1)


def test_the_report_leads_with_the_keeper_and_says_whose_a_page_is(leak):
    report = smolder("view", leak).stdout
    assert report.startswith("Memory still resident: ")
    assert "A page belongs to whoever touched it first" in report
    assert re.search(r"FUNCTION\n +[\d.]+ MiB +(99|100)\.\d+% .*  keeps\n", report), report


def test_the_pages_and_diff_show_bytes(leak, build, tmp_path):
    less = tmp_path / "less.pb.gz"
    smolder("record", "--memory", "-o", less, "--", build("hoard.c"), "leak", 20)
    report = smolder("diff", less, leak).stdout
    assert re.search(r"\+[678]\d\.\d+ MiB .*  keeps < leak", report), report
    assert "touched it first" in smolder("view", leak, "--format", "html").stdout
    assert " MiB" in smolder("view", leak, "--format", "svg").stdout


def test_python_is_named_by_its_own_function(tmp_path):
    path = tmp_path / "python.pb.gz"
    smolder("record", "--memory", "-o", path, "--", "/usr/bin/python3", WORKLOADS / "hoard.py")
    first = json.loads(smolder("view", path, "--format", "json").stdout)["rows"][0]
    assert first["function"] == "remember.<locals>.<genexpr>"
    assert first["self"] == approx(100 * MB, rel=0.1)
    assert viewed(path).matching(";scratch").total() < MB


def test_each_way_to_a_resident_page(build, tmp_path):
    path = tmp_path / "pages.pb.gz"
    smolder("record", "--memory", "-o", path, "--", build("hoard.c"), "pages", 32, cwd="/var/tmp")
    resident, faulted = viewed(path), viewed(path, "--type", "faulted")
    for name in "copies_on_write", "takes_huge_pages", "shares", "populates":
        assert faulted.matching(f";{name}").total() == approx(32 * MIB, rel=0.03), name
        assert resident.matching(f";{name}").total() == approx(32 * MIB, rel=0.03), name
    assert faulted.matching(";gives_back").total() == approx(32 * MIB, rel=0.03)
    # The kernel holds the last few pages in a batch, and any function may touch one of its stack.
    assert resident.matching(";gives_back").total() < MB
    assert faulted.matching(";only_reads|;fills_page_cache").total() < MB


def test_a_descendant_that_has_ended_holds_nothing(build):
    stacks = record(build("hoard.c"), "family", flags=["--memory"])
    assert stacks.matching(";child_keeps").total() < MB


def test_what_a_command_holds_at_ctrl_c_counts(build, tmp_path):
    """The signal ends the command while its pages are being looked at."""
    with subprocess.Popen([SMOLDER, "record", "--memory", "-o", tmp_path / "out.pb.gz", "--",
                           build("hoard.c"), "leak", "100", "wait"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recording:
        print(file=recording.stdin, flush=True)
        assert [recording.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        recording.send_signal(signal.SIGINT)
        wait_for((tmp_path / "out.pb.gz").exists, "the profile")
    assert viewed(tmp_path / "out.pb.gz").matching(";keeps").total() == approx(100 * MB, rel=0.1)


def test_a_capture_keeps_its_stacks_across_windows(start_daemon, cgroup, build):
    daemon = start_daemon("--interval", "200ms", "--memory-growth")
    hoard = OnRequest(cgroup, build("hoard.c"), "forms", 1)
    leaker = OnRequest(cgroup, build("hoard.c"), "leak", 30)
    with MemoryMeter(daemon.process.pid) as meter:
        stacks = Stacks.parse(daemon.capture_during(lambda: (leaker(), hoard()), "--memory", "-p",
                                                    leaker.pid, "--format", "folded"))
    assert stacks.matching("^_start;.*;leak;keeps").total() == approx(30 * MB, rel=0.2)
    assert not stacks.marked() and not stacks.matching(";forms")
    assert meter.peak <= 64 * MIB


@pytest.mark.parametrize("limits", ["kernel-counts=1", "ring=4K\nkernel-counts=4"])
def test_no_byte_is_lost_with_tiny_tables(start_daemon, cgroup, build, limits):
    """All but the last gap of each CPU is counted."""
    daemon = start_daemon(config=f"[limits]\n{limits}\n")
    leaker = OnRequest(cgroup, build("hoard.c"), "leak", 30)
    faults = []

    def count_faults():
        before = int(Path(f"/proc/{leaker.pid}/stat").read_text().split()[9])
        leaker()
        faults.append(int(Path(f"/proc/{leaker.pid}/stat").read_text().split()[9]) - before)

    stacks = Stacks.parse(daemon.capture_during(count_faults, "--type", "faulted", "-p", leaker.pid,
                                                "--format", "folded"))
    assert stacks.total() == approx(faults[-1] * os.sysconf("SC_PAGESIZE"),
                                    abs=os.cpu_count() * 96 * 1024)


@pytest.fixture
def limit_memory(cgroup):
    """limit_memory(BYTES) gives a command that runs its arguments under that limit, in `cgroup`."""
    old = Path("/sys/fs/cgroup/memory") / cgroup.path.name
    if not (old.parent / "memory.limit_in_bytes").exists():
        def limit(size):
            (cgroup.path / "memory.max").write_text(str(size))
            (cgroup.path / "memory.swap.max").write_text("0")
            return ["env"]

        yield limit
        return

    def limit_in_old_hierarchy(size):
        (old / "memory.limit_in_bytes").write_text(str(size))
        (old / "memory.swappiness").write_text("0")
        return ["sh", "-c", f'echo $$ >{old}/cgroup.procs && exec "$@"', "sh"]

    old.mkdir()
    yield limit_in_old_hierarchy
    cgroup.close()
    old.rmdir()


@pytest.mark.parametrize("endpoint", ["push", "ingest"])
def test_after_a_kill_for_memory_the_history_and_the_server_name_the_cause(
        start_daemon, cgroup, build, limit_memory, pyroscope, endpoint):
    daemon = start_daemon("--memory-growth", "--interval", "300ms", "--url", pyroscope.url,
                          config=f"[push]\nendpoint = {endpoint}\n")
    victim = cgroup.child("shop.service").start(*limit_memory(300 * MB), build("hoard.c"), "grows")
    assert victim.wait() == -signal.SIGKILL

    asked = ("dump", "--socket", daemon.socket, "--type", "faulted", "--service", "shop")
    report = json.loads(smolder(*asked, "--format", "json").stdout)
    assert report["rows"][0]["function"] == "grows"
    assert report["rows"][0]["self"] == approx(300 * MB, rel=0.05)
    assert re.search(r"MiB/s.*\n(.*\n)*.* \d+\.\d{3} .*#", smolder(*asked, "--format",
                                                                   "timeline").stdout)
    windows = get(daemon, "/v1/timeline?type=faulted").json()["windows"]
    assert sum(each["rates"].get("shop", 0) * each["duration_ms"] / 1000 * MIB
               for each in windows) == approx(report["total"], rel=0.02)
    wait_for(lambda: pyroscope.stacks("shop", MEMORY_TYPE).total() == report["total"], "the pushes")
    assert Stacks(pyroscope.stacks("shop", MEMORY_TYPE)).share(";main;grows") > 0.95


def hooks(daemon):
    infos = run("sh", "-c", f"cat /proc/{daemon.process.pid}/fdinfo/*", status=None).stdout
    return set(re.findall(r"tp_name:\s+(mm_page\w+)", infos))


def test_a_kind_that_is_off_has_no_hook_and_no_table(start_daemon, cgroup, build):
    daemon = start_daemon("--interval", "200ms")

    def table_bytes():
        return daemon.dump("--type", "self-memory").matching("open_events").total()

    empty = table_bytes()
    assert not hooks(daemon)
    daemon.reload("[sampling]\nmemory-growth = yes\n")
    assert hooks(daemon) == {"mm_page_alloc", "mm_page_free"} and table_bytes() > empty
    daemon.reload("")
    smolder("dump", "--socket", daemon.socket, "--memory", "-d", "1ms", status=None)
    assert not hooks(daemon) and table_bytes() == empty

    time.sleep(0.5)
    refusal = smolder("dump", "--socket", daemon.socket, "--type", "faulted", "--since", "100ms",
                      status=1).stderr
    assert "is kept under --memory-growth" in refusal


def test_another_tools_heap_profile_gets_none_of_our_notes(tmp_path, file):
    source = file('package main\nimport ("os"; "runtime"; "runtime/pprof")\nvar kept []byte\n'
                  "func main() { kept = make([]byte, 1<<24); runtime.GC(); "
                  "pprof.WriteHeapProfile(os.Stdout) }\n", "heap.go")
    heap = file(run("go", "run", source, errors=None).stdout)
    report = smolder("view", heap).stdout
    assert report.startswith("inuse_space: ") and "during the capture" not in report
