"""The daemon's life: privileges, signals, systemd's protocol and `smolder check`."""
import json
import os
import re
import resource
import shutil
import signal
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import SMOLDER, run, smolder, wait_for
from pyroscope import Pyroscope

CAPABILITIES = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore"]
NOBODY = 65534
SPINNER = "main;a;b;c"


@pytest.fixture
def spinner(build, cgroup):
    return cgroup.child("web.service").start(build("chain.c"), 600)


@pytest.fixture
def home():
    """A folder of the user nobody, with a copy of the program."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        shutil.copy(SMOLDER, folder)
        yield Path(folder)


def as_nobody(home, capabilities, command, *flags):
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs",
            f"--inh-caps={granted}", f"--ambient-caps={granted}", f"--bounding-set={granted}",
            home / "smolder", command, "-c", "/dev/null", "--state-dir", home / "state",
            "--socket", home / "sock", *flags]


def spun(daemon):
    return daemon.dump().matching(SPINNER).total()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_pushes_the_open_window(start_daemon, pyroscope, spinner, how):
    daemon = start_daemon("--url", pyroscope.url, "--interval", "10m", "--label", "env=test")
    wait_for(lambda: spun(daemon), "samples")
    assert not pyroscope.profiles
    assert daemon.stop(how) == 0

    [profile] = pyroscope.stored("web")
    assert any(SPINNER in stack for stack in profile.pprof.stacks())
    assert profile.labels.items() >= {"env": "test", "unit": "web.service", "profiler": "smolder",
                                      "hostname": socket.gethostname()}.items()
    assert not daemon.socket.exists()


def test_with_the_server_down_dumps_go_on_and_the_daemon_stops(start_daemon, pyroscope, spinner):
    pyroscope.stop()
    daemon = start_daemon("--url", pyroscope.url, "--interval", "200ms")
    wait_for(lambda: daemon.status()["push"]["pending"] >= 2, "a backlog")
    so_far = spun(daemon)
    wait_for(lambda: spun(daemon) > so_far, "more samples")
    assert daemon.stop() == 0


def test_a_reload_keeps_the_open_window(start_daemon, pyroscope, spinner):
    daemon = start_daemon("--label", "from=flag", config="[sampling]\ninterval = 10m\n")
    wait_for(lambda: spun(daemon) >= 10, "samples")
    spinner.kill()
    spinner.wait()
    samples = spun(daemon)

    daemon.reload(f"[sampling]\ninterval = 200ms\n[push]\nurl = {pyroscope.url}\n"
                  "[labels]\nfrom = file\nnew = yes\n[limits]\nring = 1M\n")
    [profile] = wait_for(lambda: pyroscope.stored("web"), "the push")
    assert (profile.labels["from"], profile.labels.get("new")) == ("flag", None)
    pushed = sum(ns for stack, ns in profile.pprof.stacks().items() if SPINNER in stack)
    assert pushed == pytest.approx(samples * 1e9 / 49, rel=0.001)
    assert "restart the daemon to apply: ring" in daemon.log()


def test_a_label_added_within_a_window_makes_a_series_of_its_own(start_daemon, pyroscope, spinner):
    """The server keeps one profile for each series and time."""
    good = f"[sampling]\ninterval = 10m\n[push]\nurl = {pyroscope.url}\n"
    daemon = start_daemon("--label", "from=flag", config=good)
    wait_for(lambda: spun(daemon), "samples")
    daemon.reload(good + "[labels]\nfrom = file\nnew = yes\n")
    before = spun(daemon)
    wait_for(lambda: spun(daemon) > before, "more samples")
    assert daemon.stop() == 0
    assert {(profile.labels["from"], profile.labels.get("new"))
            for profile in pyroscope.stored("web")} == {("flag", None), ("flag", "yes")}


def test_a_bad_file_leaves_the_old_settings(start_daemon, pyroscope, spinner):
    good = f"[sampling]\ninterval = 200ms\n[push]\nurl = {pyroscope.url}\n"
    daemon = start_daemon(config=good + "[labels]\nv = old\n")
    daemon.reload(good + "[labels]\nv = new\na-b = c\n")
    assert f"{daemon.config}:7:" in daemon.log()
    daemon.reload(good + "token-file = missing\n[labels]\nv = new\n")
    assert daemon.log().count("the old settings stay") == 2

    now = time.time_ns()
    wait_for(lambda: any(p.pprof.time_ns > now for p in pyroscope.stored("web")), "a later push")
    assert {profile.labels["v"] for profile in pyroscope.stored("web")} == {"old"}


@pytest.mark.parametrize("change, cause", [("", "timer"), ("off-cpu = yes", "BPF")])
def test_a_reload_that_fails_halfway_changes_nothing(start_daemon, pyroscope, build, cgroup, change,
                                                     cause):
    """One more descriptor is enough to read the file, and too few for timers. Two for each CPU are
    enough for those, and too few to load the programs for waits."""
    daemon = start_daemon(config="[sampling]\ninterval = 10m\n")
    wait_for(lambda: daemon.status()["tables"]["row_pool"]["used"], "the vDSO's table")
    daemon.wait_for_no_client()
    pid = daemon.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    spare = 2 * os.cpu_count() + 1 if change else 1
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    free = sorted(set(range(len(used) + spare)) - used)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[spare - 1] + 1, limits[1]))
    daemon.reload(f"[sampling]\nfrequency = 99\ninterval = 100ms\n{change}\n"
                  f"[targets]\nexclude-unit = web\n[push]\nurl = {pyroscope.url}\n")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert "the old settings stay" in daemon.log() and cause in daemon.log()

    cgroup.child("web.service").start(build("chain.c"), 600)
    wait_for(lambda: spun(daemon) >= 20, "sampling to go on")
    status = daemon.status()
    assert (status["capture"]["frequency"], status["push"]["url"]) == (49, None)
    assert status["history"]["windows"] == 0
    assert not daemon.dump("--type", "offcpu")


def test_a_reload_without_a_url_keeps_the_backlog(start_daemon, pyroscope, spinner):
    pyroscope.stop()
    pushing = f"[push]\nurl = {pyroscope.url}\n"
    daemon = start_daemon("--interval", "200ms", config=pushing)
    wait_for(lambda: daemon.status()["push"]["pending"] >= 2, "a backlog")
    daemon.reload("")
    windows = daemon.status()["history"]["newest_ms"]
    wait_for(lambda: daemon.status()["history"]["newest_ms"] > windows, "another window")
    spinner.kill()
    push = daemon.status()["push"]
    assert push["pending"] >= 2 and not push["expired"]
    assert f"{push['pending']} pending" in smolder("status", "--socket", daemon.socket).stdout

    pyroscope.start()
    daemon.reload(pushing)
    wait_for(lambda: sum(p.pprof.time_ns < windows * 10**6
                         for p in pyroscope.stored(type_id=None)) >= push["pending"], "the backlog")


def test_status_names_a_clock_that_is_ahead(start_daemon, pyroscope, spinner):
    pyroscope.clock_offset = -7200
    daemon = start_daemon("--url", pyroscope.url, "--interval", "200ms", "--max-backoff", "100ms")
    wait_for(lambda: "ahead of the server's by 1.83 h"
             in smolder("status", "--socket", daemon.socket).stdout, "the note")
    pyroscope.clock_offset = 0
    wait_for(lambda: "clock" not in str(daemon.status()), "the note to go")
    assert not daemon.status()["push"]["expired"]


def test_a_daemon_without_room_is_not_taken_for_none(start_daemon):
    """Each command is run several times, because the refusal can meet it at any of three steps."""
    daemon = start_daemon(config="[control]\nmax-clients = 1\n")
    daemon.wait_for_no_client()
    with ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.socket))
        for command in [["status"], ["targets"], ["dump"], ["dump", "-d", "1s"]] * 5:
            result = smolder(*command, "--socket", daemon.socket, status=1)
            assert "has no room for another client" in result.stderr
    daemon.stop(signal.SIGKILL)
    message = smolder("status", "--socket", daemon.socket, status=1).stderr
    assert "no daemon listens" in message and "Connection refused" in message


def test_systemd_hears_of_each_stage(start_daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(30)

        def expect(message):
            deadline = time.monotonic() + 30
            while message not in manager.recv(4096).decode().split("\n"):
                assert time.monotonic() < deadline, message

        daemon = start_daemon("--interval", "200ms", env={
            **os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "800000"})
        expect("READY=1")
        for _ in range(4):
            expect("WATCHDOG=1")
        daemon.process.send_signal(signal.SIGHUP)
        expect("RELOADING=1")
        expect("READY=1")
        daemon.process.terminate()
        expect("STOPPING=1")
        assert daemon.process.wait(timeout=30) == 0


def test_without_privilege_one_line_names_the_remedy(home):
    [line] = run(*as_nobody(home, [], "daemon"), status=1).stderr.splitlines()
    assert "CAP_BPF" in line and "Run as root" in line


@pytest.mark.parametrize("dropped", CAPABILITIES)
def test_a_missing_capability_is_named(home, dropped):
    kept = [name for name in CAPABILITIES if name != dropped]
    [line] = run(*as_nobody(home, kept, "daemon"), status=1).stderr.splitlines()
    assert f": CAP_{dropped.upper()} is missing" in line


def test_the_kernels_version_decides_nothing(cgroup):
    said = run("setarch", "--uname-2.6", SMOLDER, "check", "--cgroup", cgroup.path).stdout
    assert re.search(r"^ok +kernel +2\.6\.", said, re.MULTILINE)


def test_a_kernel_that_was_not_examined_is_not_called_ok(tmp_path):
    (tmp_path / "bad.conf").write_text("nonsense")
    said = run(SMOLDER, "check", "-c", tmp_path / "bad.conf", status=1).stdout
    assert re.search(r"^warning +kernel .*not examined", said, re.MULTILINE)


def test_missing_btf_is_named(tmp_path):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    result = run("unshare", "--mount", "sh", "-c", hide, "sh", SMOLDER, "daemon", "-c", "/dev/null",
                 "--state-dir", tmp_path, status=1)
    [line] = result.stderr.splitlines()
    assert "CONFIG_DEBUG_INFO_BTF" in line


def test_the_units_capabilities_name_another_users_private_program(home, cgroup, build, tmp_path):
    program = Path(shutil.copy(build("chain.c"), tmp_path))
    program.chmod(0o700)
    cgroup.child("web.service").start(program, 600)
    daemon = cgroup.child("smolder.service").start(
        *as_nobody(home, [*CAPABILITIES, "sys_admin"], "daemon", "--cgroup", cgroup.path))

    def dump():
        assert daemon.poll() is None
        return smolder("dump", "--socket", home / "sock", "--format", "folded", status=None).stdout

    wait_for(lambda: any("_start;" in line and SPINNER in line for line in dump().splitlines()),
             "a whole, named stack")
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        permitted = (thread / "status").read_text().split("CapPrm:")[1].split()[0]
        assert not int(permitted, 16) >> 21 & 1, "CAP_SYS_ADMIN is still held"
    daemon.terminate()
    assert daemon.wait(timeout=60) == 0


def failures(result):
    report = json.loads(result.stdout)
    found = {item["name"]: item["detail"] for item in report["checks"]
             if item["status"] == "failed"}
    assert report["ok"] == (not found) == (result.returncode == 0)
    return found


def test_check_passes_here_and_leaves_no_trace(tmp_path, pyroscope):
    result = smolder("check", "-c", "/dev/null", "--url", pyroscope.url,
                     "--state-dir", tmp_path / "a/b", "--socket", tmp_path / "sock")
    passed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok ")]
    assert passed == ["configuration", "kernel", "btf", "lockdown", "capabilities", "cgroups",
                      "sampler", "state", "socket", "server"]
    assert pyroscope.requests and not pyroscope.profiles
    assert not list(tmp_path.iterdir())


def test_check_reports_every_failure(home):
    with Pyroscope(authorization="Bearer x") as guarded:
        found = failures(run(*as_nobody(home, [], "check", "--json", "--url", guarded.url,
                                        "--state-dir", "/usr/smolder"), status=1))
    assert found.keys() == {"capabilities", "state folder", "server"}
    assert "--state-dir" in found["state folder"]
    assert "401" in found["server"]
