"""The real daemon on a day of history, which tests/tools/made_up_day.c has written and merged.

30 services run all day, in windows of 15 s that start 0.432 s after a second. Beside that:

    20 h ago      `backup`, the quietest, spikes for a minute
    12 h ago      the daemon is down for the half hour before
    9 h ago       `billing` adds a sixth to the host's load for a minute
    from 5 h ago  waits are recorded: `nginx` is idle, and `postgresql` waits for a lock
    3 h ago       `search` spikes for one window
    from 2 h ago  `api` also calls compile_pattern
    4 min ago     `checkout` spikes for one window, and so does the lock
"""
import os
import shutil
import tempfile
import time
from contextlib import closing, contextmanager

from control_client import get, port_of
from harness import ROOT, Cgroup, Daemon, Stacks, run, smolder

MINUTE, HOUR = 60_000, 3_600_000
PERIOD_NS = 10**9 // 49
# No browser of the tests is in this zone.
IN_HOST_ZONE = {**os.environ, "TZ": "IST-5:30"}
SERVE_PAGE = "[control]\nserve-page = yes\n"


class BusyDay:
    def __init__(self, daemon, end_ms):
        self.daemon, self.end_ms = daemon, end_ms
        self.url = f"http://127.0.0.1:{port_of(daemon)}/"

    def window(self, age_ms):
        """The start and end of the stored window that holds the 15 s that ended so long ago."""
        middle = self.end_ms - age_ms - 7500
        route = f"/v1/timeline?since={middle}&until={middle + 1}"
        found, = get(self.daemon, route).json()["windows"]
        return found["start_ms"], found["start_ms"] + found["duration_ms"]

    def dump(self, since, until, *flags):
        return smolder("dump", "--socket", self.daemon.socket, "--since", since, "--until", until,
                       *flags, env=IN_HOST_ZONE).stdout

    def stacks(self, since, until, *flags):
        return Stacks.parse(self.dump(since, until, "--format", "folded", *flags))

    def cores(self, since, until):
        """By service, for a span in milliseconds that has no gap."""
        cores = Stacks()
        for stack, samples in self.stacks(since, until).items():
            cores[stack.split(";")[0]] += samples * PERIOD_NS / 1e6 / (until - since)
        return dict(cores)


@contextmanager
def busy_day(folder):
    """The daemon's own window stays open, so the history does not change under a test."""
    end_ns = (int(time.time()) - 1) * 10**9 + 432_123_456
    # The history syncs each of its 7,000 files, which takes ten times as long on a disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        run(ROOT / "build/tests/tools/made_up_day", in_memory, end_ns)
        shutil.copytree(in_memory, folder / "state")
    with closing(Cgroup.create()) as group:
        daemon = Daemon(folder, group, "--listen", "0", "--interval", "10m", config=SERVE_PAGE,
                        env=IN_HOST_ZONE)
        try:
            yield BusyDay(daemon, end_ns // 10**6)
        finally:
            daemon.stop()
