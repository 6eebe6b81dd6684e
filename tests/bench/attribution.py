"""Prints the share of each service's CPU time that the daemon counts, at each of ten starts.
Timers that fire together only show on a machine that is otherwise quiet. Needs root.

    /usr/bin/python3 tests/bench/attribution.py [-F HZ] [--seconds N] [SMOLDER...]
"""
import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402
from cpu_shares import DEFAULT_HZ, Count, Load, client_and_server, hasty_pipeline  # noqa: E402

STARTS = 10


def measure(load: Load, seconds: float, hz: int) -> dict[str, Count]:
    with tempfile.TemporaryDirectory() as folder:
        return load.measure(harness.Daemon(Path(folder), load.cgroup, "-F", hz), seconds, hz)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-F", dest="hz", type=int, default=DEFAULT_HZ)
    parser.add_argument("--seconds", type=float, default=3, help="of CPU time, at each start")
    parser.add_argument("programs", nargs="*", type=Path, default=[harness.SMOLDER])
    options = parser.parse_args()

    print("| Program | Service | Each start | All |\n|---|---|---|---|")
    for make_load in (client_and_server, hasty_pipeline):
        with closing(harness.Cgroup.create()) as cgroup:
            load = make_load(cgroup)
            for program in options.programs:
                harness.SMOLDER = program.resolve()
                starts = [measure(load, options.seconds, options.hz) for _ in range(STARTS)]
                for name in load.units:
                    counts = [start[name] for start in starts]
                    print(f"| {program} | {name} | {' '.join(map(str, counts))} | "
                          f"{sum(counts, Count())} |", flush=True)


main()
