"""What hosts with Linux 5.10 often have: cgroup v1, and a limit on locked memory."""
import json

import pytest

from guest import AMD64, Guest
from guest_daemon import NARROW, GuestDaemon, as_nobody

CGROUPS = "/sys/fs/cgroup"
ID = "5a" * 32
NAMES = {
    "system.slice/web.service": "web",
    "system.slice/system-job.slice/job@7.service": "job",
    f"docker/{ID}": "shop",
    "user.slice/user-7.slice/user@7.service/app.slice/sync.service": "user@7/sync",
    # Too long to send whole, so its start must be kept.
    "system.slice/deep.service/" + "/".join(["x" * 40 + ".service"] * 30): "deep/" + "x" * 40,
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Guest(AMD64, "5.10", tmp_path_factory.mktemp("guest"), [AMD64.smolder]) as booted:
        booted.run(f"""
            mount -t tmpfs none {CGROUPS}; mkdir {CGROUPS}/cpu {CGROUPS}/names {CGROUPS}/unified
            mount -t cgroup -o cpu,cpuacct none {CGROUPS}/cpu
            mkdir -p /var/lib/docker/containers/{ID}
            echo '{{"Name": "/shop"}}' >/var/lib/docker/containers/{ID}/config.v2.json""")
        yield booted


# Of the hierarchy that the processes are placed in, and whether version 2 is there beside it.
LAYOUTS = {
    "v2": ("-t cgroup2", False),
    "v1-without-systemd": ("-t cgroup -o pids", False),
    "v1": ("-t cgroup -o none,name=systemd", False),
    "hybrid-with-an-old-runtime": ("-t cgroup -o none,name=systemd", True),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_services_and_containers_have_the_same_names(guest, layout):
    options, is_hybrid = LAYOUTS[layout]
    mounts = f"mount {options} none {CGROUPS}/names"
    mounts += f"; mount -t cgroup2 none {CGROUPS}/unified" * is_hybrid

    def enter(cgroup):
        return f"mkdir -p {CGROUPS}/names/{cgroup}; echo $$ >{CGROUPS}/names/{cgroup}/cgroup.procs"

    with guest.changed(mounts, f"umount -l {CGROUPS}/names {CGROUPS}/unified || true"), \
            GuestDaemon(guest, before=enter("system.slice/smolder.service")) as daemon:
        for cgroup in NAMES:
            guest.run(f"{enter(cgroup)}; chain 0.3")
        assert {stack.split(";")[0] for stack in daemon.dump().matching(";c$")} == {*NAMES.values()}

        with guest.running(f"({enter(f'docker/{ID}')}; exec chain 600)".replace("$$", "0")):
            rows = json.loads(guest.run("sleep 1; smolder targets --json --socket /tmp/d/sock"))
        assert [row["service"] for row in rows["targets"]
                if row["executable"] == "/test/chain"] == ["shop"]
        assert "cgroup" not in daemon.log()


def test_a_limit_on_locked_memory_is_named(guest):
    user = as_nobody((*NARROW, "sys_admin"))
    assert "LimitMEMLOCK=infinity" in guest.run(f"ulimit -l 64; {user} smolder record -d 1s",
                                                status=1)
