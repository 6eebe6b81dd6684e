"""The builds of Node.js under test, and the stacks that smolder records of them."""
import shutil
from pathlib import Path

from harness import WORKLOADS
from runtime_tests import ALL_RUNTIMES, installed

# "system" is whatever the package nodejs has installed.
VERSIONS = ["18", "20", "system", "22", "24", "25", "26"] if ALL_RUNTIMES else ["system", "26"]
SCRIPTS = WORKLOADS / "node"
SCRIPT_MODULE = "[javascript]"


def few(*versions):
    """The versions for a test that is too long for `make test` to run on each."""
    return VERSIONS if ALL_RUNTIMES else versions


def node(version):
    if version == "system":
        return Path(shutil.which("node"))
    return installed("nodes", version) / "bin/node"


def copy_of(version, folder):
    """The program and the libnode of a copy, which a test may change."""
    prefix = node(version).parents[1]
    (folder / "bin").mkdir()
    (folder / "lib").mkdir()
    for library in prefix.glob("lib/*.so*"):
        (folder / "lib" / library.name).symlink_to(library)
    library = next(folder.glob("lib/libnode.so.*"))
    library.unlink()
    shutil.copy(prefix / "lib" / library.name, library)
    return Path(shutil.copy(node(version), folder / "bin")), library


def warm_up(program):
    """A command that lasts until smolder has read the runtime's file, many times over."""
    return (program, SCRIPTS / "chains.js", "warm", 0.6, "nested")


def scripted(frames):
    return [frame for frame in frames if frame.module == SCRIPT_MODULE]


def script_frames(samples):
    return {frame for _, frames in samples for frame in scripted(frames)}
