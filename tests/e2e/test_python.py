"""Python's frames, in Debian's interpreter and in those of mk/conda.mk."""
import gzip
import json
import os
import re
import signal
import struct
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, Cgroup, Stacks, record, run, smolder, wait_for
from pprof_reader import fields, last, unpack
from runtime_tests import ALL_RUNTIMES, installed

DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
CHAIN = WORKLOADS / "python_chain.py"
CASES = WORKLOADS / "python_cases.py"
BY_THREAD = ("--by", "thread")


def interpreter(version):
    if version == "debian":
        return DEBIAN
    return installed("pythons", version) / "bin/python"


def of_thread(stacks, name):
    samples = stacks.matching(f"^{name};")
    assert samples.total() >= 20, stacks
    return samples


def assert_mostly(stacks, pattern, share=0.99):
    assert stacks.share(pattern) >= share, stacks - stacks.matching(pattern)


def assert_chains(stacks, qualified=True):
    mill, thread = (r"Mill\.", r"Thread\.") if qualified else ("", "")
    started = f"{thread}_bootstrap;{thread}_bootstrap_inner;{thread}run"
    chains = {
        "generator": f"_start;.*;<module>;main;{mill}__init__;{mill}grind",
        "zlib": f"[^[].*;{started};squeeze",
        "asyncio": f"[^[].*;{started};run_tasks;run;"
                   ".*run_forever;.*_run_once;.*_run;(.*;)?handle;serve",
    }
    phases = Stacks()
    for name, chain in chains.items():
        samples = of_thread(stacks, name)
        leaf = ".*deflate" if name == "zlib" else "spin"
        assert_mostly(samples, f"^{name};{chain};{leaf}", 0.85)
        phases += samples
    assert_mostly(phases, "|".join(f"^{name};{chain}(;|$)"
                                   for name, chain in chains.items()))
    assert phases.share("_PyEval_EvalFrameDefault") <= 0.01


def is_qualified(version):
    return version not in ("3.9", "3.10")


def case(*arguments, flags=(), version="debian"):
    return record(interpreter(version), "-B", CASES, *arguments, flags=(*BY_THREAD, *flags))


def source_lines(path):
    """For each (function, file, line) of a pprof file, the samples that pass through it."""
    profile = fields(gzip.decompress(path.read_bytes()))
    texts = [text.decode() for text in profile[6]]
    functions = {last(f[1]): (texts[last(f[2])], texts[last(f[4])])
                 for f in map(fields, profile[5])}
    places = {last(place[1]): [(*functions[last(line[1])], last(line[2]))
                               for line in map(fields, place[4])]
              for place in map(fields, profile[4])}
    counts = Counter()
    for sample in map(fields, profile[2]):
        lines = (line for place in unpack(sample[1]) for line in places[place])
        counts.update(dict.fromkeys(lines, unpack(sample[2])[0]))
    return counts


@pytest.mark.parametrize("version", ["debian", *VERSIONS, "3.14t", *["3.13t"] * ALL_RUNTIMES])
def test_chains_with_files_and_lines(version, tmp_path):
    profile = tmp_path / "chain.pb.gz"
    smolder("record", "-o", profile, "--", interpreter(version), "-B", CHAIN)
    folded = smolder("view", profile, "--format", "folded", *BY_THREAD).stdout
    assert_chains(Stacks.parse(folded), is_qualified(version))

    source = [line.strip() for line in CHAIN.read_text().splitlines()]
    lines = source_lines(profile)
    for function, text in [("grind", "yield spin()"), ("squeeze", "zlib.compress(noise, 9)"),
                           ("handle", "await serve()"), ("run_tasks", "asyncio.run(handle())")]:
        own = Counter({place[1:]: n for place, n in lines.items()
                       if place[0].split(".")[-1] == function})
        assert own[str(CHAIN), source.index(text) + 1] >= 0.8 * own.total() > 0, own


@pytest.mark.parametrize("version", ["debian", "3.9", "3.14"])
def test_stripped_libpython(version, build, tmp_path):
    question = "import sysconfig; print(*sysconfig.get_config_vars('prefix', 'LIBDIR', 'VERSION'))"
    home, folder, number = run(interpreter(version), "-c", question).stdout.split()
    library = tmp_path / f"libpython{number}.so.1.0"
    run("strip", "-o", library, Path(folder) / library.name)
    program = build("python_main.c", library, f"-Wl,-rpath,{tmp_path}")
    stacks = record(program, "-B", CHAIN, flags=BY_THREAD, env={**os.environ, "PYTHONHOME": home})
    assert_chains(stacks, is_qualified(version))


@pytest.mark.alone  # Until zlib's table is loaded, its stacks end at the generated code.
@pytest.mark.parametrize("version, option", [
    ("3.14", "PYTHON_JIT=1"), ("3.12", "PYTHONPERFSUPPORT=1"), ("3.14", "PYTHONPERFSUPPORT=1")])
def test_generated_code_between_frames(version, option):
    """Its JIT's code, or a trampoline that a perf map names as the Python function."""
    if "JIT" in option:
        run("env", option, interpreter(version), "-c", "import sys; assert sys._jit.is_enabled()")
    stacks = record("sh", "-c", f"{option} {interpreter(version)} -B {CHAIN} & wait $!; "
                    "rm -f /tmp/perf-$!.map", flags=BY_THREAD)
    assert_chains(stacks)
    # A sample in the trampoline itself has no frame of that function yet.
    assert not stacks.matching(r"^(generator|asyncio);.*(py::[^;]*|\[anon\]);(?![^;]*_\[k\])")


def test_a_loop_that_is_not_recognised(tmp_path):
    """Its symbol covers only its first byte."""
    [(start, size)] = re.findall(r"^(\w+) (\w+) T _PyEval_EvalFrameDefault$",
                                 run("nm", "-DS", DEBIAN).stdout, re.M)
    python = patched_debian(tmp_path, *(struct.pack("<QQ", int(start, 16), n)
                                        for n in (int(size, 16), 1)))
    stacks = record(python, "-B", CHAIN, flags=BY_THREAD, env={"PYTHONHOME": "/usr"})
    assert_mostly(of_thread(stacks, "generator"),
                  r"^generator;\[incomplete\];<module>;main;Mill\.__init__;Mill\.grind(;|$)")
    assert_mostly(of_thread(stacks, "zlib"),
                  r"^zlib;\[incomplete\];Thread.*;squeeze;.*deflate", 0.85)
    assert not stacks.matching("<module>.*;(_start|Py_RunMain);|Thread.*;start_thread")


def test_in_a_container(tmp_path):
    """The interpreter is under another name, in a root and a PID namespace of its own."""
    script = f"""mount -t tmpfs root {tmp_path} && cd {tmp_path} && mkdir usr proc app
        mount --bind -o ro /usr usr && mount -t proc proc proc && ln -s usr/lib usr/lib64 .
        cp {DEBIAN} app/server && cp {WORKLOADS}/python_*.py app
        PYTHONHOME=/usr chroot . /app/server -S /app/{CHAIN.name}"""
    stacks = record("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, flags=BY_THREAD)
    assert_chains(stacks)


@pytest.mark.parametrize("version", ["debian", *VERSIONS])
def test_line_tables_agree_with_the_interpreter(version):
    described = run(interpreter(version), WORKLOADS / "python_line_tables.py").stdout
    tables, expected = zip(*json.loads(described))
    decoded = run(ROOT / "build/tests/tools/python_lines", input="\n".join(tables)).stdout
    assert len(tables) > 100
    assert [list(map(int, row.split())) for row in decoded.splitlines()] == list(expected)


def test_layouts_are_those_of_the_headers():
    generated = run(ROOT / "scripts/python_layouts.py", *map(interpreter, VERSIONS)).stdout
    assert generated == (ROOT / "symbolizer/runtimes/python/known_layouts.h").read_text()


def test_short_scripts_keep_their_names():
    program = ("from python_phases import *\n"
               "def job_$n():\n  for _ in phase('job_$n', 0.02): spin()\n"
               "job_$n()")
    script = f"""{DEBIAN} -BSc 'import python_phases; python_phases.be_noticed()'
        for n in $(seq 15); do {DEBIAN} -BSc "{program}"; done"""
    jobs = record("sh", "-ec", script, flags=BY_THREAD, cwd=WORKLOADS).matching("^job_")
    assert jobs.total() >= 100
    assert_mostly(jobs, r"^(job_\d+);.*;<module>;\1(;|$)")


@pytest.mark.parametrize("version", ["debian", "3.9"])
def test_reused_address_gives_no_wrong_name(version):
    stacks = case("reuse", version=version)
    assert int(stacks.result.stdout) < 15, "the addresses were not reused"
    jobs = stacks.matching("^job_")
    assert jobs.total() >= 100
    assert_mostly(jobs, r"^(job_\d+);.*;call_as;\1;work", 1)


@pytest.mark.parametrize("version", ["debian", "3.14", "3.14t"])
def test_names_of_every_width(version, tmp_path):
    profile = tmp_path / "names.pb.gz"
    smolder("record", "-o", profile, "--", interpreter(version), "-B", CASES, "unicode")
    assert set(source_lines(profile)) >= {
        (name, f"/{name[:9]}/\ufffd.py", 1) for name in ("größe", "計算", "𠀀𠀁", "x" * 1024)}


def test_recursion():
    stacks = case("recursion")
    assert_mostly(of_thread(stacks, "deep"), "^deep;_start;.*;recursion(;dive){301};work")
    assert_mostly(of_thread(stacks, "too-deep"), r"^too-deep;\[truncated\];.*(;dive){500};work")


@pytest.mark.parametrize("name", ["crowd", "fork"])
def test_thread_is_found(name):
    assert_mostly(of_thread(case(name), "work"), f";<module>;{name};work")


def test_callers_of_code_that_cannot_be_unwound():
    generated = of_thread(case("no_unwind_information"), "work").marked()
    assert generated.total() >= 20
    assert_mostly(generated, r"^work;\[incomplete\];<module>;no_unwind_information;\[anon\]")


def test_a_forked_child_knows_where_its_interpreter_is():
    generated = case("forked_without_unwind_information").matching(r"\[anon\]$")
    assert generated.total() >= 100
    assert_mostly(generated, r";\[incomplete\];<module>;forked_without_unwind_information;\[anon")


def test_off_cpu():
    waits = case("nap", flags=["--off-cpu"]).matching(r";<module>;nap;.*nanosleep.*schedule_\[k\]")
    assert waits.total() >= 0.29e9


@pytest.mark.parametrize("part, rest", [
    ("code", r"_start;.*;<module>;garbage;\[python\]"),
    ("file", "_start;.*;<module>;garbage;victim"),
    ("lines", "_start;.*;<module>;garbage;victim"),
    ("caller", r"\[incomplete\];_start;.*;PyEval_EvalCode;.*;victim"),
    ("cycle", r"\[truncated\];_start;.*(;victim){500}"),
])
def test_garbage_costs_only_its_frames(part, rest):
    assert_mostly(of_thread(case("garbage", part), "work"), f"^work;{rest};spoil;work")


def patched_debian(folder, old, new):
    image = DEBIAN.read_bytes()
    assert old in image
    (folder / "python").write_bytes(image.replace(old, new))
    (folder / "python").chmod(0o755)
    return folder / "python"


@pytest.mark.parametrize("kind", ["other than the releases", "debug build"])
def test_other_builds_fall_back_and_say_so(kind, tmp_path, cgroup, start_daemon):
    if kind == "debug build":
        python = patched_debian(tmp_path, b"\0PyErr_SyntaxLocation\0", b"\0_Py_NegativeRefcount\0")
    else:
        version = int(run(DEBIAN, "-c", "import sys; print(sys.hexversion)").stdout)
        python = patched_debian(tmp_path, struct.pack("<Q", version), struct.pack("<Q", 0x036300f0))
    daemon = start_daemon("-F", "499")
    cgroup.start(python, "-S", "-c", "while True: pass")

    note = re.escape(str(python.resolve())) + f" is .*{kind}.*native frames only"
    wait_for(lambda: re.search(note, smolder("status", "--socket", daemon.socket).stdout), "a note")
    wait_for(lambda: daemon.dump().matching("_start;.*;_PyEval_EvalFrameDefault"), "native frames")
    assert not daemon.dump().matching("<module>")


def test_a_passing_failure_to_read_the_interpreter_is_not_final(cgroup, start_daemon, tmp_path):
    """The symbolizer cannot be started, once, just when the interpreter is first seen."""
    daemon = start_daemon("-F", 499, "--interval", "500ms")
    wait_for(lambda: daemon.status()["tables"]["row_pool"]["used"], "the vDSO's table")
    # A thread that it has just started still has its name.
    rows, = [task for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()
             if (task / "comm").read_text() == "rows\n" and (task / "children").read_text()]
    os.kill(int((rows / "children").read_text()), signal.SIGKILL)

    with closing(Cgroup.create()) as outside:
        outside.start("strace", "-qq", "-o", tmp_path / "calls", "-p", rows.name, "-e",
                      "inject=socketpair:error=ENFILE:when=1")
        wait_for(lambda: "TracerPid:\t0" not in (rows / "status").read_text(), "strace")
        python = outside.start(DEBIAN, WORKLOADS / "python_spin.py")
        stat = Path(f"/proc/{python.pid}/stat")
        wait_for(lambda: int(stat.read_text().split()[13]) > 20, "the interpreter's start")
        (cgroup.path / "cgroup.procs").write_text(str(python.pid))
        try:
            wait_for(lambda: daemon.dump().matching("^_start;.*<module>;outer;inner"), "its frames")
        finally:
            python.kill()
    assert "INJECTED" in (tmp_path / "calls").read_text()
