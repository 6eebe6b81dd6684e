"""Does for a test what a kubelet and containerd do for a pod: its cgroups, files and status."""
import json
import secrets
import shutil
import uuid

TASKS = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
PODS = "/api/v1/namespaces/shop/pods"


def owned_by(kind, name):
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": str(uuid.uuid4()),
             "controller": True}]


class Pod:
    """In the namespace `shop`, with one container. Without `api`, only the node knows of it."""

    def __init__(self, node, name, container, api, spec, metadata):
        self.node, self.container, self.api = node, container, api
        self.name, self.id = name, secrets.token_hex(32)
        self.task = node.root / TASKS / self.id
        self.uid = str(uuid.uuid4()) if not api else api.ask("POST", PODS, {
            "metadata": {"name": name, **metadata},
            "spec": {"nodeName": node.name,
                     "containers": [{"name": container, "image": "shop:1", **spec}]},
        })["metadata"]["uid"]

    def write_files(self):
        self.task.mkdir(parents=True)
        (self.task / "config.json").write_text(json.dumps({"annotations": {
            "io.kubernetes.cri.sandbox-namespace": "shop",
            "io.kubernetes.cri.sandbox-name": self.name,
            "io.kubernetes.cri.container-name": self.container}}))

    def make_cgroup(self):
        self.slice = self.node.pods.child(f"kubepods-pod{self.uid.replace('-', '_')}.slice")
        self.cgroup = self.slice.child(f"cri-containerd-{self.id}.scope")
        return self.cgroup

    def start(self, *command, files=True):
        if files:
            self.write_files()
        self.process = self.make_cgroup().start(*command)
        return self

    def report(self):
        self.api.ask("PATCH", f"{PODS}/{self.name}/status", {"status": {"containerStatuses": [{
            "name": self.container, "image": "shop:1", "imageID": "", "ready": True,
            "restartCount": 0, "containerID": f"containerd://{self.id}",
            "state": {"running": {}}}]}})
        return self

    def end(self):
        self.slice.close()
        shutil.rmtree(self.task, ignore_errors=True)

    def delete(self):
        self.api.ask("DELETE", f"{PODS}/{self.name}?gracePeriodSeconds=0")


class Node:
    def __init__(self, cgroup, root, api=None):
        self.name, self.root, self.api = f"node-{secrets.token_hex(4)}", root, api
        self.pods = cgroup.child("kubepods.slice")

    def pod(self, name, container="app", spec={}, in_api=True, **metadata):
        """Its name gets the node's at the end, since tests share the API server."""
        return Pod(self, f"{name}-{self.name}", container, in_api and self.api, spec, metadata)
