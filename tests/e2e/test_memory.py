"""The tables share one memory limit: none is full while it has room, and together they keep it."""
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from control_client import get
from harness import ROOT, WORKLOADS, Stacks, run, smolder
from large_programs import replayed_files, stacks_by_service, start_large_programs
from memory_meter import MIB, MemoryMeter
from symbolize import LIBC

QUERIES = ["/v1/profile?reverse&format=html", "/v1/profile?format=pprof", "/v1/timeline",
           "/v1/profile?format=tree&by=thread", "/v1/windows", "/v1/status"]


@pytest.mark.alone
@pytest.mark.wide
def test_large_programs_side_by_side_are_whole(cgroup, start_daemon, tmp_path):
    daemon = start_daemon()
    with MemoryMeter(daemon.process.pid) as meter:
        services = start_large_programs(cgroup, tmp_path)
        for name, stacks in stacks_by_service(daemon, services, 1000, timeout=240).items():
            assert stacks.whole_share() >= 0.99, (name, stacks.marked())
    assert daemon.status()["tables"]["row_pool"]["used"] > 8 * MIB
    assert meter.peak <= 64 * MIB


def fill_every_table(cgroup, build, folder):
    """Deep and ever-new stacks, waits, large new files with and without DWARF, and new code."""
    cgroup.child("tree.service").start(build("deep_tree.c"), 400)
    cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
    for number in range(24):
        (folder / str(number)).mkdir()
        for original in cc1, LIBC:
            shutil.copy(original, folder / str(number))
    cgroup.child("files.service").start("sh", "-c", f"""while :; do for n in $(seq 0 23); do
        LD_LIBRARY_PATH={folder}/$n {folder}/$n/cc1 -quiet -O2 -o /dev/null {folder}/tree.i
        done; done""")
    cgroup.child("code.service").start("python3", WORKLOADS / "python_new_code.py")


@pytest.mark.alone
def test_with_every_table_full_and_queries_running_the_limit_holds(cgroup, start_daemon, build,
                                                                   tmp_path, pyroscope):
    run("gcc", "-D_GNU_SOURCE", "-E", "-o", tmp_path / "tree.i", WORKLOADS / "shapes.c")
    daemon = start_daemon("-F", 2000, "--interval", "3s", "--off-cpu", "--url", pyroscope.url)
    done = threading.Event()

    def keep_asking(route):
        statuses = []
        while not done.wait(0.2):
            statuses.append(get(daemon, route, timeout=300).status)
        return statuses

    with MemoryMeter(daemon.process.pid) as meter, ThreadPoolExecutor(len(QUERIES)) as pool:
        fill_every_table(cgroup, build, tmp_path)
        askers = [pool.submit(keep_asking, route) for route in QUERIES]
        try:
            captured = smolder("dump", "--socket", daemon.socket, "-d", "20s", "-F", 2000,
                               "--format", "folded", timeout=300)
        finally:
            done.set()
        answers = [asker.result() for asker in askers]

    print(f"peak {meter.peak / MIB:.1f} MiB", daemon.status()["samples"])
    assert meter.peak <= 64 * MIB
    assert meter.peak > 40 * MIB, "the load did not press on the limit"
    assert all(200 in statuses and set(statuses) <= {200, 429} for statuses in answers), answers
    assert "Thinned" in captured.stderr
    assert not Stacks.parse(captured.stdout).matching(";other$")
    assert not daemon.dump().matching(";other$")


def test_a_capture_beside_a_long_job_is_thinned_and_loses_no_sample(tmp_path):
    replay = run(ROOT / "build/tests/tools/replay_capture", tmp_path / "c.pb.gz", 2, 997, 16,
                 *replayed_files(), env={**os.environ, "LONG_JOB": "1"})
    figures = json.loads(replay.stdout)
    assert figures["complete"] == figures["samples"]
    assert "Thinned" in smolder("view", tmp_path / "c.pb.gz").stdout
