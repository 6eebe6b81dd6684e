"""What --off-cpu costs programs that do little but switch, beside the daemon without it."""
import statistics
import time

import meters
import workloads
from harness import WORKLOADS, run
from peers import arena, start_script
from profilers import Smolder


def ping_pong(folder, scale):
    """On one CPU, where a switch is cheapest and the hook weighs most."""
    run("gcc", "-D_GNU_SOURCE", "-O2", "-pthread", "-o", folder / "waits", WORKLOADS / "waits.c")
    return f"taskset -c 0 {folder}/waits pipe {int(300000 * scale)}"


def ping_pong_unpinned(folder, scale):
    return ping_pong(folder, scale / 5).removeprefix("taskset -c 0")


def seconds(workload, flags):
    with arena() as (folder, own, watched):
        warm_up, script = workload(folder, 0.1), workload(folder, 1)
        smolder = Smolder(folder, own, watched, 49, *flags)
        start_script(watched, warm_up).wait()
        began = time.monotonic()
        assert start_script(watched, script).wait() == 0
        elapsed = time.monotonic() - began
        smolder.finish()
        return elapsed


def slowdown(options):
    rows = []
    for workload in (workloads.redis, ping_pong_unpinned, ping_pong):
        pairs = [(seconds(workload, []), seconds(workload, ["--off-cpu"]))
                 for _ in range(3 * options.repeat)]
        without, with_it = zip(*pairs)
        rows.append([workload.__name__, meters.summary(1000 * s for s in without),
                     meters.summary(1000 * s for s in with_it),
                     f"{100 * (statistics.median(b / a for a, b in pairs) - 1):.1f}"])
    meters.print_table("Off-CPU time", ["workload", "ms without", "ms with", "slowdown %"], rows)
