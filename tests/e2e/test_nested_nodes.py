"""Nodes that are containers on one kernel, as kind, k3d and minikube make them."""
import json
import secrets
import subprocess
from pathlib import Path

import pytest

from harness import SMOLDER, Cgroup, Daemon, Stacks, smolder, stolen_seconds, wait_for
from kubelet import Node

HZ = 499
BOOT = """
mount -t tmpfs none /run
umount --lazy /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
echo ready
exec sleep 3600
"""


class NestedNode(Node):
    """With its own PID, cgroup and mount namespaces, and its own /run."""

    def __init__(self, cgroup, name):
        self.id, self.docker_name = secrets.token_hex(32), name
        self.cgroup = cgroup.child(f"docker-{self.id}.scope")
        maker = self.cgroup.start("unshare", "--pid", "--cgroup", "--mount-proc", "--fork", "sh",
                                  "-ec", BOOT, stdout=subprocess.PIPE, text=True)
        assert maker.stdout.readline() == "ready\n"
        self.pid = int(Path(f"/proc/{maker.pid}/task/{maker.pid}/children").read_text())
        super().__init__(self.cgroup, Path(f"/proc/{self.pid}/root"))

    def inside(self, cgroup, *command):
        """The command, for the host to start. Nothing of it but nsenter is outside the node."""
        join = f"echo $$ >/sys/fs/cgroup/{cgroup.path.relative_to(self.cgroup.path)}/cgroup.procs"
        return ("nsenter", "--target", self.pid, "--pid", "--mount", "--cgroup", "sh", "-ec",
                f'{join}; exec "$@"', "-", *command)

    def run_pod(self, name, *command):
        pod = self.pod(name, name)
        pod.write_files()
        pod.process = self.cgroup.start(*self.inside(pod.make_cgroup(), *command))
        return pod


class NodesDaemon(Daemon):
    """As the chart runs it: in the node's PID namespace, and its own of cgroups and mounts."""

    def __init__(self, node, folder):
        folder.mkdir()
        self.socket, self.log_path = folder / "sock", folder / "log"
        hide_the_node = ("mount -t tmpfs none /run; umount /sys/fs/cgroup;"
                         f'mount -t cgroup2 none /sys/fs/cgroup; exec "$@" 2>{self.log_path}')
        self.process = node.run_pod(
            "smolder", "unshare", "--cgroup", "--mount", "sh", "-ec", hide_the_node, "-", SMOLDER,
            "daemon", "-c", "/dev/null", "--socket", self.socket, "--state-dir", folder / "state",
            "--host-root", "/proc/1/root", "-F", HZ).process
        wait_for(self._answers, "the daemon's socket")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    cgroup, folder = Cgroup.create(), tmp_path_factory.mktemp("nodes")
    try:
        nodes = [NestedNode(cgroup, name) for name in ("worker1", "worker2")]
        for node in nodes:
            node.daemon = NodesDaemon(node, folder / node.docker_name)
        yield cgroup, nodes
    finally:
        cgroup.close()


def cpu_seconds(cgroup):
    return int((cgroup.path / "cpu.stat").read_text().split()[1]) / 1e6


def test_each_sample_is_counted_once_under_its_own_pod(world, build):
    cgroup, nodes = world
    outsider = cgroup.child("outsider.service").start(build("chain.c", "-Dc=outside"), 0.3)
    stolen = -stolen_seconds()
    pods = {(node, name): node.run_pod(name, build("chain.c", f"-Dc={name}"), seconds)
            for node, name, seconds in [(nodes[0], "api", 1.2), (nodes[0], "db", 0.8),
                                        (nodes[1], "web", 1)]}
    for process in [outsider, *(pod.process for pod in pods.values())]:
        assert process.wait() == 0
    stolen += stolen_seconds()

    counted = {node: node.daemon.dump("--by", "service") for node in nodes}
    for (home, name), pod in pods.items():
        own = home.daemon.dump("--where", f"pod={pod.name}", "--service", f"shop/{name}")
        used = cpu_seconds(pod.cgroup)
        assert 0.85 * used - stolen < own.total() / HZ < 1.15 * used + stolen
        everywhere = sum((each.matching(f"main;a;b;{name}") for each in counted.values()), Stacks())
        assert everywhere.total() == own.matching(f"main;a;b;{name}").total() > 0.9 * own.total()
    assert not any(each.matching("outside") for each in counted.values())


def test_a_daemon_has_the_pids_cgroups_and_units_that_its_node_sees(world, build):
    _, (node, other) = world
    unit = node.cgroup.child("kubelet.service")
    node.cgroup.start(*node.inside(unit, build("chain.c"), 600))
    try:
        wait_for(lambda: node.daemon.dump("--service", "kubelet").matching("main;a;b;c"), "samples")
        hosts_pid = (unit.path / "cgroup.procs").read_text().strip()
        pid = Path(f"/proc/{hosts_pid}/status").read_text().split("NSpid:")[1].split()[1]
        stacks = node.daemon.dump("-d", "300ms", "--service", "kubelet", "--by", "pid")
        assert {stack.split(";")[0].split()[-1] for stack in stacks} == {pid} != {hosts_pid}
        rows = json.loads(smolder("targets", "--socket", node.daemon.socket, "--json").stdout)
        assert ("/kubelet.service", "kubelet") in {(row["cgroup"], row["service"])
                                                   for row in rows["targets"]}
        assert not other.daemon.dump("--service", "kubelet")
    finally:
        unit.close()


def test_the_hosts_daemon_names_the_pods_inside_a_node(world, build, tmp_path):
    cgroup, nodes = world
    for node in nodes:
        record = tmp_path / f"var/lib/docker/containers/{node.id}/config.v2.json"
        record.parent.mkdir(parents=True)
        record.write_text(json.dumps({"Name": f"/{node.docker_name}", "State": {"Pid": node.pid}}))
    daemon = Daemon(tmp_path, cgroup, "-F", HZ, "--host-root", tmp_path)
    try:
        work = build("chain.c"), 0.2
        for process in (nodes[0].run_pod("cart", *work).process,
                        nodes[1].run_pod("mail", *work).process,
                        nodes[1].cgroup.child("containerd.service").start(*work)):
            process.wait()
        stacks = daemon.dump("--by", "service").matching("main;a;b;c")
    finally:
        daemon.stop()
    assert {stack.split(";")[0] for stack in stacks} == {"shop/cart", "shop/mail", "worker2"}
