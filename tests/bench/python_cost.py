#!/usr/bin/python3
"""What a sample costs a Python program, beside perf, and what a new interpreter's first ones lose.

A program at a given depth of calls watches the clock. Each sample shows as a gap, the timer
interrupt included, and the median gap is the cost.
"""
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SMOLDER  # noqa: E402

HERTZ = "4999"

WATCHER = """
import statistics, sys, time
def call_0():
    gaps, last = [], time.perf_counter_ns()
    while len(gaps) < 5000:
        now = time.perf_counter_ns()
        if now - last > 3000:
            gaps.append(now - last)
        last = now
    print(statistics.median(gaps) / 1000)
depth = int(sys.argv[1])
for n in range(1, depth):
    exec(f"def call_{n}(): call_{n - 1}()")
time.sleep(0.3)
globals()[f"call_{depth - 1}"]()
"""


def output(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL, text=True)


def samples_without_python_frames() -> int:
    folded = output(SMOLDER, "record", "--format", "folded", "--",
                    sys.executable, "-c", "sum(range(10**7))")
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()
               if "_PyEval_EvalFrameDefault" in line)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        profilers = {
            "smolder": (SMOLDER, "record", "-F", HERTZ, "-o", f"{folder}/out.folded"),
            "perf --call-graph dwarf (no Python frames)": (
                "perf", "record", "-e", "cpu-clock", "-F", HERTZ, "--call-graph", "dwarf",
                "-o", f"{folder}/out"),
        }
        for name, profiler in profilers.items():
            for depth in (1, 10, 100):
                cost = float(output(*profiler, "--", sys.executable, "-c", WATCHER, depth))
                print(f"{name}, {depth} functions deep: {cost:.1f} µs for each sample")
    lost = statistics.median(samples_without_python_frames() for _ in range(9))
    print(f"native frames only, at 997 Hz, until a new interpreter has been read: {lost} samples")


if __name__ == "__main__":
    main()
