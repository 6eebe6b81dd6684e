"""Days of a busy host, made of the samples of real programs: what the history keeps, what that
costs, and how long dumps take. These are the parts `dumps` and `day` of `make bench`."""
import statistics
import tempfile
import time
from pathlib import Path

from harness import run, smolder
from real_loads import DAY, HOUR, busy, make_pool, record, replay

QUARTER = 900
POOL_GXX_SAMPLES = 70000
REAL_HOURS = 4


def start_of(seconds):
    """So that a history of that length ends in the last three minutes."""
    return int(time.time()) // 180 * 180 - seconds


def sixteen_core_day(folder):
    """Returns the state folder, the day's start and what replay tells. All but the last hours come
    as if sampled at a 24th of the rate, about what the cap leaves of the oldest, which takes
    minutes instead of a quarter of an hour."""
    pool = make_pool(record(folder, POOL_GXX_SAMPLES), folder / "pool.pb.gz")
    start = start_of(DAY)
    result = replay(folder / "day", "256M", pool, start,
                    busy(DAY - REAL_HOURS * HOUR, cores=16, window=180, weight=24),
                    busy(REAL_HOURS * HOUR, cores=16))
    return folder / "day", start, result


def dump_seconds(state, since, length, repeat, *flags):
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        smolder("dump", "--state-dir", state, "--since", since, "--until", since + length, *flags)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def pprof_seconds(state: Path, since: int, length: int) -> float:
    def overlaps(path: Path) -> bool:
        start, end = (int(ns) / 1e9 for ns in path.name.split(".")[0].split("-")[3:])
        return start < since + length and end > since

    start = time.perf_counter()
    run("go", "tool", "pprof", "-symbolize=none", "-top",
        *filter(overlaps, state.glob("history/*.pb.gz")), timeout=600)
    return time.perf_counter() - start


def describe_cost(result):
    samples = sum(phase["fed"] for phase in result["phases"])
    print(f"\n{samples:,} samples are kept in {result['files']} files and "
          f"{result['bytes'] / 2**20:.0f} MiB. A merge took at most "
          f"{result['maintain_peak'] / 2**20:.1f} MiB of memory.")


def dumps(options):
    with tempfile.TemporaryDirectory() as name:
        state, start, result = sixteen_core_day(Path(name))
        describe_cost(result)
        end = start + DAY
        unaligned = [*range(start + 433, end - REAL_HOURS * HOUR, HOUR),
                     *range(end - REAL_HOURS * HOUR + 433, end - QUARTER, QUARTER - 120)]
        slowest = max(unaligned, key=lambda since: dump_seconds(state, since, QUARTER, 1))
        print("\n| Dump of a 16-core host's | Seconds | Goal | go tool pprof |\n|---|---|---|---|")
        for title, goal, since, length, *flags in [
                ("newest 15 minutes", 1, end - QUARTER, QUARTER),
                ("oldest 15 minutes", 1, start, QUARTER),
                (f"slowest of {len(unaligned)} unaligned 15 minutes, {(end - slowest) // 60} "
                 "minutes old", 1, slowest, QUARTER),
                ("newest minute", "", end - 60, 60),
                ("newest hour", "", end - HOUR, HOUR),
                ("day", 10, start, DAY),
                ("day, as a flame graph", "", start, DAY, "--format", "html"),
                ("day, with --full", "", start, DAY, "--full")]:
            seconds = dump_seconds(state, since, length, options.repeat, *flags)
            peer = f"{pprof_seconds(state, since, length):.2f}" if length <= QUARTER else ""
            print(f"| {title} | {seconds:.2f} | {goal} | {peer} |", flush=True)


def day(options):
    """The six days before it are there too, so the cap is full from the start."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pool = make_pool(record(folder, POOL_GXX_SAMPLES, ["gxx"]), folder / "pool.pb.gz")
        start = start_of(7 * DAY) // QUARTER * QUARTER
        replay(folder / "week", "256M", pool, start, busy(6 * DAY, 2, window=QUARTER, weight=30))
        result = replay(folder / "week", "256M", pool, start + 6 * DAY, busy(DAY, cores=2))
        describe_cost(result)
        kept = result["phases"][0]
        print("\n| A day of g++ on two cores | Every stack kept | CPU, % of the host "
              f"| Written, MiB |\n|---|---|---|---|\n| {kept['kept']:,} of {kept['fed']:,} samples "
              f"| {'yes' if kept['has_every_stack'] else 'NO'} "
              f"| {100 * result['cpu_seconds'] / (2 * DAY):.3f} "
              f"| {result['written_bytes'] / 2**20:.0f} |")
