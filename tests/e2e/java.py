"""The JVMs under test, the programs of tests/workloads/shop/, and what their stacks must be."""
import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import WORKLOADS, Stacks, run, smolder
from runtime_tests import ALL_RUNTIMES, installed, threads_and_frames

VERSIONS = ("8 11 debian 17 21 22 23 24 25" if ALL_RUNTIMES else "debian 25").split()
SOURCES = WORKLOADS / "shop"
DEBIAN = Path(shutil.which("javac")).resolve().parents[1]
HZ = 4999
NOT_INLINED = ("Work::spin", "Deoptimised::hold", "Throwing::refuse", "*::step")
ONLY_OURS = "-XX:CompileCommand=compileonly,shop.*::*"
JAVA_FRAME = re.compile(r"(shop|javax?|jdk|sun|com|org)\.|\[java\]")
# Any number of the JDK's own frames.
JDK = r"(?:javax?|jdk|sun|com\.sun)\.[^;]+(?:;(?:javax?|jdk|sun|com\.sun)\.[^;]+)*"
# A thread's name and its native frames. A guest's C library has no symbols.
THREAD = r"[^;]+;(?:_*clone3?|libc\.so\.6\+0x\w+);.*?;JavaCalls::call_helper;"


def few(*versions):
    """The versions for a test that is too long for `make test` to run on each."""
    return VERSIONS if ALL_RUNTIMES else versions


def home(version):
    if version == "debian":
        return DEBIAN
    return (installed("jdks", version) / "bin/java").resolve().parents[1]


def build_library(path, *compiler):
    run(*compiler, "-D_GNU_SOURCE", "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
        "-shared", "-fPIC", f"-I{DEBIAN}/include", f"-I{DEBIAN}/include/linux", "-o", path,
        *SOURCES.glob("*.c"))


@functools.cache
def built():
    """A folder with shop.jar and libshop.so."""
    folder = Path(tempfile.mkdtemp(prefix="smolder-test-"))
    atexit.register(shutil.rmtree, folder)
    utf8 = {**os.environ, "LC_ALL": "C.UTF-8"}
    run("javac", "-J-XX:TieredStopAtLevel=1", "--release", 8, "-d", folder, *SOURCES.glob("*.java"),
        env=utf8)
    run("jar", "cf", "shop.jar", "shop", cwd=folder, env=utf8)
    build_library(folder / "libshop.so", "gcc")
    return folder


def options(folder):
    return ("-cp", f"{folder}/shop.jar", f"-Djava.library.path={folder}", "-XX:-UsePerfData",
            "-XX:CompileCommand=quiet",
            *(f"-XX:CompileCommand=dontinline,shop.{method}" for method in NOT_INLINED))


def command(version, *arguments):
    return (home(version) / "bin/java", *options(built()), *arguments)


class Recording:
    """A pprof file. In `stacks`, each has its thread's name first, and a stub ends in "_[jvm]"."""

    def __init__(self, path):
        self.frames, self.stacks = threads_and_frames(path.read_bytes()), Stacks()
        for (thread, frames), n in self.frames.items():
            names = (frame.name + "_[jvm]" * (frame.module == "[jvm]") for frame in frames)
            self.stacks[";".join((thread, *names))] += n


def record(folder, *words, hz=HZ, flags=(), **more):
    profile = folder / "java.pb.gz"
    result = smolder("record", "-F", hz, *flags, "-o", profile, "--", *words, cwd=folder, **more)
    recording = Recording(profile)
    recording.result = result
    return recording


def start_warm(cgroup, *words, **more):
    process = cgroup.start(*words, stdout=subprocess.PIPE, text=True, **more)
    assert process.stdout.readline() == "warm\n"
    return process


def java_frames(stack):
    return ";".join(filter(JAVA_FRAME.match, stack.split(";")[1:]))


def report(stacks, count=6):
    return "".join(f"\n{n:6} {stack}" for stack, n in stacks.most_common(count))
