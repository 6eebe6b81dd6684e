"""A machine that lacks something: what `make` says, and what scripts/setup.sh asks apt for."""
import os

import pytest

from harness import ROOT, run

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
# A package manager whose state is three files.
PROGRAMS = {
    "dpkg-query": "sed 's/^/installed /' installed",
    "apt-cache": 'grep -qx "$2" available && echo "  Candidate: 1.0" || echo "  Candidate: (none)"',
    "apt-get": """case $* in
        indextargets*) cat available ;;
        *update) cp mirror available; echo update ;;
        *) echo "$*" | sed 's/.*--no-install-recommends //' | tr ' ' '\\n' | tee -a installed ;;
        esac""",
}


def make(folder, *arguments, **options):
    return run("make", "-C", ROOT, f"BUILD={folder}/build", "-j2", *arguments, **options,
               env={**ENVIRONMENT, "PKG_CONFIG_LIBDIR": str(folder)})


def test_make_names_all_that_is_missing_and_the_way_out(tmp_path):
    result = make(tmp_path, "CPPFLAGS=-nostdinc", "CLANG=clang-none", status=2)
    named = set(result.stderr.splitlines()[0].split())
    assert {"clang-none", "glib-2.0.pc", "libbpf.pc", "Zydis/Zydis.h"} < named
    assert "llvm-strip" not in named and "scripts/setup.sh build" in result.stderr
    assert "No such file" not in result.stderr and not list(tmp_path.rglob("*.o"))
    assert make(tmp_path, "clean").stderr == ""


@pytest.mark.parametrize("lacks, instead", [
    (set(), set()),
    ({"openjdk-17-jdk-headless"}, {"default-jdk-headless"}),
    ({"bpftool", "chromium"}, {"linux-tools-generic"}),
])
def test_setup_installs_what_the_release_has_and_only_once(tmp_path, lacks, instead):
    listed = {name for group in ("build", "test")
              for name in (ROOT / f"scripts/packages/{group}.txt").read_text().split()}
    (tmp_path / "mirror").write_text("\n".join(listed - lacks) + "\n")
    (tmp_path / "available").touch()
    (tmp_path / "installed").write_text("gcc\n")
    for name, script in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def setup():
        return set(run(ROOT / "scripts/setup.sh", "build", "test", cwd=tmp_path,
                       env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).stdout.split())

    assert setup() == listed - lacks - {"gcc"} | instead | {"update"}
    assert setup() == set()
