"""The daemon under ThreadSanitizer, with work for every kind of thread at once."""
import itertools
import os
import re
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from box import Box
from control_client import get, send
from harness import NO_DATA, Stacks, run, wait_for
from pyroscope import Refusal
from sanitizer import SANITIZED, reporting_to, reports
from test_soak import new_binaries

EXCUSES = f"{NO_DATA}|too many services"
SECONDS = float(os.environ.get("RACE_SECONDS", 30))
CONFIG = """
[sampling]
frequency = {frequency}
interval = 500ms
off-cpu = yes
[push]
url = {url}
max-backoff = 100ms
[targets]
include-unit = *.service
exclude-unit = secret
exclude-executable = nothing{frequency}
[history]
max-size = 256K
[control]
listen = :0
serve-page = yes
[symbols]
debuginfod = {url}/debuginfod
[limits]
stack-store = 256K
memory = 32M
counter = 2K
open-files = 32
"""
NEW_PYTHON_CODE = """
import itertools, time
for n in itertools.count():
    exec(f"def step_{n}(): sum(range(500000)), time.sleep(0.02)\\nstep_{n}()")
"""
# Each list is one client's round: a route, and whether it is asked of the listener.
CLIENTS = [
    [("/v1/status", False), ("/metrics", True), ("/v1/targets", False), ("/", True)],
    [("/v1/profile?since=3s", True), ("/v1/timeline", True), ("/v1/self-memory", False)],
    [("/v1/windows", False), ("/v1/profile?since=3s&format=folded", False), ("/metrics", False)],
    [("/v1/capture?duration=300ms&frequency=499", False),
     ("/v1/capture?duration=300ms&off-cpu", False)],
]


@pytest.mark.parametrize("mistake, report", [
    ("none", None), ("unlocked-field", "data race"), ("unlocked-table", "data race"),
    ("write-as-reader", "data race"), ("inverted-order", "lock-order-inversion")])
def test_the_sanitizer_sees_through_glib(tmp_path, mistake, report):
    run(SANITIZED / "mistakes", mistake, **reporting_to(tmp_path), status=66 if report else 0)
    assert report in reports(tmp_path) if report else not reports(tmp_path)


def start_services(cgroup, build, folder):
    box = Box(folder / "tmp")
    shutil.copy(build("generated_code.c"), box.tmp)
    (box.tmp / "map").write_text("7000000000 40 outer_code\n7000000040 40 inner_code\n")
    for name, command in {
        "generated": box.command("while cat map >> perf-1.map; do sleep 0.2; done & "
                                 "exec ./generated_code 3600"),
        "python": (sys.executable, "-c", NEW_PYTHON_CODE),
        "wander": (build("wander.c"), 3600),
        "waits": (build("waits.c"), "steady", 10**7),
        "secret": (build("waits.c"), "steady", 10**7),
    }.items():
        cgroup.child(f"{name}.service").start("nice", "-n", 5, *command)


def keep_asking(daemon, routes, is_over):
    """How often each route was answered. Memory is short, and so are the spans."""
    answered = Counter()
    for route, tcp in itertools.cycle(routes):
        if is_over.wait(0.1):
            return answered
        answer = get(daemon, route, tcp=tcp)
        assert answer.status in (200, 429) or re.search(EXCUSES, answer.text), answer.text
        answered[route] += answer.status == 200


def churn(cgroup, binaries):
    """Short runs of new programs, in a unit that then ends."""
    unit = cgroup.child(f"job{time.monotonic_ns()}.service")
    for program in itertools.islice(binaries, 10):
        assert unit.start(program, 0.03).wait() == 0
    unit.close()


def refuse_every_tenth(server):
    count = itertools.count()

    def refuse(_):
        if next(count) % 10 == 5:
            raise Refusal(503)

    server.before_store = refuse


def merged_windows(daemon):
    """A file's name starts with the numbers of its first and last window."""
    return {path.name for path in daemon.state.glob("history/*.pb.gz")
            if len(set(path.name.split("-")[:2])) == 2}


def pushed_stacks(server, kind):
    stacks = Stacks()
    for profile in server.profiles:
        if profile.labels["__name__"] == kind:
            stacks.update({f"{profile.service};{stack}": value
                           for stack, value in profile.pprof.stacks().items()})
    return stacks


def test_the_daemon_has_no_race_and_keeps_its_locks_in_order(cgroup, build, start_daemon, pyroscope,
                                                             tmp_path):
    configs = itertools.cycle(CONFIG.format(frequency=hz, url=pyroscope.url) for hz in (299, 199))
    binaries = new_binaries(build("chain.c"), tmp_path)
    refuse_every_tenth(pyroscope)
    start_services(cgroup, build, tmp_path)
    daemon = start_daemon(config=next(configs), program=SANITIZED / "smolder",
                          **reporting_to(tmp_path))

    is_over, merged, end = threading.Event(), set(), time.monotonic() + SECONDS
    with ThreadPoolExecutor(len(CLIENTS)) as pool:
        clients = [pool.submit(keep_asking, daemon, routes, is_over) for routes in CLIENTS]
        try:
            while time.monotonic() < end:
                churn(cgroup, binaries)
                send(daemon, "/v1/windows").close()
                daemon.reload(next(configs))
                merged |= merged_windows(daemon)
        finally:
            is_over.set()

    # The client has threads too, which read ahead.
    dump = run(SANITIZED / "smolder", "dump", "--socket", daemon.socket, "--since", "1h",
               **reporting_to(tmp_path), status=None)
    status, captures = daemon.status(), daemon.log().count("capturing")
    capture = send(daemon, "/v1/capture?duration=200s&frequency=99")
    wait_for(lambda: daemon.log().count("capturing") > captures, "a capture for the stop to end")
    exit_status = daemon.stop()
    capture.close()
    assert not reports(tmp_path), reports(tmp_path)
    assert exit_status == dump.returncode == 0, daemon.log() + dump.stderr

    answered = sum((client.result() for client in clients), Counter())
    print(answered, status["samples"], status["capture"], status["push"])
    assert set(answered) == {route for routes in CLIENTS for route, _ in routes}
    assert "not reloaded" not in daemon.log()
    assert status["capture"]["spilled"] and status["push"]["failures"]
    assert (daemon.state / "debuginfod").exists(), "no download was tried"
    assert merged
    cpu, waits = pushed_stacks(pyroscope, "process_cpu"), pushed_stacks(pyroscope, "offcpu")
    for pattern in ("^generated;.*;outer_code;inner_code;spin", r"^python;.*;step_\d+",
                    "^wander;_start;.*;left;right", r"^job\d+;_start;.*;main;a;b;c"):
        assert cpu.matching(pattern), pattern
    assert waits.matching("^waits;.*;rest;")
    assert not cpu.matching("^secret;") and not waits.matching("^secret;")


def test_record_has_no_race(build, tmp_path):
    result = run(SANITIZED / "smolder", "record", "--off-cpu", "--format", "folded", "--",
                 build("waits.c"), "lock", **reporting_to(tmp_path), status=None)
    assert not reports(tmp_path), reports(tmp_path)
    assert result.returncode == 0 and ";nap;" in result.stdout, result.stderr
