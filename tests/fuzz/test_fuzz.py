"""A short seeded run of each libFuzzer target. `make fuzz` runs them for longer.

The target fuzz_NAME starts from the files of seeds/NAME/, and from those that the script
seeds/NAME.sh writes into its working folder. An input that fails is kept in build/tests/fuzz/.
"""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parents[1] / "build/tests/fuzz"
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))
SHORT_RUN = ["-seed=1", "-runs=20000", "-max_total_time=3"]


def gather_seeds(name, corpus):
    if (HERE / "seeds" / name).is_dir():
        shutil.copytree(HERE / "seeds" / name, corpus, dirs_exist_ok=True)
    if (script := HERE / "seeds" / f"{name}.sh").exists():
        subprocess.run([script], cwd=corpus, check=True)


@pytest.mark.parametrize("name", NAMES)
def test_target(name, tmp_path):
    gather_seeds(name, tmp_path)
    seconds = os.environ.get("FUZZ_SECONDS")
    result = subprocess.run(
        [PROGRAMS / f"fuzz_{name}", *([f"-max_total_time={seconds}"] if seconds else SHORT_RUN),
         "-timeout=30", f"-artifact_prefix={PROGRAMS}/{name}-", tmp_path],
        env=dict(os.environ, G_SLICE="always-malloc", G_DEBUG="fatal-criticals"),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    assert result.returncode == 0, result.stdout[-8000:]
    assert re.search(r"DONE +cov: [1-9]", result.stdout), "the target covers nothing"
