"""Isolated CPUs: 1 by isolcpus=, 2 by nohz_full=, and for a while 3 by a cpuset partition."""
import re

import pytest

from guest import AMD64, Guest
from guest_daemon import GuestDaemon
from harness import wait_for

SOCKET = "--socket /tmp/d/sock"
REMEDY = "record or the daemon needs --isolated-cpus"
PARTITION = "/sys/fs/cgroup/quiet/cpuset.cpus.partition"
CONFIG = "/etc/smolder/smolder.conf"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Guest(AMD64, "6.12", tmp_path_factory.mktemp("guest"), [AMD64.smolder], cpus=4,
               kernel_arguments="isolcpus=1 nohz_full=2") as booted:
        booted.run("mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir quiet; "
                   "echo +cpuset >cgroup.subtree_control; echo 3 >quiet/cpuset.cpus; "
                   "mkdir /etc/smolder")
        yield booted


@pytest.fixture(scope="module")
def daemon(guest):
    """The last of its tests ends it."""
    return GuestDaemon(guest)


def cpus_with_timers(guest):
    """As the kernel lists them. A timer is off that list while it fires, so this looks 10 times."""
    listed = guest.run("grep -h -e ^cpu: -e perf_swevent" + " /proc/timer_list" * 10)
    return {int(cpu) for cpu in re.findall(r"cpu: (\d+)\n.*perf_swevent", listed)}


def left_out(text):
    return re.findall(rf"isolated CPUs ([\d,-]+) \({REMEDY}\)", text)


def test_they_get_no_timer_and_status_says_so(guest, daemon):
    assert cpus_with_timers(guest) == {0, 3}
    capture = daemon.status()["capture"]
    assert (capture["cpus"], capture["left_out_cpus"]) == (2, "1-2")
    assert "left out: 1-2. The setting isolated-cpus" in guest.run(f"smolder status {SOCKET}")


def test_a_capture_of_a_pinned_process_gives_the_cause_and_its_waits(guest, daemon):
    with guest.running("taskset 2 chain 600", "taskset 4 sh -c 'while :; do waits long 0.1; done'"):
        pid = wait_for(lambda: guest.run("pidof waits >/dev/null && pidof chain", status=None),
                       "the processes")
        said = guest.run(f"smolder dump {SOCKET} -d 0.5s -p {pid}", status=1)
        waits = guest.run(f"smolder dump {SOCKET} -d 1s --off-cpu --service waits --format folded")
    assert left_out(said) == ["1-2"] and "no samples" in said
    assert "nanosleep" in waits and not left_out(waits)


def test_a_partition_is_followed_and_the_history_remembers(guest, daemon):
    with guest.changed(f"echo isolated >{PARTITION}", f"echo member >{PARTITION}"):
        daemon.dump()  # CPUs are looked at in each drain.
        assert cpus_with_timers(guest) == {0}
    with guest.running("taskset 1 chain 600"):
        assert left_out(guest.run(f"smolder dump {SOCKET} -d 1s")) == ["1-2"]
    assert cpus_with_timers(guest) == {0, 3}
    assert left_out(guest.run(f"smolder dump {SOCKET} --format html")) == ["1-3"]


def test_a_reload_applies_the_setting(guest, daemon):
    def reload(value, cpus):
        guest.run(f"printf '[sampling]\\nisolated-cpus = {value}' >{CONFIG}; "
                  f"kill -HUP {daemon.pid}")
        wait_for(lambda: daemon.status()["capture"]["cpus"] == len(cpus), "the reload")
        assert cpus_with_timers(guest) == cpus

    reload("yes", {0, 1, 2, 3})
    assert daemon.status()["capture"]["left_out_cpus"] is None
    with guest.running("taskset 4 chain 600"):
        daemon.capture_until(";a;b;c$", count=10)
    assert not left_out(guest.run("cat /tmp/d/said"))
    reload("no", {0, 3})


def test_the_stored_window_names_them(guest, daemon):
    guest.run(f"kill {daemon.pid}")
    wait_for(lambda: "pb.gz\n" in guest.run("ls /tmp/d/state/history"), "the last window")
    assert left_out(guest.run("smolder dump --state-dir /tmp/d/state --since 1h")) == ["1-3"]


def test_record_names_them_unless_it_is_asked_to_sample_them(guest):
    said = guest.run("taskset 2 smolder record -- chain 0.3")
    assert left_out(said) == ["1-2"] and "0 samples: 0 complete" in said
    said = guest.run("smolder record --isolated-cpus --format folded -- taskset 2 chain 0.3")
    assert ";a;b;c" in said and not left_out(said)
