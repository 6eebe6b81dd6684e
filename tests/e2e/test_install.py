"""What `make install` and `make deb` deliver. The guests' tests run the package under systemd."""
import os
import re

import pytest

from harness import ROOT, run, smolder

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}


def make(*arguments):
    run("make", "-C", ROOT, *arguments, env=ENVIRONMENT, timeout=900)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_install_honours_destdir_and_prefix_and_keeps_the_configuration(tmp_path):
    places = (f"DESTDIR={tmp_path}", "PREFIX=/opt/s")
    make("install", *places)
    assert files_under(tmp_path) == {
        "etc/smolder/smolder.conf", "opt/s/bin/smolder", "opt/s/lib/systemd/system/smolder.service",
        "opt/s/lib/sysusers.d/smolder.conf", "opt/s/share/man/man1/smolder.1",
        "opt/s/share/man/man5/smolder.conf.5", "opt/s/share/bash-completion/completions/smolder"}
    unit = (tmp_path / "opt/s/lib/systemd/system/smolder.service").read_text()
    assert "\nExecStart=/opt/s/bin/smolder daemon\n" in unit
    config = tmp_path / "etc/smolder/smolder.conf"
    run(tmp_path / "opt/s/bin/smolder", "check", "--config-only", "-c", config, cwd="/")

    config.write_text("# mine\n")
    make("install", *places)
    make("uninstall", *places)
    assert files_under(tmp_path) == {"etc/smolder/smolder.conf"}
    assert config.read_text() == "# mine\n"


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "smolder.service"
    unit.write_text((ROOT / "systemd/smolder.service.in").read_text()
                    .replace("@BINDIR@", str(ROOT / "build")))
    assert "smolder" not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    rating = run("systemd-analyze", "security", "--offline=true", unit).stdout
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", rating)[1]) <= 3.4


@pytest.mark.wide
def test_the_package_is_lintian_clean():
    make("deb")
    version = smolder("--version").stdout.split()[1]
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    package = ROOT / f"build/smolder_{version}_{architecture}.deb"
    assert run("lintian", package, status=None, timeout=300).stdout == ""
    assert run("dpkg-deb", "--info", package, "conffiles").stdout == "/etc/smolder/smolder.conf\n"
    assert f"Version:        {version}\n" in (ROOT / "rpm/smolder.spec").read_text()


def test_the_package_declares_what_the_build_needs():
    declared = set(re.findall(r"^ (\S+),$", (ROOT / "debian/control").read_text(), re.M))
    needed = set((ROOT / "scripts/packages/build.txt").read_text().split())
    assert declared | {"gcc", "libc6-dev"} == needed


@pytest.mark.parametrize("words, offered", [
    ("d", {"daemon", "dump", "diff"}),
    ("daemon --stat", {"--state-dir"}),
    ("check --conf", {"--config", "--config-only"}),
    ("view --format t", {"tree", "top", "timeline"}),
])
def test_completion(words, offered):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _smolder "$1"; '
              'echo "${COMPREPLY[@]}"')
    result = run("bash", "-c", script, ROOT / "completion/smolder.bash", ROOT / "build/smolder",
                 *words.split())
    assert set(result.stdout.split()) == offered
