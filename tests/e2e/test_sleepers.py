"""Threads that are asleep before an off-CPU capture begins have their runtimes' frames."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, Stacks, run, smolder, wait_for

PYTHON = ("/usr/bin/python3", "-B", WORKLOADS / "python_sleepers.py")
DIALECTS = pytest.mark.parametrize("without", ["", "all"], ids=["new", "old"])


def start_asleep(cgroup, *command):
    """Returns once no thread has run for a while. Those with capitals are a runtime's own."""
    def switches():
        return [re.findall(r"^State:\t(.)|^voluntary.*\t(\d+)", text, re.M)
                for text in map(Path.read_text, Path(f"/proc/{process.pid}/task").glob("*/status"))
                if re.match(r"Name:\t[a-z]", text)]

    def is_still():
        seen.append(switches())
        return seen[-1] == seen[-2] and all(thread[0][0] == "S" for thread in seen[-1])

    process = cgroup.start(*command, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "started\n"
    seen = [None]
    wait_for(is_still, "the sleep")
    return process


def start_napping(cgroup, build):
    sleeper = cgroup.start(build("waits.c"), "long", 600)
    wait_for(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text(), "the sleep")
    return sleeper


def record_asleep(process, without=""):
    """By a smolder that has read no file yet."""
    return Stacks.parse(smolder("record", "-p", process.pid, "-d", "50ms", "--off-cpu", "--by",
                                "thread", "--format", "folded",
                                env={**os.environ, "SMOLDER_WITHOUT": without}).stdout)


def assert_jobs(stacks, count):
    jobs = stacks.matching("^job_")
    assert jobs.matching(r"^(job_\d+);_*clone3?;.*;\1;.*futex") == jobs
    assert len({stack.split(";")[0] for stack in jobs}) == count


@DIALECTS
def test_python(cgroup, without):
    stacks = record_asleep(start_asleep(cgroup, *PYTHON, 20), without)
    assert stacks.matching("^python3").share(";_start;.*;<module>;rest;.*nanosleep") == 1, stacks
    assert_jobs(stacks, 20)


def test_threads_that_need_more_than_can_be_lent_at_once(cgroup, start_daemon):
    daemon = start_daemon(config="[limits]\nmemory=32M\n")
    start_asleep(cgroup, *PYTHON, 600)
    assert_jobs(daemon.dump("-d", "50ms", "--off-cpu", "--by", "thread"), 600)


def test_files_that_were_closed_for_want_of_samples_are_opened_again(cgroup, start_daemon, build):
    def open_files():
        return daemon.status()["tables"]["open_files"]["used"]

    daemon = start_daemon("--interval", "1s")
    unused = open_files()
    start_napping(cgroup, build)
    for _ in range(2):
        wait_for(lambda: open_files() <= unused, "its files to close")
        stacks = daemon.dump("-d", "50ms", "--off-cpu")
        assert stacks.share("^_start;__libc_start_main;.*;main;.*nap;usleep;") == 1, list(stacks)


@DIALECTS
def test_a_stall_among_frequent_waits_that_outlasts_the_capture(cgroup, start_daemon, without):
    """Few waits at such a place are sampled, and this one does not resume to give its stack."""
    stall = ("import time\ndef poll(seconds): time.sleep(seconds)\n"
             "for _ in range(2000): poll(1e-5)\nprint('started', flush=True)\npoll(600)")
    daemon = start_daemon(env={**os.environ, "SMOLDER_WITHOUT": without})
    daemon.dump("-d", "1ms", "--off-cpu")  # loads the programs
    stacks = Stacks.parse(daemon.capture_during(
        lambda: start_asleep(cgroup, "/usr/bin/python3", "-c", stall),
        "--off-cpu", "--min-wait", "100ms", "--by", "none", "--format", "folded"))
    assert stacks.matching("nanosleep").share("^_start;.*;<module>;poll;") == 1, list(stacks)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, WORKLOADS / "Sleepers.java")
    return folder


def test_java(cgroup, classes):
    jvm = start_asleep(cgroup, "java", "-cp", classes, "Sleepers", 100)
    for without in ("", "all"):
        stacks = record_asleep(jvm, without)
        for name, rest in {
            "waiting": "Sleepers.waiting;java.lang.Object.wait;.*JVM_MonitorWait",
            "parked": "Sleepers.parked;java.util.concurrent.locks.LockSupport.park;",
            "reading": "Sleepers.reading;java.net.Socket.*;.*recvmsg",
            "deep": r"lambda[^;]*;(Sleepers.deep;){60}Sleepers.parked;",
        }.items():
            own = stacks.matching(f"^{name};")
            assert own.share(f"^{name};_*clone3?;.*;java.lang.Thread.run;.*{rest}") == 1, own
        # These wake once a second, which can leave a draft standing for that wait.
        assert stacks.matching("^deadlocked;_*clone3?;.*;Sleepers.deadlocked;.*Monitor::enter")


def test_javascript(cgroup):
    node = start_asleep(cgroup, "node", "-e", """
        function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
        function deep(levels) { return levels ? deep(levels - 1) : nap(); }
        process.title = 'resting';
        console.log('started');
        deep(59);""")
    for without in ("", "all"):
        own = record_asleep(node, without).matching("^resting;")
        assert own.share("^resting;_start;.*;(deep;){60}nap;.*futex") == 1, own


def test_memory_that_never_answers_costs_only_its_own_stacks(cgroup, start_daemon, build):
    daemon = start_daemon()
    start_asleep(cgroup, build("mute_stack.c"))
    start_asleep(cgroup, *PYTHON, 2)
    stacks = daemon.dump("-d", "50ms", "--off-cpu", "--by", "thread")
    assert stacks.matching(r"^mute_stack;\[incomplete\];.*pause")
    assert_jobs(stacks, 2)
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(timeout=60) == 0
