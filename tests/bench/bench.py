"""Runs the benchmarks of the profiler's own cost, and prints Markdown tables. Needs root."""
import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/e2e"))
import defaults  # noqa: E402
import history  # noqa: E402
import jvms  # noqa: E402
import kinds  # noqa: E402
import loads  # noqa: E402
import meters  # noqa: E402
import off_cpu  # noqa: E402
import opentelemetry  # noqa: E402
import peers  # noqa: E402
import profilers  # noqa: E402
import workloads  # noqa: E402


def replay(options):
    subprocess.run([sys.executable, Path(__file__).with_name("replay.py")], check=True)


PARTS = {"loads": opentelemetry.compare, "peers": peers.compare,
         "busy": defaults.busy, "idle": defaults.idle,
         "start": defaults.start_up, "off-cpu": off_cpu.slowdown, "replay": replay,
         "dumps": history.dumps, "day": history.day, "jvms": jvms.many_jvms,
         "memory-growth": kinds.memory_growth, "probes": kinds.probes}
# Timing each run of a program costs about as much as the hook on a context switch.
UNTIMED = ("off-cpu", "start", "replay", "dumps", "day", "memory-growth", "probes")
# It may stop the machine: see docs/performance.md.
ONLY_BY_NAME = ("memory-growth",)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS,
                        default=[part for part in PARTS if part not in ONLY_BY_NAME])
    parser.add_argument("--workloads", nargs="+", choices=workloads.ALL,
                        default=list(workloads.ALL))
    parser.add_argument("--profilers", nargs="+", choices=list(profilers.ALL)[1:],
                        default=list(profilers.ALL)[1:])
    parser.add_argument("--loads", nargs="+", choices=loads.ALL, default=list(loads.ALL))
    parser.add_argument("--opentelemetry", type=Path, metavar="PROGRAM",
                        help="the OpenTelemetry eBPF profiler, with PIDNamespaceTranslation on")
    parser.add_argument("--rates", nargs="+", type=int, default=[997, 49])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1, help="multiplies each workload's length")
    parser.add_argument("--windows", type=int, default=4, help="to measure, after the first")
    options = parser.parse_args()

    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs. Medians ± half the range.")
    for part in options.parts:
        stats = None if part in UNTIMED else meters.enable_bpf_stats()
        PARTS[part](options)
        if stats:
            os.close(stats)


main()
