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
        guest.run("until systemctl -q is-active multi-user.target; do sleep 1; done 2>/dev/null")
        guest.run("/usr/bin/dpkg -i /test/older.deb")
        yield guest


def status(host):
    return json.loads(host.run("smolder status --json"))


def job_stacks(host):
    return Stacks.parse(host.run("smolder dump --since 1h --service job --format folded"))


def test_starts_unprivileged_without_configuration(host):
    host.run("systemctl is-active smolder; systemctl is-enabled smolder")
    assert host.run("stat -c '%G %a' /run/smolder/smolder.sock") == "smolder 660\n"
    uid = host.run(f"grep ^Uid /proc/$({MAIN_PID})/status").split()[1]
    assert uid == host.run("id -u smolder").strip() != "0"
    assert status(host)["notes"] == []


def test_another_users_unit_appears_whole_and_named(host):
    host.run("install -d -o nobody -m 700 /opt/private; install -o nobody -m 700 /test/callback "
             "/opt/private; systemd-run --wait --unit job --uid nobody /opt/private/callback 3")
    stacks = job_stacks(host)
    assert stacks.share(r"^_start;.*;main;a;.*;b;c;.*vfs_read_\[k\]") > 0.7
    assert stacks.whole_share() > 0.95


def test_a_reload_starts_pushing_without_a_restart(host):
    pid = host.run(MAIN_PID)
    host.run(r"""
        python3 /test/pyroscope.py >/tmp/pushed 2>&1 &
        until [ -s /tmp/pushed ]; do sleep 0.5; done
        printf '[push]\nurl = http://127.0.0.1:4040\n[sampling]\ninterval = 2s\n' \
            >/etc/smolder/conf.d/test.conf
        systemctl reload smolder
        systemd-run --wait --unit pushed --uid nobody /test/chain 1""")
    wait_for(lambda: "'service_name': 'pushed'" in host.run("sleep 1; cat /tmp/pushed"), "a push",
             TIMEOUT)
    assert host.run(MAIN_PID) == pid


def test_a_restart_and_an_upgrade_keep_the_history(host):
    before = job_stacks(host)
    for change in ("systemctl restart smolder", f"/usr/bin/dpkg -i /test/{PACKAGE.name}"):
        pid = host.run(MAIN_PID)
        host.run(change)
        assert host.run(MAIN_PID) not in (pid, "0\n")
        assert job_stacks(host).total() == before.total() > 0
    assert host.run("dpkg-query -Wf '${Version}' smolder") == VERSION


def test_the_watchdog_replaces_a_daemon_that_stands_still(host):
    host.run("mkdir -p /run/systemd/system/smolder.service.d; cd /run/systemd/system/smolder.service.d;"
             "printf '[Service]\\nWatchdogSec=8\\nTimeoutAbortSec=1\\nRestartSec=1\\n' >short.conf; "
             "systemctl daemon-reload; systemctl restart smolder")
    pid = host.run(MAIN_PID)
    assert host.run(f"sleep 10; {MAIN_PID}") == pid
    host.run(f"kill -STOP {pid}")
    wait_for(lambda: host.run(f"sleep 1; {MAIN_PID}") not in (pid, "0\n"), "a new daemon", TIMEOUT)
    assert "Watchdog timeout" in host.run("journalctl -u smolder")


def test_purge_leaves_nothing(host):
    host.run("rm /etc/smolder/conf.d/test.conf; /usr/bin/dpkg --purge smolder")
    assert host.run("ls -d /usr/bin/smolder /etc/smolder /var/lib/smolder /run/smolder 2>/dev/null "
                    "|| :; pidof smolder || :") == ""
