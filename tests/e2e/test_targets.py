"""Which processes the daemon profiles, and under which names."""
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from harness import Stacks, run, smolder, wait_for

FAST = ("-F", "199", "--interval", "300ms")


def services(daemon):
    totals = Stacks()
    for stack, samples in daemon.dump("--by", "service").items():
        totals[stack.split(";")[0]] += samples
    return totals


def name_container(root, identity, name):
    record = root / f"var/lib/docker/containers/{identity}/config.v2.json"
    record.parent.mkdir(parents=True)
    record.write_text(json.dumps({"Name": f"/{name}"}))


def test_rules_name_and_label_services(start_daemon, cgroup, build, pyroscope, tmp_path):
    version = tmp_path / "VERSION"
    version.write_text("1.0\n")
    version.chmod(0o644)
    cgroup.child("pg@main.service").start(build("chain.c"), 600)
    cgroup.child("session-1.scope").start(build("chain.c"), 600)
    start_daemon(*FAST, "--url", pyroscope.url, config=(
        f"[rule db]\nunit = pg@*\nname = db/{{instance}}\nlabel.version = {{file:{version}}}\n"))

    def versions():
        return {profile.labels["version"] for profile in pyroscope.stored("db/main")}

    wait_for(lambda: versions() == {"1.0"} and pyroscope.stored("chain"), "both services")
    assert not pyroscope.stored("chain")[0].labels.keys() & {"version", "unit"}
    version.write_text("2.0\n")
    wait_for(lambda: "2.0" in versions(), "the new version")


@pytest.mark.parametrize("setting", ["exclude-unit = back*", "exclude-executable = tar",
                                     "exclude-cgroup = */backup.service", "include-unit = web"])
def test_what_is_left_out_is_not_sampled(start_daemon, cgroup, build, setting):
    cgroup.child("web.service").start(build("chain.c"), 600)
    cgroup.child("backup.service").start(build("chain.c", name="tar"), 600)
    daemon = start_daemon(*FAST, config=f"[targets]\n{setting}\n")
    wait_for(lambda: services(daemon)["web"] >= 30, "samples")
    assert services(daemon).keys() - {"kernel"} == {"web"}

    daemon.config.write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: services(daemon)["backup"], "the service that is no longer left out")


def test_max_series_limits_pushes_and_not_dumps(start_daemon, cgroup, build, pyroscope):
    names = {f"s{number}" for number in range(5)}
    for name in names:
        cgroup.child(f"{name}.service").start(build("chain.c"), 600)
    daemon = start_daemon(*FAST, "--url", pyroscope.url, "--max-series", "2")
    wait_for(lambda: len(pyroscope.stored("other")) >= 3, "the service other")
    assert services(daemon).keys() - {"kernel"} == names
    wait_for(lambda: "max-series" in str(daemon.status()["notes"]), "the note")
    assert daemon.stop() == 0

    windows = {}
    for profile in pyroscope.stored():
        windows.setdefault(profile.pprof.time_ns, set()).add(profile.service)
    assert max(len(names - {"other"}) for names in windows.values()) == 2


@pytest.mark.parametrize("filler", [[], ["a"] * 70, ["a" * 250] * 5],
                         ids=["plain", "deep", "long"])
def test_a_users_unit_is_not_the_systems(start_daemon, cgroup, build, filler):
    """Also at the end of a path that is too long for the sampler."""
    cgroup.child("postgres.service").start(build("chain.c", "-Dc=of_the_system"), 600)
    group = cgroup.child("user@1000.service").child("kernel.service")
    for name in filler:
        group = group.child(name)
    group.child("postgres.service").start(build("chain.c"), 600)
    daemon = start_daemon(*FAST)
    wait_for(lambda: daemon.dump().matching("main;a;b;c") and daemon.dump().matching("system"),
             "samples of both")
    owners = {stack.split(";")[0] for stack in daemon.dump("--by", "service").matching("a;b;c")}
    assert owners == {"user@1000/kernel" if filler else "user@1000/postgres"}
    assert daemon.dump("--service", "postgres").matching("a;b;of_the_system")


@pytest.mark.parametrize("setting", ["include-container = web",
                                     "exclude-container = 0123456789ab"])
def test_a_container_is_profiled_once_its_name_is_known(start_daemon, cgroup, build, tmp_path,
                                                        setting):
    identity = "0123456789abcdef" * 4
    daemon = start_daemon(*FAST, config=f"[targets]\nhost-root = {tmp_path}\n{setting}\n")
    cgroup.child(f"docker-{identity}.scope").start(build("chain.c"), 600)
    time.sleep(1)
    assert not daemon.dump().matching("main;a;b;c")

    name_container(tmp_path, identity, "web")
    wait_for(lambda: daemon.dump("--service", "web").matching("main;a;b;c"), "its samples")


def test_a_containers_waits_are_recorded_once_its_name_is_known(start_daemon, cgroup, tmp_path):
    identity = "0123456789abcdef" * 4
    daemon = start_daemon(*FAST, "--off-cpu",
                          config=f"[targets]\nhost-root = {tmp_path}\noff-cpu-services = web\n")
    cgroup.child(f"docker-{identity}.scope").start("sh", "-c", "while sleep 0.02; do :; done")
    wait_for(lambda: services(daemon)[identity[:12]], "samples under the short ID")
    assert not daemon.dump("--type", "offcpu")

    name_container(tmp_path, identity, "web")
    wait_for(lambda: daemon.dump("--type", "offcpu", "--service", "web").matching("nanosleep"),
             "its waits")


def test_a_container_is_named_from_its_own_image(start_daemon, cgroup, build, tmp_path):
    """The host has another program at the same path, and the container ends before the dump."""
    image = tmp_path / "rootfs"
    (image / "bin").mkdir(parents=True)
    shutil.copy(build("chain.c", "-static", "-Dc=only_in_the_image"), image / "bin/sleep")
    name = f"smolder-test-{os.getpid()}-box"
    (tmp_path / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2", "root": {"path": "rootfs"},
        "process": {"args": ["/bin/sleep", "600"], "cwd": "/", "user": {"uid": 1234, "gid": 1234}},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
        "linux": {"cgroupsPath": f"/{cgroup.path.name}/{name}",
                  "namespaces": [{"type": kind} for kind in ("pid", "mount", "network", "ipc")]},
    }))
    daemon = start_daemon(*FAST)
    subprocess.run(["runc", "run", "--detach", "--bundle", tmp_path, name], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        wait_for(lambda: daemon.dump("--service", name).matching("only_in_the_image"), "samples")
        listed = smolder("targets", "--socket", daemon.socket).stdout
    finally:
        run("runc", "delete", "--force", name)
        # On a hybrid host, runc also makes the parent in each v1 hierarchy.
        for parent in set(cgroup.path.parents[1].glob(f"*/{cgroup.path.name}")) - {cgroup.path}:
            if parent.exists():
                parent.rmdir()

    assert f"container={name}" in listed
    stacks = daemon.dump("--where", f"container={name}")
    assert stacks.matching("_start;.*main;a;b;only_in_the_image")
