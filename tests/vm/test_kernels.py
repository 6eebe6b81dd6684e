"""The sampler on each kernel and processor.

Emulation is slow and its pace uneven. So one daemon serves all the tests of a guest, and they wait
for samples instead of expecting them within some time.
"""
import base64
import json
import re
from dataclasses import replace

import pytest

from bpf_room import assert_room, with_broken_runtime
from guest import AMD64, ARM64, BUILD, TIMEOUT, Guest
from guest_daemon import GuestDaemon
from harness import WORKLOADS, Stacks, run, wait_for
from pprof_reader import fields
from timed_calls import ODD_WAYS, Calls

OF_5_10 = ("loops,exchange,task-storage,task-registers,snprintf,symbol-lookup,switch-state,"
           "batch-of-maps,exit-mmap,many-probes")
OF_5_17 = "switch-state,batch-of-maps,exit-mmap,many-probes"
# The machine, its kernel, and the features that smolder is told to do without.
GUESTS = {
    "5.10-amd64": (AMD64, "5.10", ""),
    "6.1-amd64": (AMD64, "6.1", ""),
    "6.12-amd64": (AMD64, "6.12", ""),
    "6.1-arm64": (ARM64, "6.1", ""),
    "5.10-arm64": (replace(ARM64, system=BUILD / "vm/arm64-old"), "5.10", ""),
    "like-5.15-amd64": (AMD64, "6.1", f"loops,symbol-lookup,{OF_5_17}"),
    "like-5.15-arm64": (ARM64, "6.1", f"loops,exchange,symbol-lookup,{OF_5_17}"),
    "like-rhel-8": (AMD64, "6.1", f"loops,task-registers,symbol-lookup,{OF_5_17}"),
    "like-early-rhel-9": (AMD64, "6.12", OF_5_17),
}

MAIN = r"[^;]+;_start;__libc_start_main;[^;]+;main"
KERNEL = r"(;[^;]+_\[k\])*"
VDSO = r"(__vdso_|__kernel_|\[vdso\])[^;]*"
READ = r"read(;libc\.so\.6\+0x\w+)*"  # glibc 2.41 makes the system call in a helper
# A command, the innermost user frame of the samples to judge, and the whole stack that they have.
SHAPES = {
    "calls": ("chain 600", "^chain;.*;c", f"{MAIN};a;b;c"),
    "callback": ("callback 600", f"^callback;.*;{READ}", f"{MAIN};a;qsort_r;[^;]+;b;c;{READ}"),
    "vdso": ("clock_loop 600", f"^clock_loop;.*;{VDSO}",
             f"{MAIN};(read_clock;)?clock_gettime(;{VDSO})+"),
    "signal": ("shapes 600 signal", "^shapes;.*;spinner",
               f"{MAIN};take_signal;interrupted;[^;]+;handler;spinner"),
    "generated": ("generated_code 600", "^generated_code;.*;spin",
                  rf"{MAIN};\[anon\];\[anon\];spin"),
    "python": ("python3 -S /test/python_spin.py", "^python3.*;inner[^;]*",
               r"[^;]+;_start;.*;Py_BytesMain;.*;<module>[^;]*;outer[^;]*;inner[^;]*"),
}


@pytest.fixture(scope="module", params=GUESTS)
def guest(request, tmp_path_factory):
    machine, version, without = GUESTS[request.param]
    missing = OF_5_10 if version == "5.10" else without or "many-probes" * (version == "6.1")
    folder = tmp_path_factory.mktemp("guest")
    bpf_object = machine.smolder.parent / f"gen/sampler{'_old' * ('loops' in missing)}.bpf.o"
    broken = with_broken_runtime(machine.smolder, bpf_object, "python", folder / "no_python")
    overlay = machine.system.glob(f"**/modules/{version}.*/**/overlay.ko*")
    with Guest(machine, version, folder, [machine.smolder, broken, *overlay]) as booted:
        booted.bpf_object, booted.without, booted.missing = bpf_object, without, missing
        booted.version, booted.machine = version, machine
        booted.run("mount -t cgroup2 none /sys/fs/cgroup")
        yield booted


@pytest.fixture(scope="module")
def daemon(guest):
    """It attaches the hooks on pages once, while the guest is quiet. QEMU 7.2 can go on running
    the old code, for ever, when one CPU patches the kernel just as the other passes that place."""
    with GuestDaemon(guest, before=f"export SMOLDER_WITHOUT={guest.without}",
                     flags="--memory-growth") as started:
        yield started


@pytest.fixture(scope="module")
def shapes(guest, daemon):
    """The samples of all shapes, from when their files' unwind tables are loaded."""
    with guest.running(*(command for command, _, _ in SHAPES.values())):
        daemon.capture_until(*(f"^{whole}{KERNEL}$" for _, _, whole in SHAPES.values()), count=1)
        return daemon.capture_until(*(f"{leaf}{KERNEL}$" for _, leaf, _ in SHAPES.values()),
                                    count=30)


def smolder(guest, arguments, program="smolder"):
    return guest.run(f"SMOLDER_WITHOUT={guest.without} {program} {arguments}")


def test_the_kernel_is_known_by_its_features_and_its_code(guest):
    [line] = re.findall(r"^ok +kernel .*", smolder(guest, "check"), re.MULTILINE)
    assert line.partition("; does without ")[2] == guest.missing
    assert ("no cause of" if guest.version == "5.10" else "has the fix for") in line


def test_an_idle_host_has_next_to_no_samples(daemon):
    stacks = daemon.dump("-d 2s -F 199")
    assert stacks.total() < 0.15 * 2 * 2 * 199, stacks


@pytest.mark.parametrize("shape", SHAPES)
def test_stacks_are_whole_without_frame_pointers(shapes, shape):
    _, leaf, whole = SHAPES[shape]
    judged = shapes.matching(f"{leaf}{KERNEL}$")
    assert judged.matching(f"^{whole}{KERNEL}$") == judged


def test_kernel_frames_are_named_without_tracefs(guest, shapes):
    assert "tracefs" not in guest.run("cat /proc/mounts")
    assert shapes.matching(r"^callback;.*;read;").share(r";ksys_read_\[k\];vfs_read_\[k\]") > 0.5


def test_at_paranoid_3_the_daemon_keeps_neither_sys_admin_nor_syslog(guest, daemon):
    assert guest.run("cat /proc/sys/kernel/perf_event_paranoid") == "3\n"
    # A thread may end between being listed and being read.
    permitted = set(guest.run(f"{{ cat /proc/{daemon.pid}/task/*/status 2>/dev/null || :; }} | "
                              "grep CapPrm").split()[1::2])
    ptrace, read_search, perfmon, bpf, checkpoint = 19, 2, 38, 39, 40
    assert [int(each, 16) for each in permitted] == [
        sum(1 << bit for bit in (ptrace, read_search, perfmon, bpf, checkpoint))]


def test_a_wait_is_counted_off_cpu(guest, daemon):
    with guest.running("sh -c 'while :; do waits long 0.5; done'"):
        naps = daemon.dump("-d 3s -F 19 --off-cpu").matching(r"^waits;.*;__schedule_\[k\]")
    assert 0.45e9 < naps.matching(f"^{MAIN};.*nap;").total() < 3.5e9, naps


def test_threads_that_were_asleep_before_the_capture_are_whole(guest, daemon):
    start = ("python3 -S /test/python_sleepers.py 1 >/dev/null 2>&1 & echo $! >/tmp/sleeper; "
             "until grep -q nanosleep /proc/$!/stack; do sleep 0.1; done")
    with guest.changed(start, "kill $(cat /tmp/sleeper)"):
        stacks = daemon.dump("-d 100ms -p $(cat /tmp/sleeper) --off-cpu")
    main = stacks.matching(r"^[^;]+;_start;.*<module>[^;]*;rest.*nanosleep_\[k\]")
    job = stacks.matching(r"^[^;]+;[^[].*;job_0.*futex")
    assert main and job and main + job == stacks, stacks


@pytest.fixture
def trickle(guest):
    """The flags for a capture of a process that keeps 100,000 bytes in each turn."""
    with guest.changed("hoard trickles >/dev/null 2>&1 & echo $! >/tmp/hoard",
                       "kill $(cat /tmp/hoard)"):
        yield "-d 1500ms -p $(cat /tmp/hoard)"


def test_resident_memory_is_the_keepers(daemon, trickle):
    stacks = daemon.dump(f"--memory {trickle}")
    assert stacks.matching(f"^{MAIN};trickles;turn;keeps_one").total() > 300_000, stacks
    assert stacks.matching("churns_one").total() < 400_000, stacks
    wait_for(lambda: daemon.dump("--type faulted --service hoard").matching(";turn;churns_one"),
             "a sample of growth", TIMEOUT)


def test_blocks_in_use_are_the_keepers(daemon, trickle):
    stacks = daemon.dump(f"--alloc {trickle}")
    kept = stacks.matching(f"^{MAIN};trickles;turn;keeps_one$").total()
    assert kept > 0 and kept % 100_000 == 0 and stacks.total() - kept in (0, 200_000), stacks


def test_calls_are_paired_and_nested(guest, daemon, trickle):
    """Returns get their probes first, so the turns that pass until all are there have no entry."""
    calls = Calls(guest.run("smolder dump --socket /tmp/d/sock --format json --time turn "
                            f"--time keeps_one {trickle}"))
    turns, inner = calls.paths["turn", ], calls.paths["turn", "keeps_one"]
    assert turns["calls"] > 4 * turns["no_entry"] and turns["no_return"] <= 1, calls
    assert 0 <= inner["calls"] - turns["calls"] <= 2 and turns["p50_ns"] > 39e6, calls


@pytest.mark.wide
def test_each_odd_way_to_end_a_call(guest, tmp_path):
    compiler, *flags = guest.machine.compiler
    run(compiler, *flags, "-O2", "-pthread", "-o", tmp_path / "timed", WORKLOADS / "timed.cc",
        "-l:libstdc++.a" if guest.machine is AMD64 else "-l:libstdc++.so.6")
    packed = base64.b64encode((tmp_path / "timed").read_bytes()).decode()
    for at in range(0, len(packed), 2000):
        guest.run(f"echo -n {packed[at:at + 2000]} >>/tmp/timed.b64")
    guest.run("base64 -d /tmp/timed.b64 >/tmp/timed; chmod +x /tmp/timed")
    names = " ".join(f"--time {name}" for name in ODD_WAYS)
    calls = Calls(smolder(guest, f"record --format json {names} -- /tmp/timed odd_ways 40"))
    assert calls.counts() == ODD_WAYS


@pytest.mark.wide
def test_pages_that_the_kernel_makes_huge_stay_resident(guest, daemon):
    pause = "/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs"
    with guest.changed(f"echo 10 >{pause}", f"echo 10000 >{pause}"):
        report = json.loads(smolder(guest, "record --memory --format json -- hoard collapses 32"))
    assert report["rows"][0]["self"] == pytest.approx(32 << 20, rel=0.03)
    assert any("The kernel has moved" in note for note in report["notes"])


@pytest.mark.wide
def test_each_function_of_the_allocator(guest):
    report = json.loads(smolder(guest, "record --alloc --format json -- hoard forms"))
    assert [row["self"] for row in report["rows"] if row["self"]] == [10**7] * 7


def test_short_processes_are_whole_named_and_their_own_service(guest, daemon):
    """Each is a file that was never seen, and is gone by the time that it is named."""
    guest.run("for i in $(seq 40); do cp /test/chain /tmp/brief; /tmp/brief 0.05; rm /tmp/brief; "
              "done")
    stacks = daemon.dump("--service brief").matching(";c$")
    assert stacks.total() > 100 and stacks.share(f"^{MAIN};a;b;c$") == 1, stacks


def test_an_exiting_process_keeps_its_name_once_its_memory_is_gone(guest, daemon):
    past_memory = r";do_exit_\[k\];(?!.*(exit_mm|mmput))"
    with guest.running("sh -c 'while :; do chain 0; done'"):
        exits = daemon.capture_until(past_memory, count=10).matching(past_memory)
    assert exits.matching("^chain;") and not exits.matching("^unknown;"), exits


def test_the_ledger_is_exact(guest):
    said = smolder(guest, "record -F 499 --by none -o /tmp/l.folded -- sh -c 'chain 1 & "
                          "callback 1 & python3 -S -c \"sum(range(10**6))\"; wait'")
    taken, *parts = map(int, re.search(r"(\d+) samples: (\d+) complete, (\d+) truncated, (\d+) "
                                       r"incomplete, (\d+) overflow", said).groups())
    assert Stacks.parse(guest.run("cat /tmp/l.folded")).total() == taken == sum(parts) > 500
    assert parts[0] > 0.95 * taken, said


def test_a_file_on_overlayfs_has_the_path_that_its_process_sees(guest):
    guest.run("""
        insmod /test/overlay.ko*; mkdir -p /tmp/lower/bin /tmp/other /opt/app
        cp /test/chain /tmp/lower/bin
        mount -t overlay -o lowerdir=/tmp/lower:/tmp/other none /opt/app""")
    smolder(guest, "record -F 99 -o /tmp/overlay.pb.gz -- /opt/app/bin/chain 0.5")
    profile = base64.b64decode(guest.run("zcat /tmp/overlay.pb.gz | base64"))
    texts = b"\n".join(fields(profile)[6])
    assert set(re.findall(rb"[a-z/]*/chain", texts)) == {b"/opt/app/bin/chain"}


def test_each_program_is_within_its_budget(guest, daemon, capsys):
    """The programs for waits are loaded after a capture of them. They have no names here."""
    if guest.version == "5.10":
        pytest.skip("this kernel does not tell; the mixtures measure the same object")
    daemon.dump("-d 1s -F 19 --off-cpu")
    counts = guest.run(f"grep -hs verified_insns /proc/{daemon.pid}/fdinfo/* || true").split()[1::2]
    assert len(counts) >= 13
    with capsys.disabled():
        assert_room(guest.bpf_object, dict(enumerate(map(int, counts))))
        print("verified here:", *sorted(counts, key=int))


@pytest.mark.wide
def test_a_refused_runtime_leaves_the_rest_working(guest):
    said = smolder(guest, "record -F 99 --format folded -- generated_code 2", program="no_python")
    assert re.findall("refused to load the walker for (.*?),", said) == ["Python"]
    assert re.search(r";main;\[anon\];\[anon\];spin", said), said


@pytest.mark.parametrize("log", ["appended", "truncated"])
def test_code_at_a_reused_address_has_the_name_that_it_had_then(guest, daemon, log):
    with guest.running(f"reused_code {log} 1000 0.2"):
        stacks = daemon.capture_until(*(f";{name};in_{name}" for name in ("one", "two", "three")),
                                      count=20)
    assert not stacks.matching(r";main;(\w+);in_(?!\1)")


def test_interrupts_of_an_idle_cpu_are_the_kernels(guest, daemon):
    """Packets that CPU 0 sends are received on CPU 1."""
    steering = "/sys/class/net/lo/queues/rx-0/rps_cpus"
    with guest.changed(f"echo 2 >{steering}", f"echo 0 >{steering}"), \
            guest.running("taskset 1 udp_flood 600"):
        stacks = daemon.capture_until(r"^kernel;(?!.*ksoftirqd).*net_rx_action", count=10)
    assert stacks.matching("ksoftirqd") == stacks.matching("^kernel;.*ksoftirqd")


def test_bpf_programs_that_come_and_go_are_named(guest, daemon):
    """Each lives for 50 ms, and most get the address of one before."""
    guest.run("ulimit -l unlimited; bpf_burner 30")
    stacks = daemon.dump("--service bpf_burner")
    assert len(set(re.findall(r";bpf_prog_\w+_burn_(\d+)_", "".join(stacks)))) >= 10, stacks


def test_a_module_that_came_and_went_is_named(guest, daemon):
    def use_module():
        guest.run("insmod /test/brd.ko* rd_nr=1; "
                  "dd if=/dev/zero of=/dev/ram0 bs=1M count=4 conv=fsync; rmmod brd")
        return daemon.dump().matching(r";brd_\w+_\[k\]")

    wait_for(use_module, "a sample in the module", TIMEOUT)
