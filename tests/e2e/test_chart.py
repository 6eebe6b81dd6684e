"""What the Helm chart renders, with no cluster. tests/vm/test_cluster.py installs it in one."""
import json
import os
import re

import pytest
import yaml

from harness import ROOT, run, smolder

CHART = ROOT / "deploy/helm/smolder"
HELM = ROOT / "build/kubernetes/bin/helm"
NAME = {"app.kubernetes.io/name": "smolder"}
ODD = "a: b # c ; {{ .Release.Name }} $(HOME) \\n 'é' [x]"


@pytest.fixture(scope="module", autouse=True)
def helm():
    if not HELM.exists():
        (pytest.fail if os.getenv("CI") else pytest.skip)('there is no helm: run "make kubernetes"')


def template(values, *flags, status=0):
    return run(HELM, "template", "any-name", CHART, "--namespace", "profiling", "--values", "-",
               *flags, input=json.dumps(values), status=status)


class Release:
    def __init__(self, *flags, **values):
        documents = [item for item in yaml.safe_load_all(template(values, *flags).stdout) if item]
        self.objects = {item["kind"]: item for item in documents}
        assert len(self.objects) == len(documents)
        template_of_pods = self.objects["DaemonSet"]["spec"]["template"]
        self.annotations = template_of_pods["metadata"]["annotations"]
        self.pod = template_of_pods["spec"]
        self.container, = self.pod["containers"]
        self.security = self.container["securityContext"]

    def load(self, root, secret=None):
        """The daemon's settings, with the pod's files under `root`."""
        volumes = {volume["name"]: volume for volume in self.pod["volumes"]}
        sources = {"configMap": self.objects["ConfigMap"]["data"], "secret": secret}
        for mount in self.container["volumeMounts"]:
            for kind, data in sources.items():
                for item in volumes[mount["name"]].get(kind, {"items": []})["items"]:
                    path = root / mount["mountPath"][1:] / item["path"]
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(data[item["key"]])
        variable, = self.container["env"]
        assert variable["valueFrom"] == {"fieldRef": {"fieldPath": "spec.nodeName"}}
        command, *flags = (word.replace(f"$({variable['name']})", "node-1")
                           for word in self.container["args"])
        assert command == "daemon"
        result = smolder("check", "--config-only", "--json", "-c",
                         root / "etc/smolder/smolder.conf", *flags,
                         env={"CREDENTIALS_DIRECTORY": root / "etc/credstore"})
        return json.loads(result.stdout)["config"]


@pytest.fixture(scope="module")
def default():
    return Release()


def test_helm_finds_no_fault():
    run(HELM, "lint", "--strict", CHART)


def test_the_manifest_is_what_make_manifest_writes():
    generated = run(ROOT / "scripts/kubernetes-manifest.sh", HELM).stdout
    assert (ROOT / "deploy/kubernetes/daemonset.yaml").read_text() == generated


def test_the_manifest_applies_over_that_of_the_first_release():
    objects = yaml.safe_load_all((ROOT / "deploy/kubernetes/daemonset.yaml").read_text())
    objects = {item["kind"]: item for item in objects}
    assert objects["Namespace"]["metadata"]["name"] == "smolder"
    for kind in ("ConfigMap", "DaemonSet"):
        assert objects[kind]["metadata"].items() >= {("name", "smolder"), ("namespace", "smolder")}
    assert objects["DaemonSet"]["spec"]["selector"] == {"matchLabels": NAME}


def test_the_default_image_is_this_version(default):
    version = smolder("--version").stdout.split()[1]
    assert default.container["image"] == f"smolder:{version}"
    assert f"ARG VERSION={version}\n" in (ROOT / "deploy/Dockerfile").read_text()


def test_without_values_it_watches_its_node_and_pushes_nothing(default, tmp_path):
    config = default.load(tmp_path)
    assert config["push"]["url"] is None
    assert config["kubernetes"]["node-name"] == config["labels"]["hostname"] == "node-1"
    assert config["control"]["listen"] == f"[::]:{default.container['ports'][0]['containerPort']}"
    assert "PodMonitor" not in default.objects


def test_the_pod_has_the_units_capabilities_and_of_the_node_only_its_state(default):
    unit, = (ROOT / "systemd").glob("smolder.service*")
    lines = " ".join(re.findall(r"^AmbientCapabilities=(?:.*\\\n)*.*", unit.read_text(), re.M))
    assert set(default.security["capabilities"]["add"]) == {*re.findall(r"CAP_(\w+)", lines),
                                                            "SYS_RESOURCE"}
    assert default.security["capabilities"]["drop"] == ["ALL"]
    assert "privileged" not in default.security
    assert [volume["hostPath"]["path"] for volume in default.pod["volumes"]
            if "hostPath" in volume] == ["/var/lib/smolder"]


def test_its_account_may_only_watch_pods(default):
    role, binding = default.objects["ClusterRole"], default.objects["ClusterRoleBinding"]
    account = default.objects["ServiceAccount"]["metadata"]
    assert role["rules"] == [{"apiGroups": [""], "resources": ["pods"], "verbs": ["watch"]}]
    assert binding["roleRef"]["name"] == role["metadata"]["name"] == "smolder-profiling"
    assert binding["subjects"] == [
        {"kind": "ServiceAccount", "name": account["name"], "namespace": "profiling"}]
    assert default.pod["serviceAccountName"] == account["name"]
    assert default.pod["automountServiceAccountToken"] is True


def test_the_watch_and_sys_admin_can_be_taken_away(default, tmp_path):
    release = Release(watchPods=False, sysAdmin=False)
    assert release.objects.keys() == {"ConfigMap", "DaemonSet"}
    assert release.pod["automountServiceAccountToken"] is False
    assert "serviceAccountName" not in release.pod
    assert release.load(tmp_path)["kubernetes"]["node-name"] is None
    assert [*release.security["capabilities"]["add"], "SYS_ADMIN"] == \
        default.security["capabilities"]["add"]


def test_apparmor_is_lifted_in_the_way_that_the_cluster_knows():
    annotation = "container.apparmor.security.beta.kubernetes.io/smolder"
    old, new = (Release("--kube-version", version) for version in ("1.29.9", "1.30.0-eks-1"))
    assert old.annotations[annotation] == "unconfined" and "appArmorProfile" not in old.security
    assert new.security["appArmorProfile"] == {"type": "Unconfined"}
    assert annotation not in new.annotations


@pytest.mark.parametrize("keys, settings", [
    ({"passwordKey": "one"}, {"password-file": "one"}),
    ({"tokenKey": "1", "caKey": "ca.crt", "certKey": "tls.crt", "privateKeyKey": "tls.key"},
     {"token-file": "1", "ca-file": "ca.crt", "cert-file": "tls.crt", "key-file": "tls.key"})])
def test_credentials_are_files_of_the_secret(tmp_path, keys, settings):
    username = {"username": 12345678} if "passwordKey" in keys else {}
    release = Release(url="https://example.com", credentials={"secret": "mine", **username, **keys})
    push = release.load(tmp_path, {key: key for key in keys.values()})["push"]
    assert {name: open(path).read() for name, path in push.items()
            if name.endswith("-file") and path} == settings
    assert push["username"] == ("12345678" if username else None)
    assert [volume["secret"]["secretName"] for volume in release.pod["volumes"]
            if "secret" in volume] == ["mine"]


def test_settings_override_the_charts_and_a_change_rolls_the_pods(default, tmp_path):
    release = Release(settings="[sampling]\noff-cpu = yes\n[targets]\nhost-root = /\n")
    config = release.load(tmp_path)
    assert config["sampling"]["off-cpu"] is True and config["targets"]["host-root"] == "/"
    assert len({each.annotations["checksum/config"]
                for each in (default, release, Release(url="http://a"))}) == 3


def test_values_reach_the_pod():
    fields = {"imagePullSecrets": [{"name": "registry"}], "priorityClassName": "yes",
              "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    release = Release(**fields, nodeSelector={"pool": "1"}, resources={"limits": {"memory": "1Gi"}},
                      image={"repository": "host:5000/a", "tag": 20270101, "pullPolicy": "Always"})
    assert {field: release.pod[field] for field in fields} == fields
    assert release.pod["nodeSelector"] == {"kubernetes.io/os": "linux", "pool": "1"}
    assert release.container["resources"]["limits"] == {"memory": "1Gi"}
    assert release.container["image"] == "host:5000/a:20270101"
    assert release.container["imagePullPolicy"] == "Always"


def test_the_pod_monitor_gives_the_job_that_the_alerts_expect(default):
    release = Release(podMonitor={"enabled": True, "labels": {"release": "p"}, "interval": "1m"})
    monitor = release.objects["PodMonitor"]
    labels = release.objects["DaemonSet"]["spec"]["template"]["metadata"]["labels"]
    endpoint, = monitor["spec"]["podMetricsEndpoints"]
    assert monitor["metadata"]["labels"] == {**NAME, "release": "p"}
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert f'job="{labels[monitor["spec"]["jobLabel"]]}"' in \
        (ROOT / "deploy/prometheus/alerts.yaml").read_text()
    assert (endpoint["port"], endpoint["interval"]) == (release.container["ports"][0]["name"], "1m")
    assert "prometheus.io/scrape" in default.annotations.keys() - release.annotations.keys()


def test_odd_text_stays_text(tmp_path):
    settings = f"  # {ODD} \"\t\r\n#\n\n[labels]\nteam = '---'\n"
    words = {"username": ODD.replace(":", ""), "tenant": "'*a'"}
    release = Release(url="http://[::1]:4040/a;b", settings=settings,
                      credentials={**words, "secret": "true", "passwordKey": "null"},
                      priorityClassName=f"{ODD}\n---\nkind: Pod")
    push = release.load(tmp_path, {"null": "hunter2"})["push"]
    assert push.items() >= {"url": "http://[::1]:4040/a;b", **words}.items()
    assert release.objects["ConfigMap"]["data"]["settings.conf"] == settings
    assert release.pod["priorityClassName"] == f"{ODD}\n---\nkind: Pod"


@pytest.mark.parametrize("values, named", [
    ({"ulr": "http://a"}, "ulr"),
    ({"credentials": {"password": "hunter2"}}, "password"),
    ({"podMonitor": {"enable": True}}, "enable"),
    ({"watchPods": "no"}, "watchPods"),
    ({"url": "http://a\n[control]"}, "url"),
    ({"credentials": {"tenant": 'a" # b'}}, "tenant"),
    ({"credentials": {"tokenKey": "token"}}, "Set credentials.secret"),
    ({"credentials": {"secret": "mine"}}, "needs the keys")])
def test_a_mistake_is_refused_by_name(values, named):
    assert named in template(values, status=1).stderr
