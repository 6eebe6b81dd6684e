"""The sampler on each kernel and processor, and on hosts that are set up in unusual ways.

Emulation is slow, so the rates are low and one run shows several things.
"""
import json
import re
from contextlib import contextmanager

import pytest

from harness import Stacks, wait_for

WHOLE = r"^(\w+;)?_start;.*;main;a;b;c"
NEEDED = ("bpf", "perfmon", "sys_admin", "sys_ptrace", "dac_read_search", "syslog")


@contextmanager
def changed(guest, change, undo):
    guest.run(change)
    try:
        yield
    finally:
        guest.run(undo)


class Daemon:
    def __init__(self, guest, flags="", prefix=""):
        self.guest = guest
        guest.run(f"rm -rf /tmp/d; mkdir -m 777 /tmp/d; {prefix} smolder daemon --interval 1s "
                  f"--state-dir /tmp/d/state --socket /tmp/d/sock {flags} >/tmp/d/log 2>&1 &"
                  "echo $! >/tmp/d/pid; until [ -S /tmp/d/sock ]; do "
                  "kill -0 $! || { cat /tmp/d/log; false; }; sleep 0.3; done")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.guest.run("kill $(cat /tmp/d/pid); while [ -S /tmp/d/sock ]; do sleep 0.2; done")

    def dump(self, flags=""):
        return Stacks.parse(self.guest.run("smolder dump --socket /tmp/d/sock --since 10m "
                                           f"--by service --format folded {flags} 2>/dev/null || :"))

    def status(self):
        return json.loads(self.guest.run("smolder status --socket /tmp/d/sock --json"))

    def log(self):
        return self.guest.run("cat /tmp/d/log")


def as_nobody(capabilities):
    listed = ",".join(f"+{name}" for name in capabilities)
    return f"/usr/bin/setpriv --reuid 65534 --inh-caps {listed} --ambient-caps {listed}"


def test_stacks_are_whole_without_frame_pointers_or_tracefs(guest):
    assert "tracefs" not in guest.run("cat /proc/mounts")
    stacks = guest.record("-F 199 --by process -- sh -c 'chain 1; callback 1'")
    assert stacks.matching("^chain").share(WHOLE) > 0.8
    assert stacks.matching("^callback").share(r"_start;.*;main;a;.*;b;c;.*vfs_read_\[k\]") > 0.6
    assert stacks.matching("^(chain|callback)").whole_share() > 0.97


def test_off_cpu_time(guest):
    stacks = guest.record("-F 19 --off-cpu -- waits long 1")
    assert stacks.matching(r"^_start;.*;nap;.*;__schedule_\[k\]$").total() == pytest.approx(1e9, 0.2)


def test_python_frames(guest):
    guest.run("printf 'import time\\ndef inner(end):\\n while time.process_time() < end: "
              "sum(range(9999))\\ndef outer(): inner(time.process_time() + 3)\\nouter()' "
              ">/tmp/spin.py")
    stacks = guest.record("-F 49 -- python3 -S /tmp/spin.py")
    assert stacks.matching(";Py_RunMain;").share(";<module>;outer;inner") > 0.6


def test_modules_and_bpf_programs_that_come_and_go_are_named(guest):
    guest.run("cat >/tmp/churn <<'END'\nbpf_burner 20; for i in 1 2 3 4 5; do "
              "insmod /test/brd.ko* rd_nr=1 rd_size=32768; "
              "dd if=/dev/zero of=/dev/ram0 bs=1M count=30 conv=fsync; rmmod brd; done\nEND")
    stacks = guest.record("-F 199 -- sh -e /tmp/churn")
    programs = {re.search(r"burn_(\d+)", stack)[1] for stack in stacks.matching(r"bpf_prog_\w+burn")}
    assert len(programs) >= 18
    assert stacks.matching(r";brd_\w+_\[k\]")


def test_offline_cpus_units_interrupts_and_idleness(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    unit = "/sys/fs/cgroup/system.slice/job@7.service"
    guest.run(f"echo 0 >{online}")
    assert guest.run("cat /sys/devices/system/cpu/online") == "0,2-3\n"
    with Daemon(guest, "-F 99") as daemon:
        assert daemon.status()["capture"]["cpus"] == 3
        guest.run(f"echo 0 >{online.replace('cpu1', 'cpu2')}; echo 1 >{online.replace('cpu1', 'cpu2')}"
                  f"; echo 1 >{online}")
        wait_for(lambda: daemon.status()["capture"]["cpus"] == 4, "the new CPU")
        guest.run(f"mkdir -p {unit}; sh -c 'echo $$ >{unit}/cgroup.procs; "
                  f"taskset 2 chain 0.5; taskset 4 chain 0.5'; rmdir {unit}")
        assert daemon.dump().matching("^job;.*main;a;b;c").total() > 0.75 * 99

        steering = "/sys/class/net/lo/queues/rx-0/rps_cpus"
        with changed(guest, f"echo 8 >{steering}", f"echo 0 >{steering}"):
            guest.run("taskset 1 udp_flood 1")
        assert daemon.dump().matching("net_rx_action").share("^kernel;") > 0.7

    # The four CPUs tick 1,584 times.
    assert guest.record("-F 99 -d 4s --by service").matching("^(?!smolder;)").total() < 80


def test_cgroup_v1_and_hidden_kernel_symbols_each_warn_once(guest):
    with changed(guest, "umount /sys/fs/cgroup; mount -t cgroup -o pids none /sys/fs/cgroup; "
                 "sysctl kernel.kptr_restrict=2",
                 "umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; "
                 "sysctl kernel.kptr_restrict=0"), Daemon(guest, "-F 99") as daemon:
        guest.run("callback 1")
        stacks = daemon.dump().matching("^callback;.*main;a;")
        assert stacks.share(r";[^;]*read[^;]*;\[kernel\]_\[k\]$") > 0.6
        assert not stacks.matching(r"_\[k\];")
        assert daemon.log().count("kptr_restrict") == daemon.log().count("cgroup v2") == 1


def test_at_paranoid_3_the_daemon_runs_unprivileged_and_gives_up_sys_admin(guest):
    assert guest.run("sysctl -n kernel.perf_event_paranoid") == "3\n"
    with Daemon(guest, "-F 99", as_nobody(NEEDED + ("checkpoint_restore",))) as daemon:
        guest.run("chain 1")
        assert daemon.dump().matching("^chain").share(WHOLE) > 0.7
        permitted = guest.run("grep CapPrm /proc/$(cat /tmp/d/pid)/status").split()[1]
        assert not int(permitted, 16) >> 21 & 1
        assert "main;a;b;c" in guest.run(
            "chain 20 & smolder dump --socket /tmp/d/sock -d 1s -F 99 -p $! --format folded; kill $!")


def test_what_is_missing_is_named(guest):
    def refusal(prefix):
        message = guest.run(f"{prefix} smolder record -d 1s", status=1)
        assert len(message.splitlines()) == 1
        return message

    narrow = [name for name in NEEDED if name != "sys_admin"] + ["checkpoint_restore"]
    assert re.search("perf_event_paranoid.*CAP_SYS_ADMIN|CAP_SYS_ADMIN.*perf_event_paranoid",
                     refusal(as_nobody(narrow)))
    with changed(guest, "sysctl kernel.perf_event_paranoid=2", "sysctl kernel.perf_event_paranoid=3"):
        for missing in narrow:
            rest = as_nobody(name for name in narrow if name != missing)
            assert f"CAP_{missing.upper()}" in guest.run(f"{rest} smolder check", status=None)
    with changed(guest, "mount -t tmpfs none /sys/kernel/btf", "umount /sys/kernel/btf"):
        assert "BTF" in refusal("")
    # There is no way back from this, so it comes last.
    guest.run("echo confidentiality >/sys/kernel/security/lockdown")
    assert "lockdown" in refusal("")
