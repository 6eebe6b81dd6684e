"""What --off-cpu costs programs that do little but switch.

A machine's speed drifts by more than that between runs. So the workload runs without a pause, and
one daemon turns off-CPU time on and off in short slices.
"""
import math
import os
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import pairwise

import meters
from defaults import WINDOW
from harness import WORKLOADS, free_port, run, wait_for
from peers import arena
from profilers import Smolder

SETTLE_S, STEP_S, STEPS, ROUNDS = 0.02, 0.005, 12, 32
ENDLESS = 10**9


def redis(folder, cgroup):
    """Server and client keep a CPU each: where the scheduler puts them outweighs the hook."""
    port = free_port()
    server = cgroup.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                          "--logfile", folder / "redis.log")
    wait_for(lambda: run("redis-cli", "-p", port, "ping", status=None).stdout, "redis")
    with open(folder / "redis-benchmark.log", "w") as log:
        client = cgroup.start("redis-benchmark", "-p", port, "-q", "-n", ENDLESS, "-t", "set",
                              stdout=log)
    os.sched_setaffinity(server.pid, [0])
    os.sched_setaffinity(client.pid, [1])
    return server.pid


def ping_pong(folder, cgroup, cpus):
    run("gcc", "-D_GNU_SOURCE", "-O2", "-pthread", "-o", folder / "waits", WORKLOADS / "waits.c")
    pid = cgroup.start(folder / "waits", "pipe", ENDLESS).pid
    wait_for(lambda: len(os.listdir(f"/proc/{pid}/task")) == 2, "the second thread")
    for thread, cpu in zip(os.listdir(f"/proc/{pid}/task"), cpus):
        os.sched_setaffinity(int(thread), [cpu])
    return pid


CASES = {
    "redis-benchmark": redis,
    "Pipe ping-pong on one CPU": lambda *place: ping_pong(*place, cpus=(0, 0)),
    "Pipe ping-pong across two CPUs": lambda *place: ping_pong(*place, cpus=(0, 1)),
}


@contextmanager
def off_cpu_time(daemon):
    daemon.reload("[sampling]\noff-cpu = yes\n")
    yield
    daemon.reload("[sampling]\noff-cpu = no\n")


@contextmanager
def empty_hook(_):
    link = meters.attach_empty_hook(b"sched_switch")
    yield
    os.close(link)


HOOKS = {"Off-CPU time": off_cpu_time, "A hook that only returns": empty_hook}


def microseconds_a_write(pid):
    """redis writes once for each request, and the ping-pong once for each pass."""
    time.sleep(SETTLE_S)
    marks = []
    for _ in range(STEPS + 1):
        marks.append((time.monotonic(), meters.field(meters.read(f"/proc/{pid}/io"), "syscw")))
        time.sleep(STEP_S)
    return 1e6 / statistics.median((after - before) / (ended - began)
                                   for (began, before), (ended, after) in pairwise(marks))


def measure(start, rounds):
    """For each hook, pairs of the time without and with it. The former is the mean of the slices
    before and after, so that a steady drift cancels. No slice holds the end of a window, so the
    daemon's share of a core over a whole one comes second."""
    pairs = defaultdict(list)
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, 49)
        pid = start(folder, watched)
        with off_cpu_time(smolder.daemon):
            time.sleep(WINDOW)
            used = -meters.cpu_seconds(own)
            time.sleep(WINDOW)
            used += meters.cpu_seconds(own)
        without = microseconds_a_write(pid)
        for _ in range(rounds):
            for name, hook in HOOKS.items():
                with hook(smolder.daemon):
                    with_it = microseconds_a_write(pid)
                before, without = without, microseconds_a_write(pid)
                pairs[name].append(((before + without) / 2, with_it))
        smolder.finish()
    return pairs, used / WINDOW


def median_and_interval(values):
    """The true median lies between these ranks 95 times in 100, whatever the distribution."""
    values = sorted(values)
    middle = len(values) // 2
    reach = min(math.ceil(math.sqrt(len(values))), middle - 1)
    return (f"{statistics.median(values):.1f} "
            f"({values[middle - reach - 1]:.1f} to {values[middle + reach]:.1f})")


def slowdown(options):
    rows = []
    for case, start in CASES.items():
        by_hook, share = measure(start, ROUNDS * options.repeat)
        rows += [[case, hook, *(f"{statistics.median(times):.2f}" for times in zip(*pairs)),
                  median_and_interval(100 * (with_it / without - 1) for without, with_it in pairs),
                  f"{100 * share:.2f}" if HOOKS[hook] is off_cpu_time else "-"]
                 for hook, pairs in by_hook.items()]
    meters.print_table("Off-CPU time", ["workload", "hook", "µs a request or pass, without", "with",
                                        "median slowdown %, and its 95% interval",
                                        "the daemon, % of a core"], rows)
