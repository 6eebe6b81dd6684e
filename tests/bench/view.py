"""`smolder view` beside `go tool pprof -top`, and how its cost grows with the input.

    /usr/bin/python3 tests/bench/view.py [PROFILE.pb.gz]

Without a profile it makes one up.
"""
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SMOLDER  # noqa: E402

RUNS = 5


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.wall_ms:8.0f} ms {self.cpu_ms:8.0f} ms CPU {self.peak_mib:7.0f} MiB"

    def against(self, other: "Cost") -> str:
        wall, cpu, peak = (mine / theirs for mine, theirs in zip(self, other))
        return f"{wall:8.1f} x  {cpu:8.1f} x      {peak:7.1f} x"


def run_once(command: list) -> Cost:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return Cost(1000 * (time.monotonic() - start), 1000 * (usage.ru_utime + usage.ru_stime),
                usage.ru_maxrss / 1024)


def compare(title: str, commands: dict[str, list]) -> None:
    """Takes turns, so that a busy spell hits both alike, and prints the medians."""
    rounds = [[run_once(command) for command in commands.values()] for _ in range(RUNS)]
    first, second = (Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds))
    print(title)
    for name, line in zip([*commands, "ratio"], [first, second, second.against(first)]):
        print(f"  {name:<20}{line}")


def make_up(folder: Path, stacks: int) -> Path:
    """Stacks that share their first frames and little else, over as many functions."""
    chance = random.Random(stacks)
    folded = folder / f"{stacks}.folded"
    with folded.open("w") as out:
        for _ in range(stacks):
            frames = (f"function_{chance.randrange(min(2 ** depth, stacks))}"
                      for depth in range(30))
            print(";".join(frames), chance.randrange(1, 100), file=out)
    profile = folded.with_suffix(".pb.gz")
    subprocess.run([SMOLDER, "view", folded, "-o", profile], check=True)
    return profile


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = make_up(Path(folder), 10_000), make_up(Path(folder), 100_000)
        profile = Path(sys.argv[1]) if len(sys.argv) > 1 else small
        compare(profile.name, {"smolder view": [SMOLDER, "view", profile],
                               "go tool pprof -top": ["go", "tool", "pprof", "-top", profile]})
        for output in "top", "folded":
            compare(f"--format {output}",
                    {"10,000 stacks": [SMOLDER, "view", "--format", output, small],
                     "100,000 stacks": [SMOLDER, "view", "--format", output, large]})


if __name__ == "__main__":
    main()
