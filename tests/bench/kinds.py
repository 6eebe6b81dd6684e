"""What memory-growth costs a C++ build, and what a probed call costs beside bpftrace's."""
import math
import os
import re
import statistics
import time

import meters
from harness import SMOLDER, WORKLOADS, run
from peers import arena
from profilers import Smolder

ROUNDS = 40
CALLS = 20_000
LENGTHS = "@began[tid] = nsecs;", "@ = hist(nsecs - @began[tid]);"
# What smolder gives for each call: its length, in a histogram for each stack.
WITH_STACKS = ("@began[tid] = nsecs; @stack[tid] = ustack;",
               "@[@stack[tid]] = hist(nsecs - @began[tid]);")
KNOWN = "_Z5knownl"


def compile_seconds(smolder, cgroup, is_on):
    """The compiler keeps to one CPU, as in a build that has a job for each."""
    smolder.daemon.reload(f"[sampling]\nmemory-growth = {'yes' if is_on else 'no'}\n")
    time.sleep(0.05)
    began = time.monotonic()
    assert cgroup.start("taskset", "1", "g++", "-O2", "-c", "-o", os.devnull,
                        WORKLOADS / "templates.cc").wait() == 0
    return time.monotonic() - began


def daemon_share(smolder, own, cgroup, is_on, seconds=30):
    """The daemon's own CPU time over whole windows, in percent of the compiler's."""
    compile_seconds(smolder, cgroup, is_on)
    before = meters.cpu_seconds(own), meters.cpu_seconds(cgroup)
    cgroup.start("timeout", seconds, "sh", "-c",
                 f"while :; do g++ -O2 -c -o /dev/null {WORKLOADS}/templates.cc; done").wait()
    return 100 * (meters.cpu_seconds(own) - before[0]) / (meters.cpu_seconds(cgroup) - before[1])


def memory_growth(options):
    """Each round is off, on, on, off, so that a steady drift cancels."""
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, 49)
        daemon_share(smolder, own, watched, True)
        shares = [daemon_share(smolder, own, watched, is_on) for is_on in (False, True)]
        rounds = [[compile_seconds(smolder, watched, is_on) for is_on in (False, True, True, False)]
                  for _ in range(ROUNDS * options.repeat)]
        smolder.finish()
    percents = [100 * ((b + c) / (a + d) - 1) for a, b, c, d in rounds]
    error = statistics.stdev(percents) / math.sqrt(len(percents))
    meters.print_table("memory-growth, under g++", [
        "seconds a file", "mean slowdown % ± two standard errors",
        "the daemon's own time, % of the compiler's, without", "with"], [[
            f"{statistics.median(each[0] for each in rounds):.2f}",
            f"{statistics.mean(percents):.2f} ±{2 * error:.2f}", *(f"{x:.2f}" for x in shares)]])


def under_bpftrace(program, return_probe, entry, exit):
    """Debian's build cannot check an offset itself, and calls that unsafe."""
    script = f"uprobe:{program}:{KNOWN} {{ {entry} }} {return_probe} {{ {exit} }}"
    return run("bpftrace", "--unsafe", "-q", "-e", script, "-c", f"{program} cost {CALLS}").stdout


def at_return_instruction(program):
    listing = run("objdump", f"--disassemble={KNOWN}", program).stdout
    start, end = re.search(r"(\w+) <\w+>:\n.*?(\w+):[^\n]*\tret", listing, re.S).groups()
    return f"uprobe:{program}:{KNOWN}+{int(end, 16) - int(start, 16)}"


def probes(options):
    """Each figure is the time of one call by its caller's clock, less that without probes."""
    with arena() as (folder, _, _):
        program = folder / "timed"
        run("g++", "-O2", "-fno-omit-frame-pointer", "-pthread", "-o", program,
            WORKLOADS / "timed.cc")

        def under_smolder(case, *flags):
            return run(SMOLDER, "record", *flags, "-o", folder / "out.pb.gz", "--", program, case,
                       CALLS).stdout

        uretprobe, instruction = f"uretprobe:{program}:{KNOWN}", at_return_instruction(program)
        ways = {
            "smolder --time": ("cost", under_smolder, "cost", "--time", "known"),
            "bpftrace on the return instruction, with stacks":
                ("cost", under_bpftrace, program, instruction, *WITH_STACKS),
            "bpftrace with a return probe, with stacks":
                ("cost", under_bpftrace, program, uretprobe, *WITH_STACKS),
            "bpftrace with a return probe": ("cost", under_bpftrace, program, uretprobe, *LENGTHS),
            "smolder --alloc, a malloc and its free":
                ("malloc_cost", under_smolder, "malloc_cost", "--alloc")}
        costs = {name: [] for name in ways}
        for _ in range(options.repeat):
            for name, (case, way, *arguments) in ways.items():
                bare = int(run(program, case, CALLS // 10).stdout)
                costs[name].append((int(way(*arguments).split()[0]) - bare) / 1000)
    meters.print_table("A probed call", ["probes", "µs"],
                       [[name, meters.summary(each)] for name, each in costs.items()])
