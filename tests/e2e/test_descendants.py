"""`-p PID` takes the descendants that exist already, in `record` and in the daemon's captures."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SMOLDER, Cgroup, Stacks, run, smolder, wait_for

BY_PID = ("--by", "pid", "--format", "folded", "--show-idle")


@pytest.fixture
def family(build, cgroup):
    def start(*arguments, inside=cgroup):
        master = inside.start(build("family.c"), *arguments, stdout=subprocess.PIPE)
        master.stdout.readline()
        return master

    return start


def members(cgroup):
    return set((cgroup.path / "cgroup.procs").read_text().split())


def pids_in(stacks):
    return {stack.split(";")[0].split()[-1] for stack in stacks}


def recorded(*flags):
    return Stacks.parse(smolder("record", *flags, *BY_PID).stdout)


@pytest.mark.parametrize("without", ["", "all"])
def test_a_distant_descendant_counts_and_a_sibling_does_not(monkeypatch, family, cgroup, without):
    monkeypatch.setenv("SMOLDER_WITHOUT", without)
    own = cgroup.child("own")
    master = family("line", 12, inside=own)
    family("line", 1)
    stacks = recorded("-p", master.pid, "-d", "300ms")
    assert stacks.share(";serve") > 0.9
    assert pids_in(stacks) <= members(own)


def test_hundreds_of_sleeping_workers_are_all_there(family, cgroup, start_daemon):
    master = family("sleep", 300)
    flags = ("-p", master.pid, "-d", "100ms", "--off-cpu")
    for stacks in recorded(*flags), start_daemon().dump(*flags, "--by", "pid", "--show-idle"):
        assert pids_in(stacks.matching(";await_work;")) == members(cgroup)
        assert len(members(cgroup)) == 301


def test_no_worker_is_lost_that_is_forked_as_the_capture_starts(family, cgroup, start_daemon):
    daemon = start_daemon()
    daemon.dump("-d", "10ms", "--off-cpu")  # loads the programs, so that the next starts at once

    def await_the_last():
        wait_for(lambda: len(members(cgroup)) == 402, "the workers")

    master = family("breed", 400)
    stacks = Stacks.parse(daemon.capture_during(await_the_last, "-p", master.pid, "--off-cpu",
                                                *BY_PID))
    assert pids_in(stacks) == members(cgroup)


def test_a_capture_shows_no_descendant_that_the_daemon_does_not_watch(family, cgroup, start_daemon):
    daemon = start_daemon(config="[targets]\nexclude-cgroup = */private\n")
    master = family("sleep", 3)
    excluded, outside, watched = members(cgroup) - {str(master.pid)}
    elsewhere = Cgroup.create()
    try:
        (cgroup.child("private").path / "cgroup.procs").write_text(excluded)
        (elsewhere.path / "cgroup.procs").write_text(outside)
        stacks = daemon.dump("-p", master.pid, "-d", "200ms", "--off-cpu", "--by", "pid",
                             "--show-idle")
    finally:
        elsewhere.close()
    assert pids_in(stacks) == {str(master.pid), watched}


def test_record_leaves_itself_out_of_its_own_shell():
    script = ('sleep 60 >&- 2>&- & "$0" record -p $$ -d 200ms --off-cpu --show-idle --by process '
              "--format folded; kill $!")
    stacks = Stacks.parse(run("bash", "-c", script, SMOLDER).stdout)
    assert {stack.split(";")[0].split()[-1] for stack in stacks} == {"bash", "sleep"}


def test_record_ends_with_the_named_process_while_its_workers_go_on(family, cgroup, tmp_path):
    master = family("line", 2)
    output = tmp_path / "out.folded"
    recording = cgroup.start(SMOLDER, "record", "-p", master.pid, "-o", output)

    def is_waiting():
        fds = Path(f"/proc/{recording.pid}/fdinfo")
        return f"Pid:\t{master.pid}\n" in run("grep", "-rs", "Pid", fds, status=None).stdout

    wait_for(is_waiting, "the recording's start")
    os.kill(master.pid, signal.SIGKILL)
    assert recording.wait(timeout=60) == 0
    assert output.exists() and len(members(cgroup)) == 2


def test_too_long_a_list_points_to_the_parent():
    assert "Give their parent's" in smolder("record", "-p", "1," * 300, status=2).stderr
