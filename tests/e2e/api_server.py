"""A real kube-apiserver and etcd on loopback, with the chart's own account and rights."""
import json
import os
import secrets
import ssl
import subprocess
import threading
from http.client import HTTPException, HTTPSConnection

import pytest
import yaml

from harness import ROOT, free_port, run, wait_for

PROGRAMS = ROOT / "build/kubernetes/bin"
CHART = ROOT / "deploy/helm/smolder"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
PLACES = {"ServiceAccount": "/api/v1/namespaces/smolder/serviceaccounts",
          "ClusterRole": f"{RBAC}/clusterroles",
          "ClusterRoleBinding": f"{RBAC}/clusterrolebindings"}


def need_kubernetes():
    if not (PROGRAMS.parent / "installed").exists():
        (pytest.fail if os.getenv("CI") else pytest.skip)("conda-forge's Kubernetes is missing")


class ApiServer:
    def __init__(self, folder):
        need_kubernetes()
        self.folder, self.port, self.admin = folder, free_port(), secrets.token_hex()
        self.url, self.ca = f"https://127.0.0.1:{self.port}", folder / "cert"
        self.process, self.connections = None, threading.local()
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1", "-days", 2,
            "-keyout", folder / "key", "-out", self.ca)
        self.trust = ssl.create_default_context(cafile=self.ca)
        (folder / "tokens").write_text(f"{self.admin},admin,1,system:masters\n")
        self.etcd_url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd = self._launch(
            "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}", f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync")

    def __enter__(self):
        try:
            # So it takes the watches that it would on a current etcd.
            self.start("--feature-gates=WatchList=false")
            for name in ("smolder", "shop"):
                self.ask("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
            chart = run(PROGRAMS / "helm", "template", "smolder", CHART, "-n", "smolder").stdout
            for each in yaml.safe_load_all(chart):
                if each["kind"] in PLACES:
                    self.ask("POST", PLACES[each["kind"]], each)
            wait_for(self._knows_the_rights, "the chart's rights")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self.process, self.etcd)):
            process.kill()
            process.wait()

    def _launch(self, name, *flags):
        with open(self.folder / f"{name}.log", "ab") as log:
            return subprocess.Popen([PROGRAMS / name, *flags], stdout=log, stderr=log,
                                    env={**os.environ, "ETCD_UNSUPPORTED_ARCH": "arm64"})

    def start(self, *flags):
        self.process = self._launch(
            "kube-apiserver", f"--etcd-servers={self.etcd_url}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", f"--tls-cert-file={self.ca}",
            f"--tls-private-key-file={self.folder}/key", f"--token-auth-file={self.folder}/tokens",
            "--authorization-mode=RBAC", "--service-account-issuer=smolder-test",
            f"--service-account-key-file={self.ca}", "--service-cluster-ip-range=10.96.0.0/24",
            f"--service-account-signing-key-file={self.folder}/key",
            "--disable-admission-plugins=ServiceAccount", *flags)
        wait_for(self._is_ready, "the API server", timeout=120, pause=0.2)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "kube-apiserver.log").read_text()
        try:
            return self.request("GET", "/readyz")[0] == 200
        except (OSError, HTTPException):
            del self.connections.kept
            return False

    def _knows_the_rights(self):
        return self.ask("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
            "user": "system:serviceaccount:smolder:smolder",
            "resourceAttributes": {"verb": "watch", "resource": "pods"}}})["status"]["allowed"]

    def request(self, method, path, body=None, token=None):
        if not hasattr(self.connections, "kept"):
            self.connections.kept = HTTPSConnection("127.0.0.1", self.port, context=self.trust,
                                                    timeout=60)
        kind = "merge-patch+json" if method == "PATCH" else "json"
        self.connections.kept.request(method, path, body and json.dumps(body), {
            "Authorization": f"Bearer {token or self.admin}",
            "Content-Type": f"application/{kind}"})
        answer = self.connections.kept.getresponse()
        return answer.status, answer.read()

    def ask(self, method, path, body=None):
        status, text = self.request(method, path, body)
        assert status < 300, text
        return json.loads(text)

    def token(self, account="smolder", **spec):
        return self.ask("POST", f"{PLACES['ServiceAccount']}/{account}/token",
                        {"spec": spec})["status"]["token"]

    def token_without_rights(self):
        name = f"stranger-{secrets.token_hex(4)}"
        self.ask("POST", PLACES["ServiceAccount"], {"metadata": {"name": name}})
        return self.token(name)

    def revocable_token(self):
        """The token, and a function that revokes it."""
        place, name = "/api/v1/namespaces/smolder/secrets", f"anchor-{secrets.token_hex(4)}"
        self.ask("POST", place, {"metadata": {"name": name}})
        return (self.token(boundObjectRef={"apiVersion": "v1", "kind": "Secret", "name": name}),
                lambda: self.ask("DELETE", f"{place}/{name}"))
