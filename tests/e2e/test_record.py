"""`smolder record` on real programs: whole stacks, true shares, and how it starts and ends."""
import os
import pty
import re
import signal
import subprocess

import pytest

from harness import (KNOWN_TYPES, SMOLDER, Stacks, assert_agrees_with_getrusage, free_port, record,
                     run, smolder, wait_for)


def ledger(result):
    line = re.search(r"(\d+) samples: (\d+) complete, (\d+) truncated, (\d+) incomplete, "
                     r"(\d+) overflow", result.stderr)
    return [int(number) for number in line.groups()]


def test_a_program_without_frame_pointers_is_whole(build):
    stacks = record(build("chain.c"), 0.3)
    assert stacks.share(r"^_start;.*;main;a;b;c(;|$)") > 0.95
    assert ledger(stacks.result)[0] == sum(ledger(stacks.result)[1:]) == stacks.total()


def test_through_a_libc_callback_and_into_the_kernel(build):
    stacks = record(build("callback.c"), 0.3)
    assert stacks.share(r"^_start;.*;main;a;[^;]*qsort.*;b;c;[^;]*read.*;vfs_read_\[k\]") > 0.9


def test_redis_is_whole_from_its_start():
    port = free_port()
    script = (f"redis-server --bind 127.0.0.1 --port {port} --save '' & "
              f"until redis-cli -p {port} ping; do sleep 0.05; done; "
              f"redis-benchmark -p {port} -q -n 15000 -t set,get,lpush,lrange_100; kill $!; wait")
    stacks = record("bash", "-c", script, flags=["--by", "process"])
    stacks = stacks.matching("^redis-(server|check)")
    assert stacks.total() > 200
    assert stacks.whole_share() >= 0.995
    assert stacks.share("main;aeMain;") > 0.8


def test_shares_and_total_are_true(build):
    stacks = assert_agrees_with_getrusage(f"{build('split.c')} 2")
    assert stacks.share(";most") == pytest.approx(0.7, abs=0.03)
    assert stacks.share(";rest") == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("ending, status", [("exit 7", 7), ("kill -TERM $$", 143)])
def test_exits_as_the_command_did(build, ending, status):
    assert record("sh", "-c", f"{build('chain.c')} 0.05; {ending}", status=status).matching("a;b;c")


def test_exits_as_the_command_did_though_started_with_sigchld_ignored():
    run("env", "--ignore-signal=CHLD", SMOLDER, "record", "--", "sh", "-c", "exit 7", status=7)


def test_a_command_too_short_to_sample_still_gets_its_file_and_status():
    assert record("false", flags=["-F", 1], status=1).total() <= 1
    assert record("true", flags=["-F", 1]).total() <= 1


def test_the_command_keeps_its_flags_streams_and_signals():
    result = record("sh", "-c", 'cat; echo "$@"; grep SigBlk /proc/self/status', "sh", "-F", "--",
                    input="typed\n").result
    assert result.stdout == "typed\n-F --\nSigBlk:\t0000000000000000\n"


def test_errors_name_their_cause(tmp_path):
    assert "cannot run /none: No such file" in smolder("record", "--", "/none", status=1).stderr
    assert "--frequncy" in smolder("record", "--frequncy", "9", status=2).stderr
    assert "no process with the PID 4194303" in smolder("record", "-p", 4194303, status=1).stderr
    result = smolder("record", "--cgroup", tmp_path, "--", "touch", tmp_path / "ran", status=1)
    assert "is not a folder of the cgroup v2 mount" in result.stderr
    result = smolder("record", "--type", "cups", "--", "touch", tmp_path / "ran", status=2)
    assert f'no sample type "cups". {KNOWN_TYPES}' in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flags, cause", [
    ("--service chian", '"chian"'), ("--by thraed", '"thraed"'), ("--focus nowhere", "--focus"),
    ("-o /dev/full", "No space left"),
])
def test_a_recording_that_cannot_be_shown_is_kept(build, tmp_path, flags, cause):
    result = smolder("record", *flags.split(), "--", build("chain.c"), 0.3, status=1,
                     env={**os.environ, "TMPDIR": str(tmp_path)})
    [kept] = tmp_path.iterdir()
    assert cause in result.stderr and f"smolder view {kept}\n" in result.stderr
    assert kept.stat().st_mode & 0o777 == 0o600
    assert ";main;a;b;c" in smolder("view", kept, "--by", "thread", "--format", "folded").stdout


def test_a_running_process_is_followed_with_its_threads_and_no_other(build, cgroup):
    target = cgroup.start(build("crowd.c"), "threads", 3, 30)
    cgroup.start(build("chain.c"), 30)
    wait_for(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 4, "the threads")
    stacks = Stacks.parse(smolder("record", "-p", target.pid, "-d", "500ms", "--by", "pid,thread",
                                  "--format", "folded").stdout)
    assert stacks.share(rf"^[^;]*{target.pid}[^;]*;[^;]*worker-\d[^;]*;.*;work") > 0.98
    assert not stacks.matching("a;b;c")


def test_a_cgroup_is_followed_while_the_command_runs(build, cgroup):
    cgroup.child("below").start(build("chain.c"), 30)
    stacks = record(build("split.c"), 0.3, flags=["--cgroup", cgroup.path])
    assert stacks.share("main;a;b;c") > 0.95
    assert not stacks.matching(";most")


def test_shows_progress_on_a_terminal_and_ctrl_c_writes_the_profile(build, tmp_path):
    terminal, theirs = pty.openpty()
    command = ["setsid", "--ctty", SMOLDER, "record", "-o", tmp_path / "out.folded", "--",
               build("chain.c"), "60"]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs) as process:
        shown = b""
        while not re.search(rb"Recording: \d+ s, \d{3,} samples", shown):
            shown += os.read(terminal, 4096)
        os.write(terminal, b"\x03")
        assert process.wait(timeout=30) == 128 + signal.SIGINT
    assert Stacks.parse((tmp_path / "out.folded").read_text()).share("main;a;b;c") > 0.9


def test_timers_are_never_refreshed(build, tmp_path):
    """PERF_EVENT_IOC_REFRESH has frozen Linux 6.16 and 6.17."""
    run("strace", "-f", "--seccomp-bpf", "-e", "trace=ioctl", "-o", tmp_path / "calls",
        SMOLDER, "record", "--", build("chain.c"), 0.2)
    requests = set(re.findall(r"PERF_EVENT_IOC_\w+", (tmp_path / "calls").read_text()))
    assert "PERF_EVENT_IOC_ENABLE" in requests and "PERF_EVENT_IOC_REFRESH" not in requests
