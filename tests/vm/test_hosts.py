"""Hosts that are set up in unusual ways. None of this depends on the processor."""
import re

import pytest

from guest import AMD64, Guest
from guest_daemon import NARROW, GuestDaemon, as_nobody

CGROUPS = "/sys/fs/cgroup"
PARANOID = "sysctl kernel.perf_event_paranoid"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Guest(AMD64, "6.1", tmp_path_factory.mktemp("guest"), [AMD64.smolder], cpus=4) as booted:
        booted.run(f"mount -t tmpfs none {CGROUPS}; cd {CGROUPS}; mkdir pids unified; "
                   "mount -t cgroup -o pids none pids")
        yield booted


def set_online(guest, cpu, online):
    guest.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")


def refusal(guest, prefix=""):
    [line] = guest.run(f"{prefix} smolder record -d 1s", status=1).splitlines()
    return line


def test_cgroup_v1_and_hidden_kernel_symbols_each_warn_once(guest):
    with guest.changed("sysctl kernel.kptr_restrict=2", "sysctl kernel.kptr_restrict=0"), \
            GuestDaemon(guest) as daemon, guest.running("callback 600"):
        stacks = daemon.capture_until(r"^callback;_start;.*;c;read;\[kernel\]_\[k\]$", count=20)
        assert set(re.findall(r"[^;\n]*_\[k\]", "\n".join(stacks))) == {"[kernel]_[k]"}
        assert daemon.log().count("kptr_restrict") == daemon.log().count("cgroup v2") == 1


@pytest.fixture(scope="module")
def daemon(guest):
    """On hybrid cgroups, without CAP_SYS_ADMIN, and started while CPU 1 is offline."""
    guest.run(f"mount -t cgroup2 none {CGROUPS}/unified; {PARANOID}=2")
    set_online(guest, 1, False)
    assert guest.run("cat /sys/devices/system/cpu/online") == "0,2-3\n"
    with GuestDaemon(guest, NARROW) as started:
        yield started


def run_as_unit(guest, name, command):
    unit = f"{CGROUPS}/unified/system.slice/{name}"
    guest.run(f"mkdir -p {unit}; sh -c 'echo $$ >{unit}/cgroup.procs; {command}'; rmdir {unit}")


def test_a_template_unit_that_ends_before_the_drain_keeps_its_name(guest, daemon):
    run_as_unit(guest, "job@7.service", "chain 1")
    stacks = daemon.dump().matching(";c$")
    assert stacks and stacks.matching("^job;") == stacks


def test_cpus_that_come_online_are_sampled(guest, daemon):
    assert daemon.status()["capture"]["cpus"] == 3
    set_online(guest, 2, False)
    guest.run("sleep 7")  # In that time each timer gets a new period, the stopped one too.
    for cpu in (2, 1):
        set_online(guest, cpu, True)
    daemon.dump()  # CPUs are looked for at each drain.
    assert daemon.status()["capture"]["cpus"] == 4
    for cpu in (1, 2):
        run_as_unit(guest, f"cpu{cpu}.service", f"taskset {1 << cpu} chain 0.5")
    assert {"cpu1", "cpu2"} <= {stack.split(";")[0] for stack in daemon.dump().matching(";c$")}
    assert "WARNING: CPU" not in guest.run("dmesg")


@pytest.mark.parametrize("missing", NARROW)
def test_a_missing_capability_is_named(guest, missing):
    guest.run(f"{PARANOID}=2")
    rest = as_nobody(name for name in NARROW if name != missing)
    # Without CAP_SYSLOG only the kernel's names are lost.
    said = guest.run(f"{rest} smolder check --state-dir /tmp/d --socket /tmp/d/other",
                     status=int(missing != "syslog"))
    assert set(re.findall(r"CAP_\w+", said)) == {f"CAP_{missing.upper()}"}


def test_at_paranoid_3_perfmon_is_not_enough(guest):
    guest.run(f"{PARANOID}=3")
    assert re.search("perf_event_paranoid=3.*CAP_SYS_ADMIN", refusal(guest, as_nobody(NARROW)))


def test_missing_btf_is_named(guest):
    with guest.changed("mount -t tmpfs none /sys/kernel/btf", "umount /sys/kernel/btf"):
        assert "CONFIG_DEBUG_INFO_BTF" in refusal(guest)


def test_lockdown_is_named(guest):
    """There is no way back from this, so it comes last."""
    guest.run("mount -t securityfs none /sys/kernel/security; "
              "echo confidentiality >/sys/kernel/security/lockdown")
    assert "lockdown" in refusal(guest)
