"""The portable .deb under real systemd, from installation to purge. The tests run in order."""
import base64
import json

import pytest

from guest import AMD64, BUILD, TIMEOUT
from harness import ROOT, Stacks, run, wait_for
from release import (DEBIAN_11, DEBIAN_13, MAIN_PID, SERVER, VERSION, make_keys, released,
                     systemd_guest)

PACKAGE = released("amd64", "deb")
HOSTS = {"debian11": DEBIAN_11, "debian12": (AMD64, "6.1"), "debian13": DEBIAN_13}


def make_older(host, folder):
    """What is installed first: on Debian 12 the package of `make deb`, which only it can run, and
    elsewhere the same package under an earlier version number."""
    if host == "debian12":
        return BUILD / f"smolder_{VERSION}_amd64.deb"
    run("dpkg-deb", "--raw-extract", PACKAGE, folder / "older")
    run("sed", "-i", "s/^Version: .*/Version: 0.0.1/", folder / "older/DEBIAN/control")
    run("dpkg-deb", "--build", "-Znone", folder / "older")
    return folder / "older.deb"


@pytest.fixture(scope="module", params=HOSTS)
def host(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    older = make_older(request.param, folder)
    files = [PACKAGE, older, *make_keys(folder), ROOT / "tests/e2e/pyroscope.py",
             ROOT / "tests/e2e/pprof_reader.py"]
    with systemd_guest(*HOSTS[request.param], folder, files) as guest:
        guest.run(f"/usr/bin/dpkg -i /test/{older.name}; "
                  "systemctl is-active smolder || { journalctl -u smolder; false; }")
        yield guest


def status(host):
    return json.loads(host.run("smolder status --json"))


def job_stacks(host, flags="--since 1h"):
    host.run(f"smolder dump {flags} --service job -o /tmp/job.folded")
    return Stacks.parse(host.run("cat /tmp/job.folded"))


def test_starts_unprivileged_without_configuration(host):
    host.run("systemctl is-enabled smolder")
    assert host.run("stat -c '%G %a' /run/smolder/smolder.sock") == "smolder 660\n"
    uid = host.run(f"grep ^Uid /proc/$({MAIN_PID})/status").split()[1]
    assert uid == host.run("id -u smolder").strip() != "0"
    assert status(host)["notes"] == []


def test_systemd_knows_all_of_the_unit_that_matters(host):
    said = host.run("journalctl -o cat _PID=1 | grep 'smolder.service:[0-9]' || :")
    is_old = int(host.run("systemctl --version").split()[1]) < 248
    assert ("PrivateIPC" in said) == is_old
    assert all("PrivateIPC" in line for line in said.splitlines()), said


def job(host):
    """A unit of another user, whose program only that user can read."""
    return host.changed("""
        install -d -o nobody -m 700 /opt/private
        install -o nobody -m 700 /test/callback /opt/private
        systemd-run --unit job --uid nobody --nice 19 /opt/private/callback 600
        """, "systemctl stop job")


def pushes_arrive(host):
    host.run(": >/tmp/pushed")
    with job(host):
        wait_for(lambda: "'service_name': 'job'" in host.run("sleep 1; cat /tmp/pushed"), "a push",
                 TIMEOUT)


def test_a_reload_starts_pushing_over_tls_without_a_restart(host):
    """Files take long to read under emulation, so it also leaves out the rest of the host."""
    pid = host.run(MAIN_PID)
    authorization = "Basic " + base64.b64encode(b"123456:hunter2").decode()
    host.run(rf"""
        echo 127.0.0.1 {SERVER} >>/etc/hosts
        cat /test/ca.pem >>/etc/ssl/certs/ca-certificates.crt
        python3 /test/pyroscope.py 4040 /test/server.pem '{authorization}' >>/tmp/pushed 2>&1 &
        echo hunter2 | /usr/bin/install -Dm600 /proc/self/fd/0 /etc/credstore/smolder.password
        printf '%s\n' '[push]' url=https://{SERVER}:4040 username=123456 \
            password-file=smolder.password '[sampling]' interval=3s '[targets]' \
            include-unit=job.service '[symbols]' symbol-timeout=1m >/etc/smolder/conf.d/test.conf
        until [ -s /tmp/pushed ]; do sleep 0.5; done
        systemctl reload smolder""")
    pushes_arrive(host)
    assert host.run(MAIN_PID) == pid


def test_an_upgrade_keeps_the_history(host):
    pid, before = host.run(MAIN_PID), job_stacks(host)
    host.run(f"/usr/bin/dpkg -i /test/{PACKAGE.name}")
    assert host.run("dpkg-query -Wf '${Version}' smolder").startswith(f"{VERSION}+portable2")
    assert host.run(MAIN_PID) not in (pid, "0\n")
    assert job_stacks(host).total() == before.total() > 0


def test_another_users_unit_appears_whole_and_named(host):
    whole = r"^_start;.*;main;a;.*;b;c;read;.*;vfs_read_\[k\]"
    with job(host):
        wait_for(lambda: job_stacks(host, "-d 2s").matching(whole), "the unwind tables", TIMEOUT)
        stacks = job_stacks(host, "-d 2s -F 99")
    assert stacks.share(whole) > 0.5 and stacks.whole_share() > 0.95, stacks


def test_the_upgraded_daemon_pushes_too(host):
    pushes_arrive(host)


def test_the_watchdog_is_fed(host):
    last_fed = "sleep 1; systemctl show -P WatchdogTimestampMonotonic smolder"
    pid, before = host.run(MAIN_PID), host.run(last_fed)
    wait_for(lambda: host.run(last_fed) != before, "word from the daemon", TIMEOUT)
    assert host.run(MAIN_PID) == pid


def test_the_sockets_group_is_found_by_name(host):
    """It would be the daemon's own group anyway, so this gives the daemon another."""
    drop_in = "/run/systemd/system/smolder.service.d/group.conf"
    with host.changed(rf"""
            mkdir -p $(dirname {drop_in})
            printf '[Service]\nGroup=nogroup\nSupplementaryGroups=smolder\n' >{drop_in}
            systemctl daemon-reload
            systemctl restart smolder""", f"rm {drop_in}"):
        assert host.run("stat -c %G /run/smolder /run/smolder/smolder.sock") == "nogroup\nsmolder\n"


def test_after_a_restart_the_watchdog_replaces_a_daemon_that_stands_still(host):
    pid = host.run(rf"""
        mkdir -p /run/systemd/system/smolder.service.d
        printf '[Service]\nWatchdogSec=5\nTimeoutAbortSec=1\nRestartSec=0\n' \
            >/run/systemd/system/smolder.service.d/short.conf
        systemctl daemon-reload
        systemctl restart smolder
        systemctl kill --kill-who main --signal STOP smolder
        {MAIN_PID}""")
    wait_for(lambda: host.run(f"sleep 1; {MAIN_PID}") not in (pid, "0\n"), "a new daemon", TIMEOUT)
    assert "Watchdog timeout" in host.run("journalctl -u smolder")


def test_purge_leaves_nothing(host):
    host.run("rm /etc/smolder/conf.d/test.conf; /usr/bin/dpkg --purge smolder")
    assert host.run("ls -d /usr/bin/smolder /etc/smolder /var/lib/smolder /run/smolder 2>/dev/null "
                    "|| :; pidof smolder || :") == ""
