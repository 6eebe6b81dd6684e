import os
import shutil
import signal

import pytest

from browser import Browser
from harness import WORKLOADS, Cgroup, Daemon, run
from made_up_daemon import MadeUpDaemon
from pyroscope import Pyroscope

# The tests' servers are on loopback, whatever proxy the host has.
os.environ["no_proxy"] = "127.0.0.1,localhost"
# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("chain.c", *flags) compiles a workload, once, without frame pointers."""
    built = {}

    def compile_workload(source, *flags, name=None, compiler="gcc"):
        key = (source, flags, name, compiler)
        if key not in built:
            program = tmp_path_factory.mktemp("bin") / (name or source.split(".")[0])
            run(compiler, "-D_GNU_SOURCE", "-O2", "-fomit-frame-pointer", "-pthread",
                "-fno-optimize-sibling-calls", "-o", program, WORKLOADS / source, *flags)
            built[key] = program
        return built[key]

    return compile_workload


@pytest.fixture(scope="session")
def build_rust(tmp_path_factory):
    """build_rust("v0") compiles tally.rs, once, with that mangling or the "legacy" one."""
    folder = tmp_path_factory.mktemp("rust")

    def compile_tally(mangling):
        program = folder / mangling
        flags = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
        if not program.exists():
            run("/usr/bin/rustc", "-O", "-g", *flags, "-o", program, WORKLOADS / "tally.rs")
        return program

    return compile_tally


@pytest.fixture
def cgroup():
    group = Cgroup.create()
    yield group
    group.close()


@pytest.fixture
def start_daemon(tmp_path, cgroup):
    """start_daemon(*flags, config=TEXT) watches `cgroup`. A second call finds the first's state."""
    daemons = []

    def start(*flags, **options):
        daemons.append(Daemon(tmp_path, cgroup, *flags, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop(signal.SIGKILL)


@pytest.fixture
def launch(tmp_path):
    """launch(url, *flags) is a MadeUpDaemon. A second call finds the first's state."""
    started = []

    def start_one(url, *flags):
        started.append(MadeUpDaemon(tmp_path, url, flags))
        return started[-1]

    yield start_one
    for daemon in started:
        if daemon.process.returncode is None:
            daemon.kill()


@pytest.fixture
def pyroscope():
    """The stand-in server, with default limits, at `pyroscope.url`."""
    with Pyroscope() as server:
        yield server


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium, which Ubuntu has only as a snap")
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def browser(chromium):
    """A tab of headless Chromium. The test fails if a script throws."""
    chromium.errors.clear()
    yield chromium
    chromium.open("about:blank")
    assert not chromium.errors
