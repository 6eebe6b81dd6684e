"""profile_work_bytes against the memory that the work really takes, without sanitizers."""
import subprocess
from pathlib import Path

import pytest

WORK_PEAK = Path(__file__).resolve().parents[2] / "build/tests/tools/work_peak"


@pytest.mark.parametrize("shape", ["host", "names", "threads", "services", "deep"])
def test_the_bound_holds_and_wastes_little(shape):
    peak, bound = map(int, subprocess.check_output([WORK_PEAK, shape]).split())
    assert bound / 4 < peak <= bound
