"""Importing this makes `go`, `java`, `rustc`, `gcc` and every other bare name mean the program of
the package in scripts/packages/, with its default settings, whatever else is installed.

tests/conftest.py imports it for the tests, and harness.py for the benchmarks."""
import os
import re
from pathlib import Path

# /usr/bin/java is whichever JDK was installed last. Ubuntu's /usr/sbin/bpftool works only with the
# running kernel's linux-tools.
FOLDERS = [*Path("/usr/lib/jvm").glob("java-17-openjdk-*/bin"),
           *Path("/usr/lib/jvm").glob("default-java/bin"), *Path("/usr/lib/linux-tools").glob("*"),
           "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
# Variables that choose another compiler, runtime or library, or change what one does.
SETTINGS = re.compile(r"""
    C?GO[A-Z0-9_]+ | _?JAVA_.* | JDK_.* | CLASSPATH | RUST.* | NODE_.* | PYTHON.* | PERL5.* |
    CC | CXX | (C|CXX|CPP|LD)FLAGS | (C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_|COMPILER_)PATH |
    GCC_.* | LD_.* | PKG_CONFIG.* | DEBUGINFOD_.*""", re.X)

for name in list(filter(SETTINGS.fullmatch, os.environ)):
    del os.environ[name]
os.environ["PATH"] = os.pathsep.join(map(str, FOLDERS))
os.environ["GOENV"] = "off"  # the file that `go env -w` writes
