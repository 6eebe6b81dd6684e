"""Process churn, ever-new binaries, ever-new stacks and a flapping server, for SOAK_SECONDS."""
import itertools
import os
import re
import time
from collections import namedtuple
from pathlib import Path
from statistics import median

from harness import wait_for
from pyroscope import Refusal, Silence

SECONDS = float(os.environ.get("SOAK_SECONDS", 25))
FREQUENCY = 500
OPEN_FILES = 64
# Small limits, so that even the short form fills the tables and makes them recover.
FLAGS = ("-F", FREQUENCY, "--interval", "500ms", "--max-backoff", "200ms", "--timeout", "500ms",
         "--row-pool", "1M", "--open-files", OPEN_FILES, "--max-size", "4M")
Use = namedtuple("Use", "kib descriptors")


def resources(pid):
    """Of a process and its children. Pages of files are left out: the kernel may take them back."""
    try:
        kib = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        uses = [Use(kib, len(os.listdir(f"/proc/{pid}/fd")))]
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            uses += map(resources, children.read_text().split())
    except (OSError, TypeError):
        return Use(0, 0)  # It has just ended.
    return Use(*map(sum, zip(*uses)))


def new_binaries(program, folder):
    """Copies of a program, each with a build ID of its own. Each is deleted before the next."""
    image = program.read_bytes()
    build_id = image.index(b"\x03\0\0\0GNU\0") + 8
    for number in itertools.count():
        path = folder / f"program{number}"
        path.write_bytes(image[:build_id] + os.urandom(20) + image[build_id + 20:])
        path.chmod(0o755)
        yield path
        path.unlink()


class Flapper:
    """Up for a second, then down for half of one, in a different way each time."""

    def __init__(self, server):
        self.server, self.began = server, time.monotonic()
        self.listening, self.fault = True, None
        self.cpu = {}
        server.before_store = self.refuse

    def refuse(self, request):
        if self.fault:
            raise self.fault()

    def set(self, listening, fault):
        if listening != self.listening:
            (self.server.start if listening else self.server.stop)()
        self.listening, self.fault = listening, fault
        self.collect()

    def flap(self):
        cycle, moment = divmod(time.monotonic() - self.began, 1.5)
        outages = [(False, None), (True, lambda: Refusal(503)), (True, lambda: Refusal(429)),
                   (True, Silence)]
        self.set(*(outages[int(cycle) % len(outages)] if moment > 1 else (True, None)))

    def collect(self):
        """Keeps only each profile's total, or the test itself would grow without bound."""
        self.server.requests.clear()
        while self.server.profiles:
            profile = self.server.profiles.pop()
            self.cpu[profile.identity] = profile.pprof.stacks().total()


def churn(cgroup, binaries):
    """Twenty new programs, in a unit that then ends."""
    unit = cgroup.child(f"job{time.monotonic_ns()}.service")
    for program in itertools.islice(binaries, 20):
        assert unit.start(program, 0.01).wait() == 0
        yield
    unit.close()
    cgroup.children.remove(unit)


def assert_flat(uses):
    """The first half is for filling the tables."""
    quarter = len(uses) // 4
    earlier, later = (Use(*map(median, zip(*part)))
                      for part in (uses[-2 * quarter:-quarter], uses[-quarter:]))
    print(f"third quarter {earlier}, last quarter {later}")
    # In the short form the symbolizer's cache is still filling.
    assert later.kib <= earlier.kib + (1024 if SECONDS >= 300 else 2560)
    assert later.descriptors <= earlier.descriptors + OPEN_FILES


def test_soak(cgroup, build, start_daemon, pyroscope, tmp_path):
    wander, newcomer = build("wander.c"), build("chain.c", name="newcomer")
    daemon = start_daemon("--url", pyroscope.url, *FLAGS)
    wanderer = cgroup.child("wander.service")
    wanderer.start("nice", wander, 2 * SECONDS)
    flapper, binaries, uses = Flapper(pyroscope), new_binaries(wander, tmp_path), []
    while time.monotonic() < flapper.began + SECONDS:
        for _ in churn(cgroup, binaries):
            flapper.flap()
        uses.append(resources(daemon.process.pid))
    flapper.set(True, None)
    wanderer.close()
    assert_flat(uses)

    cgroup.child("newcomer.service").start(newcomer, 2).wait()
    stacks = daemon.dump("--service", "newcomer")
    named = stacks.matching(r"^_start;.*;main;a;b;c\b").total()
    print(f"after {20 * len(uses)} programs, {named} of {stacks.total()} samples whole and named")
    assert stacks.total() > FREQUENCY and named >= 0.99 * stacks.total()

    wait_for(lambda: not daemon.status()["push"]["pending"], "the backlog to go", timeout=120)
    status = daemon.status()
    assert daemon.stop() == 0
    flapper.collect()
    print(status["samples"], status["push"])
    assert status["push"]["failures"] > 0
    assert status["push"]["rejected"] == status["push"]["expired"] == 0
    assert sum(flapper.cpu.values()) == status["samples"]["taken"] * 10**9 // FREQUENCY
