"""The symbolizer's child: confinement, limits, and files that are broken or never answer."""
import mmap
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import run, wait_for
from symbolize import LIBC, FuseMount, Symbolizer, many_functions, offset_of


@pytest.fixture
def program(build, tmp_path):
    return Path(shutil.copy(build("chain.c", "-g"), tmp_path))


@pytest.fixture
def symbolizer(program):
    """One whose child is running."""
    with Symbolizer() as started:
        assert "bytes" in started.ask("rows", program)
        yield started


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def test_child_holds_nothing(symbolizer, program):
    symbolizer.functions(program, offset_of(program, "c"))
    status, proc = symbolizer.child_status(), Path(f"/proc/{symbolizer.child()}")
    assert [int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert sorted(os.readlink(fd).split(":")[0] for fd in (proc / "fd").iterdir()) == [
        "/dev/null"] * 3 + ["socket"]
    assert str(program) not in (proc / "maps").read_text()
    assert b"PYTEST_CURRENT_TEST" not in (proc / "environ").read_bytes()


def test_child_gives_back_the_libraries_of_the_network(symbolizer, program):
    """All but the pages of their dynamic sections, which lazy binding reads."""
    symbolizer.ask("rows", program)
    mappings = re.findall(r"^\w+-\w+ .*/(lib(?:curl|crypto|gnutls))\.so.*\n(?:.*\n)*?"
                          r"Anonymous: +(\d+) kB",
                          Path(f"/proc/{symbolizer.child()}/smaps").read_text(), re.M)
    libraries = {name for name, _ in mappings}
    assert sum(int(kib) for _, kib in mappings) * 1024 <= 2 * mmap.PAGESIZE * len(libraries)


def test_ambient_capabilities_stay_with_the_parent(program):
    """As under systemd: an ordinary user who may read other people's files."""
    caps = "+dac_read_search"
    user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={caps}",
            f"--ambient-caps={caps}")
    program.chmod(0o600)
    with Symbolizer(wrapper=user) as symbolizer:
        assert symbolizer.functions(program, offset_of(program, "c")) == ["c"]
        status = symbolizer.child_status()
    assert (int(status["CapPrm"], 16), int(status["CapAmb"], 16)) == (0, 0)


def test_child_outlasts_a_signal_to_its_group_but_not_its_parent(program):
    with Symbolizer() as symbolizer:
        symbolizer.ask("rows", program)
        child = symbolizer.child()
        os.kill(child, signal.SIGINT)
        os.kill(child, signal.SIGTERM)
        assert "bytes" in symbolizer.ask("rows", program)
        assert symbolizer.child() == child
    assert not Path(f"/proc/{child}").exists()


def test_death_between_calls_costs_no_file_its_names(symbolizer, program):
    child = symbolizer.child()
    os.kill(child, signal.SIGKILL)
    wait_for(lambda: state_of(child) == "Z", "the child's death")
    assert symbolizer.functions(program, offset_of(program, "c")) == ["c"]
    assert symbolizer.ask("stats")["restarts"] == 1


def test_a_fault_has_a_handler_and_so_stays_out_of_the_kernels_log(symbolizer):
    child = symbolizer.child()
    os.kill(child, signal.SIGSEGV)
    wait_for(lambda: state_of(child) == "Z", "the child's end")
    assert os.WIFEXITED(int(Path(f"/proc/{child}/stat").read_text().split()[-1]))


def test_hang_sets_the_file_aside(build, program):
    with Symbolizer("--timeout-ms=1500") as symbolizer:
        symbolizer.ask("rows", program)
        os.kill(symbolizer.child(), signal.SIGSTOP)
        for _ in range(3):
            assert symbolizer.ask("rows", program) == {
                "error": "timeout", "message": "reading it took more than 1.5 s"}
        assert "bytes" in symbolizer.ask("rows", build("chain.c"))
        assert symbolizer.ask("stats")["restarts"] == 1


def test_the_wait_for_a_cpu_is_not_held_against_a_file(cgroup):
    """Beside a spinner, at the lowest priority, the child gets a seventieth of a CPU."""
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
    with Symbolizer("--timeout-ms=1000", wrapper=one_cpu) as symbolizer:
        expected = symbolizer.ask("rows", cc1)
        os.setpriority(os.PRIO_PROCESS, symbolizer.child(), 19)
        cgroup.start(*one_cpu, "sh", "-c", "while :; do :; done")
        began = time.monotonic()
        assert symbolizer.ask("rows", cc1) == expected == {"bytes": expected.get("bytes")}
        assert time.monotonic() - began > 1, "the child was not kept waiting"


def test_work_past_the_limit_sets_the_file_aside(tmp_path):
    """Code without unwind entries takes the longest: here, two million instructions."""
    library = tmp_path / "long.so"
    run("gcc", "-shared", "-xassembler", "-o", library, "-", input=".fill 2000000, 1, 0x99\n")
    with Symbolizer("--timeout-ms=10", "--memory-mb=256") as symbolizer:
        assert symbolizer.ask("rows", library)["error"] == "timeout"


def test_slow_files_together_cannot_pass_the_deadline(program):
    """A stopped child stands for files that each take their whole time."""
    offset = offset_of(program, "c")
    with Symbolizer() as symbolizer:
        symbolizer.ask("rows", program)
        os.kill(symbolizer.child(), signal.SIGSTOP)
        symbolizer.ask("deadline", 300)
        for path in program, LIBC:
            assert symbolizer.ask("names", path, offset) == {
                "error": "system",
                "message": "other files, or a lack of CPU, left no time to read it in this window"}
        symbolizer.ask("deadline", 600_000)
        assert symbolizer.functions(program, offset) == ["c"]


def test_paused_file_system_costs_one_timeout(build, program, tmp_path):
    shutil.copy(program, tmp_path / "second")
    with FuseMount(tmp_path) as mount, \
            Symbolizer("--timeout-ms=1500", wrapper=mount.enter) as symbolizer:
        first, second = mount.path / program.name, mount.path / "second"
        offset = offset_of(program, "c")
        for path in first, second:
            assert "bytes" in symbolizer.ask("rows", path)
        with mount.paused():
            assert symbolizer.ask("names", first, offset)["error"] == "timeout"
            assert symbolizer.ask("names", second, offset) == {
                "error": "timeout", "message": "its file system does not answer"}
            assert symbolizer.functions(program, offset) == ["c"]
            assert symbolizer.ask("stats")["restarts"] == 1
        wait_for(lambda: "answers" in symbolizer.ask("names", second, offset), "the file system")


@pytest.mark.parametrize("keep, message", [
    (0, "it is not an ELF file"),
    (3, "it is not an ELF file"),
    (40, "its ELF header is corrupt"),
    (4200, "it is truncated, or its program headers are corrupt"),
])
def test_truncated_file(symbolizer, program, keep, message):
    cut = program.with_name("cut")
    cut.write_bytes(program.read_bytes()[:keep])
    for command in "rows", "names":
        assert symbolizer.ask(command, cut, 4200) == {"error": "bad file", "message": message}
    assert symbolizer.ask("stats")["restarts"] == 0


def test_only_regular_files_are_opened(symbolizer, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path in tmp_path, tmp_path / "fifo":
        assert symbolizer.ask("names", path, 0)["error"] == "bad file"


def test_damaged_files_affect_no_other(symbolizer, program):
    generator, original = random.Random(1), program.read_bytes()
    offset = offset_of(program, "c")
    outcomes = set()
    for number in range(300):
        damaged = bytearray(original)
        for _ in range(generator.choice([5, 50, 500])):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        path = program.with_name(f"damaged{number}")
        path.write_bytes(damaged)
        batch = symbolizer.ask("names", path, *range(offset - 200, offset + 200, 8))
        outcomes.add(batch.get("error"))
        path.unlink()
    assert outcomes == {None, "bad file"}
    assert symbolizer.functions(program, offset) == ["c"]


def test_dwarf_that_exhausts_the_child_leaves_symbols(tmp_path):
    """One unit's line table, which libdw reads whole, is far over the limit."""
    program = tmp_path / "lines"
    source = 'void long_one(void) { asm(".rept 200000; .loc 1 1; nop; .loc 1 2; nop; .endr"); }'
    run("gcc", "-shared", "-g", "-xc", "-o", program, "-", input=source)
    offset = offset_of(program, "long_one")
    with Symbolizer("--memory-mb=8") as symbolizer:
        for distance in 0, 100000:
            batch = symbolizer.ask("names", program, offset + distance)
            assert batch["answers"][0]["lines"][0]["function"] == "long_one"
            assert batch["advice"].startswith("no source lines")


def test_million_functions_stay_within_the_limit(tmp_path):
    program = many_functions(tmp_path / "many", 1000000)
    numbers = random.Random(1).sample(range(1000000), 50000)
    with Symbolizer("--memory-mb=8") as symbolizer:
        symbolizer.ask("rows", LIBC)
        idle = symbolizer.child_bytes("VmRSS")
        assert symbolizer.functions(program, *(4096 + n for n in numbers)) == [
            f"function_{n:07}" for n in numbers]
        assert symbolizer.child_bytes("VmHWM") - idle < program.stat().st_size / 2


def test_cache_levels_off(program):
    """Kept for ever, these files' names would exhaust the child."""
    offset = offset_of(program, "c")
    with Symbolizer("--memory-mb=1") as symbolizer:
        for number in range(1000):
            link = program.with_name(f"link{number}")
            link.hardlink_to(program)
            assert symbolizer.functions(link, offset) == ["c"]
        assert symbolizer.ask("stats")["restarts"] == 0
