"""Programs that are started through a loader or a link."""
import json
import re
import shlex
import shutil
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from harness import record, run, smolder


def loader_of(program):
    return re.search(r"interpreter: (.*)]", run("readelf", "-l", program).stdout)[1]


def loader_name(program):
    return Path(loader_of(program)).resolve().name


def link(folder, name, target):
    (folder / name).symlink_to(target)
    return folder / name


def owners(stacks):
    return {stack.split(";")[0] for stack in stacks}


@pytest.fixture
def multi(build):
    return build("retitle.c", name="multi")


def test_short_programs_have_the_names_that_they_were_started_by(build, multi, tmp_path):
    glibc = shutil.copy(build("chain.c"), tmp_path / "billing")
    musl = shutil.copy(build("chain.c", compiler="musl-gcc"), tmp_path / "ledger")
    script = tmp_path / "script"
    script.write_text(f"#!{shutil.copy(glibc, tmp_path / 'engine')} 0.02\n")
    script.chmod(0o755)
    versioned = shutil.copy(glibc, tmp_path / "tool3.11")
    static = build("chain.c", "-static")
    shutil.copy(glibc, tmp_path / "0.02")  # its path is also its argument, as a script's is
    commands = {
        "billing": [loader_of(glibc), "--inhibit-cache", "--library-path", "/none:" * 200,
                    "--argv0", "false", "./billing", 0.02],
        "ledger": [loader_of(musl), "--library-path=/none", "--", musl, 0.02],
        "loaded": [loader_of(multi), link(tmp_path, "loaded", multi), 0.02, "other title"],
        "server": [link(tmp_path, "server", multi), 0.02, "title"],
        "twice": [link(tmp_path, "twice", multi), 0.02, "title", "again"],
        "multi": [multi, 0.02, "title", "again"],
        "engine": [script],
        "tool3.11": [link(tmp_path, "tool3", versioned), 0.02],
        "ld.sort": [shutil.copy(static, tmp_path / "ld.sort"), 0.02],
        "ld.so": [shutil.copy(glibc, tmp_path / "ld.so"), 0.02],
        "0.02": ["bash", "-c", "PATH=: exec -a secret 0.02 0.02"],
        "my app": [loader_of(glibc), shutil.copy(glibc, tmp_path / "my app"), 0.02, ""],
    }
    listings = [["ldd", "/usr/bin/perl"], [loader_of(glibc), "--list", glibc, "secret"]] * 5
    lines = "; ".join(shlex.join(map(str, command)) for command in [*listings, *commands.values()])
    stacks = record("bash", "-c", lines, flags=["--by", "service"],
                    cwd=tmp_path, stdin=DEVNULL)
    assert owners(stacks.matching(r";work\b|;a;b;c")) == set(commands)
    others = owners(stacks) - {*commands, "bash", "unknown"}
    assert all(name.startswith("ld-") for name in others)  # ldd tries each loader of the host
    assert not stacks.matching("^(billing|ledger);.*;a;b;c").marked()
    assert stacks.matching("^billing;_start;.*;main;a;b;c")


def test_programs_that_ran_before_the_daemon(start_daemon, cgroup, multi, tmp_path):
    billing = shutil.copy(multi, tmp_path / "billing")
    started = [cgroup.start(*command, stdin=PIPE, stdout=PIPE) for command in (
        [link(tmp_path, "server", multi), 0.05, "title"],
        [loader_of(multi), "--library-path", "/none", billing, 0.05, ""],
        [loader_of(multi), multi, 0.05, "worker/alice@example.com"])]
    names = {"server", "billing", loader_name(multi)}
    for process in started:
        process.stdout.readline()
    daemon = start_daemon("-F", 997, config=f"[rule old]\nexecutable = {multi}\nlabel.rule = yes\n")
    listed = json.loads(smolder("targets", "--socket", daemon.socket, "--json").stdout)["targets"]
    assert {row["service"] for row in listed} == names
    asleep = daemon.dump("--by", "service", "--off-cpu", "-d", "10ms")
    assert owners(asleep) == names

    for process in started:
        process.communicate()
    assert owners(daemon.dump("--by", "service").matching(r";work\b")) == names
    assert owners(daemon.dump("--by", "process", "--where", "rule=yes")) == {"server"}
