"""Hosts that are set up in unusual ways. None of this depends on the processor."""
import re
from dataclasses import replace

import pytest

from guest import AMD64, Guest
from guest_daemon import NARROW, GuestDaemon, as_nobody
from harness import run

CGROUPS = "/sys/fs/cgroup"
PARANOID = "sysctl kernel.perf_event_paranoid"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    machine = replace(AMD64, qemu=(*AMD64.qemu, "-gdb", f"unix:{folder}/gdb,server,nowait"))
    with Guest(machine, "6.1", folder, [AMD64.smolder], cpus=4,
               kernel_arguments="ipv6.disable=1") as booted:
        booted.run(f"mount -t tmpfs none {CGROUPS}; mkdir {CGROUPS}/unified")
        booted.debugger = folder / "gdb"
        yield booted


def set_online(guest, cpu, online):
    guest.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")


def refusal(guest, prefix=""):
    [line] = guest.run(f"{prefix} smolder record -d 1s", status=1).splitlines()
    return line


def test_missing_cgroups_and_hidden_kernel_symbols_each_warn_once(guest):
    with guest.changed("sysctl kernel.kptr_restrict=2", "sysctl kernel.kptr_restrict=0"), \
            GuestDaemon(guest) as daemon, guest.running("callback 600"):
        stacks = daemon.capture_until(r"^callback;_start;.*;c;read;\[kernel\]_\[k\]$", count=20)
        assert set(re.findall(r"[^;\n]*_\[k\]", "\n".join(stacks))) == {"[kernel]_[k]"}
        assert daemon.log().count("kptr_restrict") == daemon.log().count("no cgroups") == 1


@pytest.fixture(scope="module")
def daemon(guest):
    """Without CAP_SYS_ADMIN, and started while CPU 1 is offline."""
    guest.run(f"mount -t cgroup2 none {CGROUPS}/unified; {PARANOID}=2")
    set_online(guest, 1, False)
    assert guest.run("cat /sys/devices/system/cpu/online") == "0,2-3\n"
    with GuestDaemon(guest, NARROW, flags="--listen [::]:9460") as started:
        yield started


def test_the_listener_on_every_address_needs_no_ipv6(guest, daemon):
    guest.run("[ ! -e /proc/net/if_inet6 ]")
    assert "smolder_build_info" in guest.run("wget -qO- http://127.0.0.1:9460/metrics")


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


def test_a_kernel_without_the_usercopy_fix_is_refused_whatever_its_version(guest):
    """Undoes the fix: the only load from far into a structure, the task's, gives 0 instead."""
    def debug(*commands):
        return run("gdb", "-batch", "-ex", f"target remote {guest.debugger}",
                   *(word for each in commands for word in ("-ex", each))).stdout

    symbols = guest.run("grep -A1 ' __check_object_size$' /proc/kallsyms").splitlines()
    code = debug(f"disassemble 0x{symbols[0].split()[0]},0x{symbols[-1].split()[0]}")
    [(address, register)] = re.findall(r"(0x\w+):\s+mov +0x\w{3,4}\(%r..\),%e([a-d])x", code)
    debug(f"set *(char *){address} = {0xb8 + 'acdb'.index(register)}",  # mov $0,REGISTER; nop
          f"set *(int *)({address} + 1) = 0", f"set *(char *)({address} + 5) = 0x90")

    assert "can deadlock" in refusal(guest)
    assert re.search("failed +kernel .*can deadlock", guest.run("smolder check", status=1))
    assert "has the usercopy deadlock" in guest.run("smolder check --allow-unsafe-kernel")


def test_lockdown_is_named(guest):
    """There is no way back from this or from the last, so they come last."""
    guest.run("mount -t securityfs none /sys/kernel/security; "
              "echo confidentiality >/sys/kernel/security/lockdown")
    assert "lockdown" in refusal(guest)
