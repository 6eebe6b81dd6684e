"""The builds of PHP, Ruby and Perl under test. A build is a language, a version and a mode."""
import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, run
from runtime_tests import ALL_RUNTIMES, installed

SCRIPTS = WORKLOADS / "scripts"
SUFFIXES = {"php": "php", "ruby": "rb", "perl": "pl"}
FOLDERS = {"php": "phps", "ruby": "rubies", "perl": "perls"}
# The programs of Debian 11 and 13.
RELEASES = {"bullseye": {"php": "php7.4", "perl": "perl"},
            "trixie": {"php": "php8.4", "ruby": "ruby3.3", "perl": "perl"}}

OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
MODES = {
    "plain": [],
    "opcache": OPCACHE,
    "tracing": [*OPCACHE, "-dopcache.jit_buffer_size=32M", "-dopcache.jit=tracing"],
    "function": [*OPCACHE, "-dopcache.jit_buffer_size=32M", "-dopcache.jit=function"],
    "yjit": ["--yjit", "--yjit-call-threshold=1"],
    "zjit": ["--zjit", "--zjit-call-threshold=2"],
}
JIT_MODES = ("tracing", "function", "yjit", "zjit")

Build = namedtuple("Build", "language version mode", defaults=("debian", "plain"))


def builds(language, versions, modes="plain"):
    return [Build(language, version, mode)
            for version in versions.split() for mode in modes.split()]


DEBIAN = [Build(language) for language in SUFFIXES]
BUILDS = [
    *builds("php", "7.4 bullseye", "plain opcache"),
    *builds("php", "8.0 8.1 debian trixie 8.5", "plain opcache tracing function"),
    *builds("ruby", "debian 3.1 3.2 3.3 trixie 3.4 4.0"),
    *builds("ruby", "debian 3.3 3.4 4.0", "yjit"),
    Build("ruby", "4.0", "zjit"),
    *builds("perl", "5.32 bullseye debian trixie plain 5.44"),
] if ALL_RUNTIMES else [
    *DEBIAN, Build("php", "debian", "function"), Build("php", "8.5", "tracing"),
    Build("ruby", "4.0", "yjit"), Build("perl", "5.32"),
]


def each(some):
    return pytest.mark.parametrize("build", some, ids="-".join)


def library_of_ruby(program):
    [line] = (line for line in run("ldd", program).stdout.splitlines() if "libruby" in line)
    return Path(line.split()[2])


def in_root(root, program):
    """The project is in the same place there."""
    script = f"""mkdir -p {root}/proc {root}{ROOT}; mount --bind /proc {root}/proc
        mount --bind {ROOT} {root}{ROOT}; exec chroot {root} /usr/bin/{program} "$@" """
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


def program(build, folder):
    """conda-forge's Ruby gets a stripped copy of its library, as a distribution's has."""
    if build.version == "debian":
        return [shutil.which(build.language, path="/usr/bin")]
    if build.version in RELEASES:
        return in_root(installed("releases", build.version),
                       RELEASES[build.version][build.language])
    path = installed(FOLDERS[build.language], build.version) / "bin" / build.language
    if build.language != "ruby":
        return [path]
    library = library_of_ruby(path)
    run("strip", "-o", folder / library.name, library)
    return ["env", f"LD_PRELOAD={folder / library.name}", f"LD_LIBRARY_PATH={library.parent}",
            "RUBYLIB=" + run(path, "-e", "print $:.join(':')").stdout, path, "--disable-gems"]


def flags_of(build):
    flags = MODES[build.mode]
    if build.language != "php":
        return flags
    # Without the machine's extensions. From 8.5, opcache is none.
    return ["-n", *["-dzend_extension=opcache"] * bool(flags and build.version != "8.5"), *flags]


def command(build, folder, script):
    return [*program(build, folder), *flags_of(build),
            SCRIPTS / f"{script}.{SUFFIXES[build.language]}"]
