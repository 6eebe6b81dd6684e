"""Loads whose parts depend on each other or on the clock, and what a daemon counts of each part."""
import math
import os
import shutil
import subprocess
import time
from dataclasses import astuple, dataclass

from harness import free_port, run, stolen_seconds, wait_for

DEFAULT_HZ = 49
# The chance that a right count is taken for a wrong one.
FALSE_ALARM = 1e-6
# How many ticks a timer can gain or lose on the nominal rate in any span. See pace.c.
MAX_DRIFT = 7


@dataclass
class Count:
    """In ticks. Counts of separate runs add up."""
    counted: float = 0
    used: float = 0  # by the cgroup's own account
    ticks: float = 0  # of the service's CPU
    drift: float = 0
    stolen: float = 0  # the timers count it, and the cgroup does not

    def __add__(self, other):
        return Count(*map(sum, zip(astuple(self), astuple(other))))

    def limits(self):
        """Each tick finds the service running with the chance p. By Chernoff's bound, a share q of
        them or one further off does with a chance under exp(-ticks * divergence(q, p))."""
        p = self.used / self.ticks

        def divergence(q):
            return sum(a * math.log(a / b) for a, b in ((q, p), (1 - q, 1 - p)) if a)

        likely = [n for n in range(int(self.ticks) + 1)
                  if self.ticks * divergence(n / self.ticks) < math.log(2 / FALSE_ALARM)]
        return likely[0] - p * self.drift, likely[-1] + p * self.drift + self.stolen

    def __str__(self):
        return f"{self.counted / self.used:.0%}"


class Load:
    """Services that are each held to one CPU, where they go ahead of other work. They run only
    while they are being measured."""

    def __init__(self, cgroup):
        self.cgroup = cgroup
        self.units = {}
        self.cpus = sorted(os.sched_getaffinity(0))

    def start(self, name, *command, **options):
        if name not in self.units:
            self.units[name] = self.cgroup.child(f"{name}.service")
        cpu = self.cpus[list(self.units).index(name) % len(self.cpus)]
        return self.units[name].start("nice", "-n", -15, "taskset", "-c", cpu, *command, **options)

    def freeze(self):
        (self.cgroup.path / "cgroup.freeze").write_text("1")
        wait_for(lambda: "frozen 1" in (self.cgroup.path / "cgroup.events").read_text(), "a halt")
        return self

    def used_seconds(self):
        return {name: int((unit.path / "cpu.stat").read_text().split()[1]) / 1e6
                for name, unit in self.units.items()}

    def run_until_each_has_used(self, seconds):
        """Returns the CPU time of each."""
        before = self.used_seconds()

        def used():
            return {name: now - before[name] for name, now in self.used_seconds().items()}

        (self.cgroup.path / "cgroup.freeze").write_text("0")
        wait_for(lambda: min(used().values()) >= seconds, "the work", timeout=60 + 300 * seconds)
        self.freeze()
        return used()

    def measure(self, daemon, cpu_seconds, hz=DEFAULT_HZ):
        """A Count for each service, from a new daemon. It is stopped, and its state removed."""
        stolen, began = stolen_seconds(), time.monotonic()
        used = self.run_until_each_has_used(cpu_seconds)
        stolen, seconds = stolen_seconds() - stolen, time.monotonic() - began
        stacks = daemon.dump("--since", f"{seconds + 60:.0f}s", "--by", "service")
        daemon.stop()
        shutil.rmtree(daemon.state)
        return {name: Count(stacks.matching(f"^{name};").total(), used[name] * hz,
                            seconds * hz + 1, MAX_DRIFT, stolen * hz) for name in used}


def client_and_server(cgroup):
    load, port = Load(cgroup), free_port()
    load.start("server", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
               stdout=subprocess.DEVNULL)
    wait_for(lambda: run("redis-cli", "-p", port, "ping", status=None).returncode == 0, "redis")
    load.start("client", "redis-benchmark", "-p", port, "-P", 8, "-t", "set", "-l", "-q",
               stdout=subprocess.DEVNULL)
    return load.freeze()


def start_stages(cgroup, *stages):
    load, pipe = Load(cgroup), None
    for name, *command in stages[:-1]:
        pipe = load.start(name, *command, stdin=pipe, stdout=subprocess.PIPE).stdout
    load.start(*stages[-1], stdin=pipe, stdout=subprocess.DEVNULL)
    return load.freeze()


def pipeline(cgroup):
    return start_stages(cgroup, ("source", "sh", "-c", "exec gzip </dev/urandom"),
                        ("middle", "gzip"), ("sink", "gzip"))


def hasty_pipeline(cgroup):
    """The middle falls idle whenever the other CPU is interrupted. The ends are not judged: they
    do little but switch and wake, and timers and the scheduler disagree on whose time that is."""
    load = start_stages(cgroup, ("ends", "yes"), ("middle", "tr", "y", "n"), ("ends", "cat"))
    del load.units["ends"]
    return load


def jobs_on_the_clock(cgroup, punctual, **jobs):
    """Each job is a name, with the milliseconds between its starts and those of its work."""
    load = Load(cgroup)
    for name, times in jobs.items():
        load.start(name, punctual, *times)
    return load.freeze()
