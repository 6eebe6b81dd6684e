"""What memory-growth costs a C++ build, and what a probed call costs beside bpftrace's."""
import math
import os
import statistics
import time
from pathlib import Path

import meters
from harness import SMOLDER, WORKLOADS, run
from peers import arena
from profilers import Smolder

ROUNDS, SETTLE_S = 40, 0.15
COMPILE = ("taskset", "1", "g++", "-O2", "-c", "-o", os.devnull, WORKLOADS / "templates.cc")
YARDSTICK = Path(__file__).read_text()
CALLS = 20_000
AROUND = "uprobe:PROGRAM:_Z5knownl { @began[tid] = nsecs; %s } uretprobe:PROGRAM:_Z5knownl { %s }"
LENGTHS = AROUND % ("", "@ = hist(nsecs - @began[tid]);")
# What smolder gives for each call: its length, in a histogram for each stack.
WITH_STACKS = AROUND % ("@stack[tid] = ustack;", "@[@stack[tid]] = hist(nsecs - @began[tid]);")
ON_A_RETURN = "uprobe:PROGRAM:_Z12does_nothingv { @ = count(); }"


def turn(smolder, is_on):
    smolder.daemon.reload(f"[sampling]\nmemory-growth = {'yes' if is_on else 'no'}\n")
    time.sleep(SETTLE_S)


def compile_cost(cgroup):
    """The compiler's CPU time, in units of a yardstick that shares its CPU and takes no new pages.
    That cancels most of the drift in the machine's speed."""
    before, began, turns = meters.cpu_seconds(cgroup), time.thread_time(), 0
    compiler = cgroup.start(*COMPILE)
    while compiler.poll() is None:
        compile(YARDSTICK, "", "exec")
        turns += 1
    assert compiler.returncode == 0
    return (meters.cpu_seconds(cgroup) - before) * turns / (time.thread_time() - began)


def slowdown_in_round(smolder, cgroup):
    """Off, on, on, off, so that a steady drift cancels."""
    off = compile_cost(cgroup)
    turn(smolder, True)
    on = compile_cost(cgroup) + compile_cost(cgroup)
    turn(smolder, False)
    return 100 * (on / (off + compile_cost(cgroup)) - 1)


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


def memory_growth(options):
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, 49)
        _, on, off = (shares(smolder, own, watched, is_on) for is_on in (True, True, False))
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {0})
        percents = [slowdown_in_round(smolder, watched) for _ in range(ROUNDS * options.repeat)]
        os.sched_setaffinity(0, cpus)
        smolder.finish()
    error = statistics.stdev(percents) / math.sqrt(len(percents))
    meters.print_table("memory-growth, under g++", ["% of g++'s time", "without", "with"], [
        *([name, f"{a:.2f}", f"{b:.2f}"] for name, a, b in zip(("BPF", "The daemon"), off, on)),
        ["Slowdown ± two standard errors", "",
         f"{statistics.mean(percents):.2f} ±{2 * error:.2f}"]])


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
