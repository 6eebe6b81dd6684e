"""The bounds on memory against what the work really takes, without sanitizers."""
import subprocess
from pathlib import Path

import pytest

WORK_PEAK = Path(__file__).resolve().parents[2] / "build/tests/tools/work_peak"


@pytest.mark.parametrize("shape", ["host", "names", "threads", "services", "deep"])
def test_the_bound_holds_and_wastes_little(shape):
    peak, bound = map(int, subprocess.check_output([WORK_PEAK, shape]).split())
    assert bound / 4 < peak <= bound


@pytest.mark.parametrize("view", [
    "deep html reverse", "deep pprof reverse", "names folded reverse", "threads top tid",
    "host top offcpu", "host pprof"])
def test_a_view_uses_its_room_and_no_more(view):
    peak, room = map(int, subprocess.check_output([WORK_PEAK, *view.split()]).split())
    assert room / 2 < peak <= room
