from contextlib import closing

import pytest

from harness import Cgroup, Daemon


@pytest.fixture
def cgroup():
    with closing(Cgroup.create()) as group:
        yield group


@pytest.fixture
def daemon(tmp_path, cgroup):
    """With every setting at its default."""
    started = Daemon(tmp_path, cgroup)
    yield started
    started.stop()
