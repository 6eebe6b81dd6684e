"""What naming costs: time and memory for a first batch, and for the windows that follow it.

    /usr/bin/python3 tests/bench/names.py [FILE...]

Each window holds up to 300 addresses, drawn with a long tail, so that each has some new ones.
addr2line is timed on the first window's addresses.
"""
import random
import re
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SMOLDER, run  # noqa: E402
from symbolize import LIBC, Symbolizer, offsets_of  # noqa: E402

WINDOWS = 40
ADDRESSES = 300


def windows_of(path: Path) -> list[list[int]]:
    text = re.search(r"\.text +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", path).stdout)
    assert text, f"{path} has no code"
    generator = random.Random(1)
    pool = [int(text[1], 16) + generator.randrange(int(text[2], 16)) for _ in range(1000)]
    weights = [1 / rank ** 1.5 for rank in range(1, len(pool) + 1)]
    return [list(set(generator.choices(pool, weights, k=20 * ADDRESSES)))[:ADDRESSES]
            for _ in range(WINDOWS)]


def cpu_ms(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def measure(path: Path) -> str:
    windows = windows_of(path)
    costs = []
    with Symbolizer("--recurring", "--memory-mb=28") as symbolizer:
        spent = 0.0
        for addresses in windows:
            symbolizer.functions(path, *offsets_of(path, addresses))
            now = cpu_ms(symbolizer.child())
            costs.append(now - spent)
            spent = now
        peak, idle = (symbolizer.child_bytes(field) / 2**20 for field in ("VmHWM", "VmRSS"))

    peer = run("/usr/bin/time", "-f%U %S %M", "addr2line", "-fiCe", path, *map(hex, windows[0]))
    user, system, kilobytes = map(float, peer.stderr.split()[-3:])
    return (f"{path.name:24} {costs[0]:9.1f} {statistics.mean(costs[1:]):9.2f} {peak:8.1f} "
            f"{idle:8.1f} {(user + system) * 1000:13.0f} {kilobytes / 1024:13.1f}")


def main() -> None:
    llvm = Path(run("llvm-config", "--libfiles").stdout.strip()).resolve()
    files = [Path(name) for name in sys.argv[1:]] or [
        SMOLDER, LIBC, Path("/usr/bin/redis-server"), llvm]
    print(f"{'CPU in ms, RSS in MB':24} {'first':>9} {'later':>9} {'peak':>8} {'idle':>8} "
          f"{'addr2line CPU':>13} {'addr2line RSS':>13}")
    for path in files:
        print(measure(path), flush=True)


if __name__ == "__main__":
    main()
