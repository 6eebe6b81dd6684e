"""A guest that is a Kubernetes cluster of one node, with a stand-in for Pyroscope beside it."""
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace

import yaml

from guest import AMD64, BUILD, Guest
from harness import ROOT, Stacks, run, wait_for

CHART = ROOT / "deploy/helm/smolder"
VERSION = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
NODE = "node-1"
API = "[fd00:96::1]"
URL = "http://[fd00:1::1]:4040"
PATIENCE = 600
START_SERVER = "systemd-run --quiet --unit pyroscope python3 /test/cluster_server.py /test/pushed"
STOP_SERVER = "systemctl stop pyroscope"


@dataclass
class Pushed:
    type: str
    labels: dict
    start_ms: int
    stacks: dict


class Cluster:
    def __init__(self, guest):
        self.guest, self.run = guest, guest.run
        self._pushed = []

    def wait_for(self, condition, what):
        try:
            return wait_for(condition, what, PATIENCE, pause=5)
        except AssertionError:
            print(self.run("kubectl get pods,events -A; kubectl -n smolder logs ds/smolder", None))
            raise

    def get(self, path):
        """Asks the API server. kubectl takes seconds to start."""
        return json.loads(self.run("curl -sSf --cacert /test/ca.pem -H 'Authorization: Bearer "
                                   f"administrator' 'https://{API}{path}'"))

    def pods(self, namespace, prefix=""):
        return [pod for pod in self.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
                if pod["metadata"]["name"].startswith(prefix)]

    def ready_pod(self, namespace, prefix="", other_than=None):
        def find():
            for pod in self.pods(namespace, prefix):
                is_new = not other_than or pod["metadata"]["uid"] != other_than["metadata"]["uid"]
                if is_new and any(c["ready"] for c in pod["status"].get("containerStatuses", [])):
                    return pod

        return self.wait_for(find, f"a ready pod {namespace}/{prefix}*")

    def replace_daemon(self, command):
        """Runs a command that rolls the DaemonSet, and returns the new pod."""
        old = self.ready_pod("smolder")
        self.run(command)
        return self.ready_pod("smolder", other_than=old)

    def smolder(self, arguments):
        return self.run(f"kubectl -n smolder exec ds/smolder -- smolder {arguments} 2>/tmp/said "
                        "|| { cat /tmp/said; false; }")

    def ask_daemon(self, route):
        folder = f"/var/lib/kubelet/pods/{self.ready_pod('smolder')['metadata']['uid']}"
        return json.loads(self.run(f"cd {folder}/volumes/*empty-dir/socket; curl -sSf "
                                   f"--unix-socket smolder.sock 'http://localhost{route}'"))

    def pushed(self, **labels):
        """The profiles that the server has stored with these labels."""
        lines = self.run(f"tail -n +{len(self._pushed) + 1} /test/pushed").split("\n")[:-1]
        self._pushed += [Pushed(**json.loads(line)) for line in lines]
        return [profile for profile in self._pushed if labels.items() <= profile.labels.items()]


def total(profiles):
    stacks = Stacks()
    for profile in profiles:
        stacks.update(profile.stacks)
    return stacks


def make_keys(folder):
    """An authority, and the one certificate of the API server and the kubelet."""
    new = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes")
    run(*new, "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    run(*new, "-subj", "/CN=node", "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "node.key",
        "-out", "node.pem", "-addext", f"subjectAltName=IP:{API[1:-1]}", cwd=folder)
    return [folder / name for name in ("ca.pem", "node.pem", "node.key")]


@contextmanager
def running_cluster(folder):
    """The chart is at /test/smolder, and is not installed."""
    modules = [path for name in ("overlay", "veth")
               for path in AMD64.system.glob(f"lib/modules/6.1.*/**/{name}.ko")]
    files = [*make_keys(folder), *modules, CHART, BUILD / f"smolder-{VERSION}-image-amd64.tar",
             *BUILD.glob("vm/cluster/*.tar"), ROOT / "tests/e2e/pyroscope.py",
             ROOT / "tests/e2e/pprof_reader.py", ROOT / "tests/vm/cluster_server.py",
             ROOT / "tests/vm/cluster-node.sh", ROOT / "tests/vm/cluster-pods.yaml"]
    with Guest(replace(AMD64, disk="cluster"), "6.1", folder, files, systemd=True,
               megabytes=4096) as guest:
        guest.run("until [ -S /run/systemd/private ]; do sleep 1; done; "
                  "systemctl start multi-user.target")
        guest.run(f": >/test/pushed; {START_SERVER}; "
                  "{ cluster-node.sh >/test/log 2>&1 && :; echo $? >/test/ended; } &")
        status = wait_for(lambda: guest.run("cat /test/ended 2>/dev/null || :"), "the cluster",
                          PATIENCE, pause=2)
        assert status == "0\n", guest.run("cat /test/log; journalctl -n 50 -u 'kube*'")
        yield Cluster(guest)
