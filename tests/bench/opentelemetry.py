"""smolder and the OpenTelemetry eBPF profiler in turns, on the same loads at the same rate."""
import re
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import loads
import meters
from defaults import HZ, WINDOW
from harness import Cgroup
from peers import arena, start_script
from profilers import Smolder

UNNAMED = re.compile(r"\+0x|^\[(anon|unknown|overflow|java|javascript|php|ruby|perl|python)\]")
LONGEST_REPORT_PAUSE = 7
METER_PAUSE = 0.1
COLUMNS = ("BPF µs/sample", "user µs/sample", "together", "ms before", "memory MB", "peak",
           "counted %", "own names %", "whole %", "frames named %")
TOGETHER, MEMORY = map(COLUMNS.index, ("together", "memory MB"))


def watch(own, watched, windows, earlier_maps):
    """The costs among COLUMNS once the first window is over, and all of the profiler's CPU time
    before that. A sample is a tick of the load's CPU time, whether or not it was counted."""
    def costs():
        return meters.bpf_seconds(own), meters.cpu_seconds(own), meters.cpu_seconds(watched)

    time.sleep(WINDOW + 2)
    before, anonymous, end = costs(), [], time.monotonic() + windows * WINDOW
    while (left := end - time.monotonic()) > 0:
        anonymous.append(meters.anonymous_mib(own))
        time.sleep(min(left, METER_PAUSE))
    bpf, user, profiled = (after - earlier for after, earlier in zip(costs(), before))
    maps = sum(size for id, size in meters.all_maps().items() if id not in earlier_maps)
    (watched.path / "cgroup.kill").write_text("1")
    return [*(1e6 * cost / (HZ * profiled) for cost in (bpf, user, bpf + user)),
            1000 * sum(before[:2]),
            *(of(anonymous) + maps / meters.MIB for of in (statistics.mean, max))]


def shares(watched, *counts):
    """Of the load's CPU time, from its start."""
    return [100 * count / (HZ * meters.cpu_seconds(watched)) for count in counts]


def named_share(stacks):
    """By frames: most stacks of a stripped program have one without a name."""
    frames = [(frame, n) for stack, n in stacks.items() for frame in stack.split(";")]
    return sum(n for frame, n in frames if not UNNAMED.search(frame)) / sum(n for _, n in frames)


def with_smolder(make_load, options):
    with arena() as (folder, own, watched):
        load, earlier_maps = make_load(folder), meters.all_maps()
        smolder = Smolder(folder, own, watched, HZ)
        for n, script in enumerate(load.scripts):
            start_script(watched.child(f"load{n}.service"), script)
        costs = watch(own, watched, options.windows, earlier_maps)
        output = smolder.finish()
        return [*costs,
                *shares(watched, output.samples, smolder.stacks.matching(load.own_names).total()),
                100 * output.whole / output.samples, 100 * named_share(smolder.stacks)]


def wait_until_sampling(log):
    """It says that it keeps to its PID namespace before it starts its timers."""
    said = ""
    for line in log:
        said += line
        if "eBPF tracer loaded" in line and "PID namespace translation enabled" not in said:
            break
        if "Attached sched monitor" in line:
            return
    raise SystemExit(f"This profiler did not keep to its PID namespace, or did not start:\n{said}")


def with_opentelemetry(make_load, options):
    """It shares a PID namespace with the load and nothing else, and reports to otlp_sink.py."""
    program = str(options.opentelemetry.resolve())
    with closing(Cgroup.create()) as aside, arena() as (folder, own, watched):
        load, earlier_maps = make_load(folder), meters.all_maps()
        sink = aside.start(sys.executable, "-B", Path(__file__).with_name("otlp_sink.py"),
                           load.own_names, program, stdout=subprocess.PIPE, text=True)
        starts = "".join(
            f"(echo 0 >{watched.child(f'load{n}.service').path}/cgroup.procs; read <&3; "
            f"bash -ec {shlex.quote(script)} & wait) >/dev/null 2>&1 &\n"
            for n, script in enumerate(load.scripts))
        script = f"""
            mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
            exec 3<&0; {starts}
            exec {shlex.quote(program)} -samples-per-second {HZ} -disable-tls \
                -collection-agent 127.0.0.1:{int(sink.stdout.readline())}"""
        profiler = own.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "bash", "-ec",
                             script, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, text=True)
        wait_until_sampling(profiler.stdout)
        threading.Thread(target=profiler.stdout.read, daemon=True).start()
        print("\n" * len(load.scripts), file=profiler.stdin, flush=True)
        costs = watch(own, watched, options.windows, earlier_maps)
        time.sleep(LONGEST_REPORT_PAUSE)
        sink.kill()
        reports = [[int(word) for word in line.split()] for line in sink.stdout]
        assert profiler.poll() is None and reports, "it reported nothing"
        return [*costs, *shares(watched, *map(sum, zip(*reports))), None, None]


def compare(options):
    contestants = {"smolder": with_smolder}
    if options.opentelemetry:
        contestants["OpenTelemetry"] = with_opentelemetry
    results = defaultdict(list)
    for _ in range(options.repeat):
        for load in options.loads:
            for name, measure in contestants.items():
                results[load, name].append(measure(loads.ALL[load], options))
    meters.print_table(
        f"At {HZ} Hz, after the first window", ["load", "profiler", *COLUMNS],
        [[*key, *map(meters.summary, zip(*runs))] for key, runs in results.items()])
    if options.opentelemetry:
        meters.print_table("smolder's ratio in each pair", ["load", "CPU", "memory"], [
            [load, *(meters.summary(ours[column] / theirs[column] for ours, theirs in
                                    zip(*(results[load, name] for name in contestants)))
                     for column in (TOGETHER, MEMORY))] for load in options.loads])
