"""What 192 busy CPUs and 5,000 processes cost from the drain to the push. Needs root.

The counts are drained from the kernel's maps. Making up the samples and filling the maps stands
for the sampler's work, so it has a column of its own and is in no other.

    make all build/tests/bench/bench_replay && /usr/bin/python3 tests/bench/replay.py [WINDOWS]
"""
import json
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/e2e"))
import meters  # noqa: E402
from harness import Stacks, smolder  # noqa: E402
from peers import arena  # noqa: E402
from large_programs import replayed_files  # noqa: E402
from pyroscope import Pyroscope  # noqa: E402

WINDOW = 15
PERIOD_NS = 10**9 // 49
# The share of samples outside the hot stacks. Under redis-benchmark, three in four are new.
TAIL_PERCENTS = (7, 75)
UNLIMITED = 1 << 40


class Server(Pyroscope):
    """Keeps the totals alone, and takes windows as fast as they are replayed."""

    def __init__(self) -> None:
        super().__init__(rate=UNLIMITED, burst=UNLIMITED)
        self.samples = self.bytes = 0
        self.totals_lock = threading.Lock()
        self.after_store = self.count

    def count(self, request) -> None:
        with self.totals_lock:
            self.bytes += len(request.body)
            self.samples += sum(sample.values[0] for profile in request.profiles
                                for sample in profile.pprof.samples) // PERIOD_NS
        self.profiles.clear()
        self.requests.clear()


def measure(tail_percent: int, count: int) -> list:
    with arena() as (folder, own, _), Server() as server:
        replay = own.start(ROOT / "build/tests/bench/bench_replay", folder, server.url, count,
                           tail_percent, *replayed_files(), stdout=subprocess.PIPE)
        anonymous = maps = 0
        while replay.poll() is None:
            anonymous = max(anonymous, meters.anonymous_mib(own))
            maps = maps if server.samples else meters.maps_mib(own)
            time.sleep(0.02)
        assert replay.returncode == 0
        windows = [json.loads(line) for line in replay.stdout]
        stored = Stacks.parse(smolder("dump", "--state-dir", folder, "--since", "1h", "--max-nodes",
                                      1000, "--format", "folded", status=None).stdout)

    first, *warm = [100 * (window["own"] + window["children"]) / WINDOW for window in windows]
    last = windows[-1]
    assert last["samples"] == last["complete"] == stored.total() == server.samples, (
        last, stored.total(), server.samples)
    return [*(round(statistics.median(window[key] for window in windows))
              for key in ("distinct", "kept")),
            round(first, 1), round(statistics.mean(warm), 2),
            round(100 * statistics.mean(window["sampler"] for window in windows) / WINDOW, 1),
            f"{anonymous + maps:.0f} of {last['limit'] // meters.MIB}",
            f"{server.bytes / count / meters.MIB:.1f}", last["samples"], stored.total(),
            server.samples, last["samples"] - last["complete"]]


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 9
    few, many = rows = [measure(percent, count) for percent in TAIL_PERCENTS]
    meters.print_table(
        f"A replay of 192 CPUs, 5,000 processes and 200 services, for {count} windows",
        ["distinct stacks a window", "kept", "% of one core, first window", "later, mean",
         "making up samples", "peak memory MB", "pushed MB a window", "samples in", "stored",
         "pushed", "overflow"], rows)
    print(f"\n{many[0] / few[0]:.1f} times the stacks cost {many[3] / few[3]:.1f} times as much.")


main()
