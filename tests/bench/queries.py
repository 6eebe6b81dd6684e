"""Times queries of spans from a minute to a day through the daemon's socket, beside `dump
--state-dir` on the same files, and shows what they add to the daemon's peak memory.

    make all build/tests/tools/replay_history
    sudo /usr/bin/python3 tests/bench/queries.py [STATE_DIR]

STATE_DIR is a day of history. Without it, making that of a 16-core host takes minutes.
"""
import re
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SMOLDER, Cgroup, Daemon, run  # noqa: E402
from history import sixteen_core_day  # noqa: E402

SPANS = {"minute": 60, "15 minutes": 900, "hour": 3600, "day": 86400}


def memory_mib(daemon: Daemon, field: str) -> float:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def measure(daemon: Daemon, title: str, *command: object) -> None:
    Path(f"/proc/{daemon.process.pid}/clear_refs").write_text("5")  # resets VmHWM
    before = memory_mib(daemon, "VmRSS")
    start = time.perf_counter()
    run(*command, timeout=600)
    print(f"  {title:24}{time.perf_counter() - start:8.3f} s"
          f"{memory_mib(daemon, 'VmHWM') - before:+8.1f} MiB in the daemon", flush=True)


def measure_span(daemon: Daemon, since: int, until: int) -> None:
    dump = (SMOLDER, "dump", "--since", since, "--until", until)
    measure(daemon, "dump --state-dir", *dump, "--state-dir", daemon.state)
    measure(daemon, "dump --socket", *dump, "--socket", daemon.socket)
    for route in ("timeline?", "profile?format=pprof", "profile?format=html"):
        measure(daemon, route, "curl", "-fsS", "--noproxy", "*", "--unix-socket", daemon.socket,
                f"http://localhost/v1/{route}&since={since}&until={until}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(Cgroup.create()) as cgroup:
        folder = Path(name)
        if sys.argv[1:]:
            shutil.copytree(sys.argv[1], folder / "state")
        else:
            (folder / "made").mkdir()
            sixteen_core_day(folder / "made")[0].rename(folder / "state")
        daemon = Daemon(folder, cgroup, "--interval", "10m")
        try:
            end = daemon.status()["history"]["newest_ms"] // 1000
            for title, seconds in SPANS.items():
                print(f"The last {title}")
                measure_span(daemon, end - seconds, end)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
