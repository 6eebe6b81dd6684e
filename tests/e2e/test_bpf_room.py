"""The sampler leaves room under the verifier's limits, and does without a runtime that it must.
tests/vm/test_kernels.py does the same on Linux 6.1 and on arm64."""
import json
import os
import re
from pathlib import Path

import pytest

from bpf_room import MAX_VERIFIED_ON_HOST, assert_room, with_broken_runtime
from harness import ROOT, SMOLDER, WORKLOADS, Stacks, run, smolder

OBJECT = ROOT / "build/gen/sampler.bpf.o"


@pytest.mark.parametrize("without, name", [("", "sampler"), ("all", "sampler_old")])
def test_each_program_is_within_its_budget(start_daemon, cgroup, capsys, without, name):
    daemon = start_daemon(env={**os.environ, "SMOLDER_WITHOUT": without})
    pid = daemon.process.pid
    for flags in ["--off-cpu"], ["--memory"], ["--alloc", "-p", cgroup.start("sleep", 600).pid]:
        smolder("dump", "--socket", daemon.socket, *flags, "-d", "1ms", status=None)
    verified = {}
    for link in Path(f"/proc/{pid}/fdinfo").iterdir():
        facts = dict(re.findall(r"(\w+):\s+(\w+)", link.read_text() if link.exists() else ""))
        if "verified_insns" in facts:
            program = run("bpftool", "-j", "prog", "show", "id", facts["prog_id"]).stdout
            verified[json.loads(program)["name"]] = int(facts["verified_insns"])
    assert {"cpu_tick", "off_cpu_switch", "sleepers_walk", "memory_alloc",
            "probes_hit"} <= set(verified)
    with capsys.disabled():
        assert_room(OBJECT.with_name(f"{name}.bpf.o"), verified, MAX_VERIFIED_ON_HOST)


def record_without(runtime, folder, *arguments):
    program = with_broken_runtime(SMOLDER, OBJECT, runtime, folder / "smolder")
    result = run(program, "record", "--by", "none", "-o", folder / "out.folded", *arguments)
    assert len(re.findall("refused to load the walker", result.stderr)) == 1, result.stderr
    return Stacks.parse((folder / "out.folded").read_text()), result.stderr


@pytest.fixture
def both_runtimes(build):
    return ("--", "sh", "-c", f"{build('generated_code.c')} 0.3; "
            f"/usr/bin/python3 -B {WORKLOADS}/python_cases.py work")


def test_without_python_the_rest_works(tmp_path, both_runtimes):
    stacks, said = record_without("python", tmp_path, *both_runtimes)
    assert "the walker for Python" in said
    assert stacks.matching(r"^_start;.*;main;\[anon\];\[anon\];spin").total() > 100
    assert stacks.matching("^_start;.*;Py_BytesMain;.*_PyEval_EvalFrameDefault").total() > 50
    assert not stacks.matching("<module>")


@pytest.mark.wide
def test_without_perf_maps_the_rest_works(tmp_path, both_runtimes):
    stacks, said = record_without("perf_map", tmp_path, *both_runtimes)
    assert "the walker for generated code" in said
    assert stacks.matching("^_start;.*<module>;work;spin").total() > 50
    assert stacks.matching(r"^\[incomplete\];\[anon\];spin").total() > 100
    assert "is [incomplete] in" in said and "could not find or step out of" in said


@pytest.mark.wide
def test_without_one_interpreter_another_works(tmp_path):
    """Its work lasts 0.15 s by the clock, of which it may get little."""
    stacks, said = record_without("php", tmp_path, "-F", 1999, "--", "perl",
                                  WORKLOADS / "scripts/cases.pl", "dive", 0)
    assert "the walker for PHP" in said
    assert stacks.matching("^_start;.*;main::dive;main::work").total() > 20


@pytest.mark.wide
def test_another_kind_loads_without_the_runtime_too(tmp_path, build):
    stacks, _ = record_without("python", tmp_path, "--off-cpu", "--", build("waits.c"), "long", 0.2)
    assert stacks.matching("^_start;.*;nap;").total() > 0.15e9
