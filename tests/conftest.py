"""How the tests are run. One that is marked `alone` runs while no other does."""
import fcntl
import signal
from pathlib import Path

import pytest

import toolchain  # noqa: F401

TESTS = Path(__file__).parent


def pytest_configure(config):
    """A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
    Workers inherit the cure, and could not apply it: they need not run in a main thread."""
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Any two files serve as locks. Who waits for the room holds the door, and so is next."""
    with open(TESTS / "conftest.py") as door, open(TESTS / "e2e/conftest.py") as room:
        fcntl.flock(door, fcntl.LOCK_EX)
        fcntl.flock(room, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(door, fcntl.LOCK_UN)
        yield


def pytest_collection_modifyitems(items):
    """Their files go first, while no worker is in a long test that the others would wait out."""
    first = {item.path for item in items if item.get_closest_marker("alone")}
    items.sort(key=lambda item: item.path not in first)
