"""Processes that are short, many, or on file systems that come and go."""
import gzip
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import SMOLDER, Stacks, record, run, wait_for

WHOLE = r"_start;.*;main;a;b;c"


def open_files(daemon):
    links = []
    for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        try:
            links.append(os.readlink(fd))
        except FileNotFoundError:
            pass
    return links


def wait_until_open_once(daemon, path):
    """A file has a second descriptor while it is on loan to the symbolizer."""
    wait_for(lambda: open_files(daemon).count(str(path)) == 1, "one descriptor for the file")


def table(daemon, name):
    return daemon.status()["tables"][name]


def record_in_pid_namespace(*arguments):
    result = run("unshare", "--pid", "--fork", "--mount-proc", SMOLDER, "record", "--format",
                 "folded", *arguments)
    assert "PID namespace" in result.stderr
    return Stacks.parse(result.stdout)


def test_500_short_processes_are_whole_named_and_their_own_service(build):
    loop = f"for i in $(seq 250); do {build('chain.c')} 0.02; done"
    stacks = record("bash", "-c", f"{loop} & {loop}; wait", flags=["--by", "service"])
    assert stacks.whole_share() >= 0.99
    assert stacks.share(f"^chain;{WHOLE}") > 0.75
    assert stacks.matching("a;b;c") == stacks.matching("^chain;.*a;b;c")
    assert stacks.matching("^chain;.*do_exit")
    assert stacks.share("^(kernel|unknown);") < 0.005


def test_a_short_command_never_seen_before(build, tmp_path):
    program = shutil.copy(build("chain.c"), tmp_path)
    stacks = record("sh", "-c", f"{program} 0.3; rm {program}")
    assert stacks.whole_share() >= 0.99
    assert stacks.share(WHOLE) > 0.9


def test_a_program_overwritten_in_place_never_lends_its_names(build, tmp_path):
    program = shutil.copy(build("chain.c"), tmp_path)
    stacks = record("sh", "-c", f"{program} 0.2; cat {build('split.c')} > {program}")
    assert not stacks.matching(";most|;rest")
    assert "overwritten" in stacks.result.stderr


def test_eight_named_threads_are_one_service(build):
    stacks = record(build("crowd.c"), "threads", 8, 0.05, flags=["--by", "service,thread"])
    assert stacks.share("^crowd;") == 1
    assert len({re.search(r"worker-\d", stack)[0] for stack in stacks.matching("worker-")}) == 8


def test_a_reused_pid_inherits_nothing_and_is_the_namespaces_own(build):
    stacks = record_in_pid_namespace("--by", "pid", "--", build("crowd.c"), "same-pid", 2, 0.1)
    first, second = stacks.matching(";work"), stacks.matching(";other_work")
    assert {re.sub(r"[^\d#]", "", stack.split(";")[0]) for stack in first | second} == {
        "5000", "5000#2"}
    assert not {stack.split(";")[0] for stack in first} & {stack.split(";")[0] for stack in second}


def test_200_forked_workers_share_one_table_and_one_descriptor(build, cgroup, start_daemon):
    daemon = start_daemon("-F", 997)
    program = build("crowd.c")
    cgroup.start(program, "forks", 200, 0.003, stdin=subprocess.PIPE)
    wait_for(lambda: daemon.dump().matching("run_forks;work|main;work").total() > 400, "samples")
    wait_until_open_once(daemon, program)
    assert table(daemon, "known_files")["used"] < 15


def test_ever_new_binaries_leave_nothing_behind(build, cgroup, start_daemon, tmp_path):
    daemon = start_daemon("-F", 2000, "--interval", "500ms",
                          config="[limits]\nmemory=16M\nopen-files=64\nrow-pool=1M\n")
    before = len(open_files(daemon))
    loop = (f"for i in $(seq 1000); do cp {build('chain.c')} {tmp_path}/p$i; "
            f"{tmp_path}/p$i 0.001; rm {tmp_path}/p$i; done")
    for worker in [cgroup.start("bash", "-c", loop.replace("p$i", f"{name}$i")) for name in "pq"]:
        while worker.poll() is None:
            assert len(open_files(daemon)) < before + 2 * 64 + 20
            time.sleep(0.1)
    wait_for(lambda: len(open_files(daemon)) <= before + 4, "descriptors to close")
    assert table(daemon, "known_files")["used"] <= table(daemon, "known_files")["limit"]

    wait_for(lambda: not daemon.status()["notes"], "the series to make room")
    cgroup.child("new.service").start(build("split.c"), 0.3).wait()
    assert daemon.dump("--service", "new").share("_start;.*;main;(most|rest)") > 0.9


def test_an_evicted_table_loads_again(build, cgroup, start_daemon, tmp_path):
    daemon = start_daemon("-F", 997, config="[limits]\nrow-pool=4K\n")
    program = build("chain.c", "-static", compiler="musl-gcc")
    copies = [shutil.copy(program, tmp_path / f"copy{i}") for i in range(12)]
    for copy in copies:
        cgroup.start(copy, 0.03).wait()
    cgroup.child("again.service").start(copies[0], 0.2).wait()
    again = daemon.dump("--service", "again")
    assert again.whole_share() > 0.99 and again.share("main;a;b;c") > 0.9
    pool = table(daemon, "row_pool")
    assert pool["limit"] / 2 < pool["used"] <= pool["limit"]


@pytest.fixture
def mount_point(tmp_path):
    folder = tmp_path / "mount"
    folder.mkdir()
    yield folder
    run("umount", "--lazy", folder, status=None)


def test_a_file_on_overlayfs_has_the_path_that_its_process_sees(build, mount_point, tmp_path):
    (tmp_path / "empty").mkdir()
    layers = f"lowerdir={build('chain.c').parent}:{tmp_path}/empty"
    run("mount", "-t", "overlay", "-o", layers, "none", mount_point)
    run(SMOLDER, "record", "-o", tmp_path / "out.pb.gz", "--", mount_point / "chain", 0.1)
    profile = gzip.decompress((tmp_path / "out.pb.gz").read_bytes())
    assert bytes(mount_point / "chain") in profile and profile.count(b"/chain") == 1


def test_a_mount_is_let_go_after_its_program_ends(build, cgroup, start_daemon, mount_point):
    daemon = start_daemon("-F", 997, "--interval", "1s")
    run("mount", "-t", "tmpfs", "none", mount_point)
    cgroup.start(shutil.copy(build("chain.c"), mount_point), 0.2).wait()
    windows = daemon.status()["history"]["windows"]

    def is_unmounted():
        is_due = daemon.status()["history"]["windows"] > windows + 2
        return run("umount", mount_point, status=0 if is_due else None).returncode == 0

    wait_for(is_unmounted, "umount")
    assert daemon.dump().share(WHOLE) > 0.9


def test_a_mount_is_let_go_while_its_file_runs_on_elsewhere(build, cgroup, start_daemon,
                                                            mount_point):
    daemon = start_daemon("-F", 199, "--interval", "500ms")
    program = build("chain.c")
    run("mount", "--bind", program.parent, mount_point)
    first = cgroup.start(mount_point / program.name, 60)
    wait_for(lambda: str(mount_point / program.name) in open_files(daemon), "the first sample")
    cgroup.start(program, 60)
    first.kill()
    first.wait()
    wait_for(lambda: run("umount", mount_point, status=None).returncode == 0, "umount")
    wait_until_open_once(daemon, program)
    wait_for(lambda: daemon.status()["samples"]["taken"] > 150, "samples past the starts")
    assert daemon.dump().share(WHOLE) > 0.9


def test_a_paused_file_system_holds_up_no_other_service(build, cgroup, start_daemon, mount_point):
    source = build("chain.c").parent
    server = subprocess.Popen(["bindfs", "-f", source, mount_point])
    try:
        wait_for((mount_point / "chain").exists, "the mount")
        stuck = cgroup.child("stuck.service").start(mount_point / "chain", 60)
        wait_for(lambda: int(Path(f"/proc/{stuck.pid}/stat").read_text().split()[13]) > 5, "a spin")
        server.send_signal(signal.SIGSTOP)
        daemon = start_daemon("-F", 199, "--interval", "500ms")
        cgroup.child("fine.service").start(build("split.c"), 60)
        wait_for(lambda: daemon.status()["history"]["windows"] >= 3, "windows")

        assert daemon.dump("--service", "fine").share("_start;.*;main;(most|rest)") > 0.9
        assert daemon.dump("--service", "stuck").share(r"chain\+0x") > 0.9
        assert "does not answer" in str(daemon.status()["files"])
    finally:
        server.send_signal(signal.SIGCONT)
        server.terminate()
        server.wait()
