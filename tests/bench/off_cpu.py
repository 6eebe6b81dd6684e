"""What --off-cpu costs programs that do little but switch.

A machine's speed drifts by more than that between runs. So the workload runs without a pause, and
one daemon turns off-CPU time on and off in short slices.
"""
import math
import os
import statistics
import time

import meters
from harness import WORKLOADS, free_port, run, wait_for
from peers import arena
from profilers import Smolder

SETTLE_S, SLICE_S, ROUNDS = 0.1, 0.25, 12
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


def microseconds_a_write(daemon, pid, off_cpu):
    """redis writes once for each request, and the ping-pong once for each pass."""
    daemon.reload(f"[sampling]\noff-cpu = {'yes' if off_cpu else 'no'}\n")
    time.sleep(SETTLE_S)
    marks = []
    for pause in (0, SLICE_S):
        time.sleep(pause)
        marks.append((time.monotonic(), meters.field(meters.read(f"/proc/{pid}/io"), "syscw")))
    (began, before), (ended, after) = marks
    return 1e6 * (ended - began) / (after - before)


def measure(start, rounds):
    """Each round is off, on, on, off, so that a steady drift cancels."""
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, 49)
        pid = start(folder, watched)
        microseconds_a_write(smolder.daemon, pid, True)
        slices = [[microseconds_a_write(smolder.daemon, pid, off_cpu)
                   for off_cpu in (False, True, True, False)] for _ in range(rounds)]
        smolder.finish()
    return [((a + d) / 2, (b + c) / 2) for a, b, c, d in slices]


def slowdown(options):
    rows = []
    for name, start in CASES.items():
        pairs = measure(start, ROUNDS * options.repeat)
        percents = [100 * (with_it / without - 1) for without, with_it in pairs]
        error = statistics.stdev(percents) / math.sqrt(len(percents))
        rows.append([name, *(f"{statistics.median(times):.2f}" for times in zip(*pairs)),
                     f"{statistics.mean(percents):.1f} ±{2 * error:.1f}"])
    meters.print_table("Off-CPU time", ["workload", "µs a request or pass, without", "with",
                                        "mean slowdown % ± two standard errors"], rows)
