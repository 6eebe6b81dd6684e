"""Probes never hurt their target, leave nothing behind, and go only where they may."""
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from control_client import get
from harness import SMOLDER, Daemon, run, smolder, wait_for
from on_request import OnRequest, changed_code

NOBODY = 65534


@pytest.fixture(scope="module")
def timed(build):
    return build("timed.cc", compiler="g++")


@pytest.mark.parametrize("without", ["", "many-probes"])
def test_only_the_chosen_process_has_probes_and_none_outlasts_sigkill(cgroup, timed, without):
    chosen, other = (cgroup.start(timed, "steady") for _ in range(2))
    with subprocess.Popen([SMOLDER, "record", "--time", "known", "-p", str(chosen.pid)],
                          env={**os.environ, "SMOLDER_WITHOUT": without}) as recording:
        try:
            wait_for(lambda: changed_code(chosen.pid) == 2, "both probes")
            assert changed_code(other.pid) == 0
        finally:
            recording.send_signal(signal.SIGKILL)
    wait_for(lambda: changed_code(chosen.pid) == 0, "the probes to go")
    assert chosen.poll() is None


def test_none_outlasts_a_capture_or_its_client(start_daemon, cgroup, timed):
    daemon = start_daemon()
    target = cgroup.start(timed, "steady")
    asked = ["dump", "--socket", daemon.socket, "--time", "known", "-p", str(target.pid)]
    assert "  known\n" in smolder(*asked, "-d", "200ms").stdout
    assert changed_code(target.pid) == 0
    with subprocess.Popen([SMOLDER, *asked, "-d", "1m"]) as client:
        try:
            wait_for(lambda: changed_code(target.pid), "the probes")
        finally:
            client.kill()
    wait_for(lambda: changed_code(target.pid) == 0, "the probes to go")


def test_a_process_under_a_strict_seccomp_filter_lives(timed):
    report = smolder("record", "--time", "known", "--", timed, "confined").stdout
    assert re.search(r"\n +100 .*  known\n", report), report


@pytest.mark.alone
def test_a_function_too_hot_ends_the_capture_and_the_command_goes_on(timed):
    said = smolder("record", "--time", "does_nothing", "--", timed, "hot", 2500).stdout
    assert re.search(r"\((\d+\.\d ms|1\.\d+ s)\).*Too hot to probe, so the capture ended "
                     r"early.*finished", said, re.S), said


@pytest.mark.alone
def test_so_does_one_whose_thread_gets_little_of_its_cpu(cgroup, timed):
    for _ in range(3):
        cgroup.start("taskset", 1, "sh", "-c", "while :; do :; done")
    target = cgroup.start("taskset", 1, timed, "hot", 600_000)
    wait_for(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(timed), "its start")
    assert "Too hot" in smolder("record", "--time", "does_nothing", "-p", target.pid, "-d",
                                "20s").stdout


def test_a_program_that_may_move_its_code_gets_no_probes_as_it_starts(build):
    """Its copy of a breakpoint would kill it."""
    program = build("moved_text.c", "-Dmove=move_text_to_huge_pages", "-fno-inline")
    refusal = smolder("record", "--time", "outer", "--", program, 0.1, "text", status=1).stderr
    assert "can move its code to huge pages" in refusal and "give -p" in refusal


@pytest.mark.alone
def test_an_allocator_too_hot_ends_a_capture_of_the_daemon(start_daemon, cgroup):
    daemon = start_daemon()
    target = cgroup.start("perl", "-e", "while (1) { my $row = 'x' x 100; undef $row }")
    result = smolder("dump", "--socket", daemon.socket, "--type", "alloc_space", "-p", target.pid,
                     "-d", "5m", "--format", "folded", timeout=60)
    assert "Too hot to probe" in result.stderr
    assert changed_code(target.pid) == 0


@pytest.fixture
def open_folder():
    """One that any user can enter."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def test_a_user_probes_only_their_own_processes(open_folder, cgroup, timed):
    client, program = (shutil.copy(each, open_folder) for each in (SMOLDER, timed))
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    own = cgroup.start(*as_nobody, program, "steady")
    roots = OnRequest(cgroup, program, "lengths", 1)
    daemon = Daemon(open_folder, cgroup)
    try:
        daemon.socket.chmod(0o666)
        asked = [*as_nobody, client, "dump", "--socket", daemon.socket, "-d", "200ms"]
        for flags in ["--time", "known"], ["--alloc"]:
            refusal = run(*asked, *flags, "-p", roots.pid, status=1).stderr
            assert f"process {roots.pid} is another user's" in refusal and "need root" in refusal
        assert "  known\n" in run(*asked, "--time", "known", "-p", own.pid).stdout
    finally:
        daemon.stop()


def test_a_descendant_that_is_another_users_gets_none(open_folder, cgroup, timed):
    client, program = (shutil.copy(each, open_folder) for each in (SMOLDER, timed))
    as_nobody = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    parent = cgroup.start("sh", "-c", f"{program} steady & exec {as_nobody} {program} steady")
    daemon = Daemon(open_folder, cgroup)
    try:
        daemon.socket.chmod(0o666)
        report = run(*as_nobody.split(), client, "dump", "--socket", daemon.socket, "-d", "200ms",
                     "--time", "known", "--by", "pid", "-p", parent.pid).stdout
    finally:
        daemon.stop()
    assert "Descendants that are another user's got no probes (1 in all)" in report
    assert re.findall(r"s +(\d+)\n +\d+ .*   known\n", report) == [str(parent.pid)], report


@pytest.mark.parametrize("flags, cause", [
    (["--alloc"], "only for chosen processes"),
    (["--time", "main"], "only for chosen processes"),
    (["--memory", "--off-cpu"], "--off-cpu or of --memory, not both"),
    (["--time", "", "-p", "1"], "not the name of a function"),
    (["--time", "a\nb", "-p", "1"], "not the name of a function"),
    (["--time", "--", "true"], "not the name of a function"),
    (["--type", "time", "-p", "1"], "needs --time FUNCTION"),
    ([*(f"--time=f{number}" for number in range(65)), "-p", "1"], "at most 64 names"),
])
def test_a_wrong_request_is_refused_before_anything_is_loaded(flags, cause):
    assert cause in smolder("record", *flags, status=2).stderr


def test_the_route(start_daemon, cgroup, timed):
    daemon = start_daemon()
    target = cgroup.start(timed, "steady")
    route = f"/v1/capture?duration=200ms&pid={target.pid}&format=json"
    assert get(daemon, f"{route}&time=known").json()["rows"][0]["calls"] > 0
    assert get(daemon, f"{route}&time=unknown").status == 404
    assert get(daemon, "/v1/capture?alloc").status == 400
    too_many = get(daemon, f"{route}&time=*")
    assert too_many.status == 400 and "limit of 4096 probes" in too_many.text
    assert get(daemon, f"{route}&time=known").json()["rows"][0]["calls"] > 0
