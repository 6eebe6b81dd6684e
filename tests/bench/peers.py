"""smolder beside perf and bpftrace, interleaved and repeated."""
import statistics
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

import meters
import profilers
import workloads
from harness import Cgroup

COLUMNS = ("BPF µs/sample", "user µs/sample", "memory MB", "PSS MB", "written KB", "pushed KB",
           "whole %", "named %")


@contextmanager
def arena():
    """A folder, a cgroup for the profiler and one for the workload."""
    with tempfile.TemporaryDirectory() as folder, closing(Cgroup.create()) as group:
        yield Path(folder), group.child("profiler"), group.child("workload.service")


def start_script(cgroup, script, **options):
    return cgroup.start("bash", "-ec", script, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                        **options)


def measure(workload, profiler, hz, scale):
    """The figures of COLUMNS, and the workload's CPU seconds. Starting up is not counted."""
    with arena() as (folder, own, watched):
        script = workloads.ALL[workload](folder, scale)
        shell = start_script(watched, f"read; {script}", stdin=subprocess.PIPE)
        running = profilers.ALL[profiler](folder, own, watched, hz)
        user, bpf = -meters.cpu_seconds(own), -meters.bpf_seconds(own)
        shell.communicate(b"go\n")
        assert shell.returncode == 0
        bpf += meters.bpf_seconds(own)
        memory = meters.anonymous_mib(own) + meters.maps_mib(own)
        proportional = meters.proportional_mib(own)
        output = running.finish()
        user += meters.cpu_seconds(own)

        samples = output.samples or float("nan")
        sizes = [size and size / 1024 for size in (output.written_bytes, output.pushed_bytes)]
        shares = [None if n is None else 100 * n / samples for n in (output.whole, output.named)]
        return (bpf * 1e6 / samples if bpf else None, user * 1e6 / samples, memory, proportional,
                *sizes, *shares, meters.cpu_seconds(watched))


def compare(options):
    for hz in options.rates:
        results = defaultdict(list)
        for _ in range(options.repeat):
            for workload in options.workloads:
                for profiler in ["none", *options.profilers]:
                    figures = measure(workload, profiler, hz, options.scale)
                    results[workload, profiler].append(figures)

        rows = []
        for (workload, profiler), runs in results.items():
            *figures, seconds = zip(*runs)
            alone = statistics.median(run[-1] for run in results[workload, "none"])
            shown = ["-"] * len(COLUMNS) if profiler == "none" else map(meters.summary, figures)
            rows.append([workload, profiler, *shown,
                         meters.summary(100 * (used / alone - 1) for used in seconds)])
        meters.print_table(f"Beside the peers at {hz} Hz", ["workload", "profiler", *COLUMNS,
                                                            "slowdown %"], rows)
