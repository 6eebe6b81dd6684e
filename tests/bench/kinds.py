"""What memory-growth costs a C++ build, and what a probed call costs beside bpftrace's."""
import math
import os
import statistics
import time

import meters
from harness import SMOLDER, WORKLOADS, run
from peers import arena
from profilers import Smolder

ROUNDS, SETTLE_S = 40, 0.15
COMPILE = ("taskset", "1", "g++", "-O2", "-c", "-o", os.devnull, WORKLOADS / "templates.cc")
CALLS = 20_000
AROUND = "uprobe:PROGRAM:_Z5knownl { @began[tid] = nsecs; %s } uretprobe:PROGRAM:_Z5knownl { %s }"
LENGTHS = AROUND % ("", "@ = hist(nsecs - @began[tid]);")
# What smolder gives for each call: its length, in a histogram for each stack.
WITH_STACKS = AROUND % ("@stack[tid] = ustack;", "@[@stack[tid]] = hist(nsecs - @began[tid]);")
ON_A_RETURN = "uprobe:PROGRAM:_Z12does_nothingv { @ = count(); }"


def turn(smolder, is_on):
    smolder.daemon.reload(f"[sampling]\nmemory-growth = {'yes' if is_on else 'no'}\n")
    time.sleep(SETTLE_S)


def compile_seconds(smolder, cgroup, is_on):
    """The compiler keeps to one CPU, as in a build that has a job for each."""
    turn(smolder, is_on)
    began = time.monotonic()
    assert cgroup.start(*COMPILE).wait() == 0
    return time.monotonic() - began


def shares(smolder, own, cgroup, is_on):
    """The time in BPF and in the daemon over two windows, in percent of the compiler's."""
    def used():
        return meters.bpf_seconds(own), meters.cpu_seconds(own), meters.cpu_seconds(cgroup)

    turn(smolder, is_on)
    stats, before = meters.enable_bpf_stats(), used()
    cgroup.start("timeout", 30, "sh", "-c", 'while :; do "$@"; done', "sh", *COMPILE).wait()
    bpf, daemon, compiler = (now - then for now, then in zip(used(), before))
    os.close(stats)
    return 100 * bpf / compiler, 100 * daemon / compiler


def middle_mean(values):
    """The mean of the middle half, which leaves out the machine's hiccups, and its error."""
    ranked, cut = sorted(values), len(values) // 4
    clamped = [min(max(value, ranked[cut]), ranked[-cut - 1]) for value in ranked]
    return statistics.mean(ranked[cut:-cut]), 2 * statistics.stdev(clamped) / math.sqrt(len(values))


def memory_growth(options):
    """Each round is off, on, on, off, so that a steady drift cancels."""
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, 49)
        _, off, on = (shares(smolder, own, watched, is_on) for is_on in (True, False, True))
        rounds = [[compile_seconds(smolder, watched, is_on) for is_on in (False, True, True, False)]
                  for _ in range(ROUNDS * options.repeat)]
        smolder.finish()
    slowdown, error = middle_mean([100 * ((b + c) / (a + d) - 1) for a, b, c, d in rounds])
    meters.print_table("memory-growth, under g++", ["% of g++'s time", "without", "with"], [
        *([name, f"{a:.2f}", f"{b:.2f}"] for name, a, b in zip(("BPF", "The daemon"), off, on)),
        ["Slowdown ± two standard errors", "", f"{slowdown:.2f} ±{2 * error:.2f}"]])


def probes(options):
    """Each figure is the time of one call by its caller's clock, less that without probes."""
    with arena() as (folder, _, _):
        program = folder / "timed"
        run("g++", "-O2", "-fno-omit-frame-pointer", "-fcf-protection=none", "-pthread", "-o",
            program, WORKLOADS / "timed.cc")

        def under_smolder(case, *flags):
            return run(SMOLDER, "record", *flags, "-o", folder / "out.pb.gz", "--", program, case,
                       CALLS).stdout

        def under_bpftrace(case, script):
            return run("bpftrace", "-q", "-e", script.replace("PROGRAM", str(program)), "-c",
                       f"{program} {case} {CALLS}").stdout

        ways = {
            "smolder --time": (under_smolder, "cost", "--time", "known"),
            "bpftrace with a return probe": (under_bpftrace, "cost", LENGTHS),
            "The same, with frame-pointer stacks": (under_bpftrace, "cost", WITH_STACKS),
            "bpftrace, counting at a return instruction":
                (under_bpftrace, "return_cost", ON_A_RETURN),
            "smolder --alloc, a malloc and its free": (under_smolder, "malloc_cost", "--alloc")}
        costs = {name: [] for name in ways}
        for _ in range(options.repeat):
            for name, (way, case, *arguments) in ways.items():
                bare = int(run(program, case, CALLS // 10).stdout)
                costs[name].append((int(way(case, *arguments).split()[0]) - bare) / 1000)
    meters.print_table("A probed call", ["probes", "µs"],
                       [[name, meters.summary(each)] for name, each in costs.items()])
