"""Runs each C test program, which `make test-programs` builds with ASan and UBSan."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("test_*.c")))
def test_program(name):
    result = subprocess.run(
        [ROOT / "build/tests/unit" / name], cwd=ROOT, env=dict(os.environ, G_SLICE="always-malloc"),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", timeout=300)
    assert result.returncode == 0, result.stdout
    assert "\nok 1 " in result.stdout
