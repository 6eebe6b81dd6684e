"""The Debian package under real systemd, from installation to purge. The tests run in order."""
import json

import pytest

from guest import AMD64, BUILD, TIMEOUT, Guest
from harness import ROOT, Stacks, run, wait_for

MAIN_PID = "systemctl show -P MainPID smolder"
VERSION = run(AMD64.smolder, "--version").stdout.split()[1]
PACKAGE = BUILD / f"smolder_{VERSION}_amd64.deb"


def make_older(folder):
    """The same package under an earlier version number."""
    run("dpkg-deb", "--raw-extract", PACKAGE, folder / "older")
    run("sed", "-i", "s/^Version: .*/&~older/", folder / "older/DEBIAN/control")
    run("dpkg-deb", "--build", "-Znone", folder / "older")
    return folder / "older.deb"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    files = [PACKAGE, make_older(folder), ROOT / "tests/e2e/pyroscope.py",
             ROOT / "tests/e2e/pprof_reader.py"]
    with Guest(AMD64, "6.1", folder, files, systemd=True) as guest:
        guest.run("until [ -S /run/systemd/private ]; do sleep 1; done; "
                  "systemctl start multi-user.target")
        guest.run("/usr/bin/dpkg -i /test/older.deb")
        yield guest


def status(host):
    return json.loads(host.run("smolder status --json"))


def job_stacks(host, flags="--since 1h"):
    host.run(f"smolder dump {flags} --service job -o /tmp/job.folded")
    return Stacks.parse(host.run("cat /tmp/job.folded"))


def test_starts_unprivileged_without_configuration(host):
    host.run("systemctl is-active smolder; systemctl is-enabled smolder")
    assert host.run("stat -c '%G %a' /run/smolder/smolder.sock") == "smolder 660\n"
    uid = host.run(f"grep ^Uid /proc/$({MAIN_PID})/status").split()[1]
    assert uid == host.run("id -u smolder").strip() != "0"
    assert status(host)["notes"] == []


def job(host):
    """A unit of another user, whose program only that user can read."""
    return host.changed("""
        install -d -o nobody -m 700 /opt/private
        install -o nobody -m 700 /test/callback /opt/private
        systemd-run --unit job --uid nobody --nice 19 /opt/private/callback 600
        """, "systemctl stop job")


def test_a_reload_starts_pushing_without_a_restart(host):
    """Files take long to read under emulation, so it also leaves out the rest of the host."""
    pid = host.run(MAIN_PID)
    host.run(r"""
        printf '%s\n' '[push]' url=http://127.0.0.1:4040 '[sampling]' interval=3s '[targets]' \
            include-unit=job.service '[symbols]' symbol-timeout=1m >/etc/smolder/conf.d/test.conf
        systemctl reload smolder
        python3 /test/pyroscope.py >/tmp/pushed 2>&1 &
        until [ -s /tmp/pushed ]; do sleep 0.5; done""")
    with job(host):
        wait_for(lambda: "'service_name': 'job'" in host.run("sleep 1; cat /tmp/pushed"), "a push",
                 TIMEOUT)
    assert host.run(MAIN_PID) == pid


def test_an_upgrade_keeps_the_history(host):
    pid, before = host.run(MAIN_PID), job_stacks(host)
    host.run(f"/usr/bin/dpkg -i /test/{PACKAGE.name}")
    assert host.run("dpkg-query -Wf '${Version}' smolder") == VERSION
    assert host.run(MAIN_PID) not in (pid, "0\n")
    assert job_stacks(host).total() == before.total() > 0


def test_another_users_unit_appears_whole_and_named(host):
    whole = r"^_start;.*;main;a;.*;b;c;read;.*;vfs_read_\[k\]"
    with job(host):
        wait_for(lambda: job_stacks(host, "-d 2s").matching(whole), "the unwind tables", TIMEOUT)
        stacks = job_stacks(host, "-d 2s -F 99")
    assert stacks.share(whole) > 0.5 and stacks.whole_share() > 0.95, stacks


def test_the_watchdog_is_fed(host):
    last_fed = "sleep 1; systemctl show -P WatchdogTimestampMonotonic smolder"
    pid, before = host.run(MAIN_PID), host.run(last_fed)
    wait_for(lambda: host.run(last_fed) != before, "word from the daemon", TIMEOUT)
    assert host.run(MAIN_PID) == pid


def test_after_a_restart_the_watchdog_replaces_a_daemon_that_stands_still(host):
    pid = host.run(rf"""
        mkdir -p /run/systemd/system/smolder.service.d
        printf '[Service]\nWatchdogSec=5\nTimeoutAbortSec=1\nRestartSec=0\n' \
            >/run/systemd/system/smolder.service.d/short.conf
        systemctl daemon-reload
        systemctl restart smolder
        systemctl kill --kill-whom main --signal STOP smolder
        {MAIN_PID}""")
    wait_for(lambda: host.run(f"sleep 1; {MAIN_PID}") not in (pid, "0\n"), "a new daemon", TIMEOUT)
    assert "Watchdog timeout" in host.run("journalctl -u smolder")


def test_purge_leaves_nothing(host):
    host.run("rm /etc/smolder/conf.d/test.conf; /usr/bin/dpkg --purge smolder")
    assert host.run("ls -d /usr/bin/smolder /etc/smolder /var/lib/smolder /run/smolder 2>/dev/null "
                    "|| :; pidof smolder || :") == ""
