"""Times `smolder dump` over a minute, an hour and a day of 16 busy services, beside `go tool pprof`
on the same files.

    make all build/tests/bench/bench_history && /usr/bin/python3 tests/bench/history.py [HOURS]

Recording the default 24 hours takes a few minutes. 168 shows that a week fits the cap.
"""
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timezone
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import ROOT  # noqa: E402

BUILD = ROOT / "build"
SPANS = {"minute": 60, "hour": 3600, "day": 86400}
PEER_MAX_FILES = 100
RUNS = 11


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def end_of(file: Path) -> int:
    return int(file.name.split(".")[0].split("-")[4]) // 10**9


def main() -> None:
    hours = int(sys.argv[1]) if sys.argv[1:] else 24
    with tempfile.TemporaryDirectory() as state:
        subprocess.run([BUILD / "tests/bench/bench_history", state, str(hours)], check=True)
        files = list(Path(state).glob("history/*.pb.gz"))
        for name, span in SPANS.items():
            if span > hours * 3600:
                continue
            since = max(map(end_of, files)) - span
            chosen = [file for file in files if end_of(file) > since]
            ours = [seconds(BUILD / "smolder", "dump", "--state-dir", state, "--since",
                            datetime.fromtimestamp(since, timezone.utc).isoformat())
                    for _ in range(RUNS)]
            line = (f"{name:6} {len(chosen):5} files   smolder dump {statistics.median(ours):6.3f} "
                    f"±{(max(ours) - min(ours)) / 2:.3f} s")
            if len(chosen) <= PEER_MAX_FILES:
                peer = seconds("go", "tool", "pprof", "-symbolize=none", "-top", *chosen)
                line += f"   go tool pprof {peer:6.3f} s"
            print(line, flush=True)


if __name__ == "__main__":
    main()
