import functools
import os
import shutil
import signal

import pytest

from browser import DESKTOP
from chromium import Chromium
from firefox import Firefox
from flame_tab import open_flame
from harness import WORKLOADS, Cgroup, Daemon, run
from made_up_daemon import MadeUpDaemon
from pyroscope import Pyroscope

# The tests' servers are on loopback, whatever proxy the host has.
os.environ["no_proxy"] = "127.0.0.1,localhost"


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
def file(tmp_path):
    def write(content, name="input"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def pyroscope():
    """The stand-in server, with default limits, at `pyroscope.url`."""
    with Pyroscope() as server:
        yield server


def pytest_configure(config):
    config.addinivalue_line("markers", "every_browser: also runs in Firefox under `make test`")


def pytest_generate_tests(metafunc):
    """A page's test runs in Chromium; if it is marked, or with EVERY_BROWSER=1, in Firefox too."""
    if "browser" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker("every_browser")
        names = ["chromium", "firefox"] if marked or os.getenv("EVERY_BROWSER") else ["chromium"]
        metafunc.parametrize("browser", names, indirect=True)


def run_browser(driver, tmp_path_factory):
    if not shutil.which(driver.PROGRAM):
        pytest.skip(f"there is no {driver.PROGRAM}, which Ubuntu has only as a snap")
    started = driver(tmp_path_factory.mktemp(driver.PROGRAM))
    yield started
    started.close()


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    yield from run_browser(Chromium, tmp_path_factory)


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    yield from run_browser(Firefox, tmp_path_factory)


@pytest.fixture
def browser(request):
    """A tab of a headless browser, of a desktop's size. The test fails if a script throws."""
    tab = request.getfixturevalue(request.param)
    tab.errors.clear()
    yield tab
    tab.open("about:blank")
    if tab.size != (*DESKTOP, 1):
        tab.resize(*DESKTOP)
    assert not tab.errors


@pytest.fixture
def show(browser, tmp_path):
    """show(FOLDED, *flags) opens a flame graph page: see open_flame()."""
    return functools.partial(open_flame, browser, tmp_path)
