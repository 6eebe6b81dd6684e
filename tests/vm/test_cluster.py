"""The image and the chart in a real cluster of one node. The tests run in order."""
import json
import re

import pytest

from cluster import NODE, START_SERVER, STOP_SERVER, URL, running_cluster, total
from harness import Stacks

NATIVE = r"^_start;.*;main;a;b;c(;|$)"
PYTHON = r"^_start;.*;<module>;outer;inner(;|$)"
# Under emulation, a new daemon would take minutes to read the cluster's own programs.
ONLY_PODS = "[targets]\ninclude-cgroup = /kubepods.slice\nexclude-namespace = smolder"
# A pushed value is in nanoseconds, and this is about 100 samples.
ENOUGH = 2e9


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.run("helm install smolder /test/smolder -n smolder --create-namespace "
                    f"--set 'url={URL}'")
        running.ready_pod("smolder")
        running.run("kubectl create --validate=false -f /test/cluster-pods.yaml")
        yield running


def labels_of(pod, workload, kind, **others):
    container = pod["spec"]["containers"][0]["name"]
    return {"__name__": "process_cpu", "profiler": "smolder", "hostname": NODE, "namespace": "shop",
            "service_name": f"shop/{container}", "pod": pod["metadata"]["name"],
            "container": container, "workload": workload, "workload_kind": kind, **others}


def pushed_by(cluster, pod):
    """Its sandbox is the container POD, which has series of its own."""
    return [profile for profile in cluster.pushed(pod=pod["metadata"]["name"])
            if profile.labels["container"] != "POD"]


def stored_windows(cluster):
    """The closed windows of the node's history, by their starts."""
    return {window["start_ms"]: window
            for window in cluster.ask_daemon("/v1/timeline?since=2h")["windows"]
            if not window.get("open")}


def now_ms(cluster):
    return int(cluster.run("/usr/bin/date +%s%3N"))


def assert_pushes_whole_stacks(cluster, since):
    def new_stacks():
        return total(p for p in cluster.pushed(container="native") if p.start_ms > since)

    cluster.wait_for(lambda: new_stacks().matching(NATIVE), "a push of the new daemon")


def test_the_pod_is_confined_and_the_others_are_too(cluster):
    """Otherwise the rest would show little about the chart's rights."""
    def process(name):
        folder = f"/proc/{min(map(int, cluster.run(f'pidof {name}').split()))}"
        return cluster.run(f"cat {folder}/status {folder}/attr/apparmor/current")

    cluster.ready_pod("shop", "checkout")
    assert "cri-containerd.apparmor.d (enforce)" in process("chain")
    daemon = process("smolder")
    assert "Seccomp:\t2\n" in daemon and "NoNewPrivs:\t1\n" in daemon
    assert int(re.search(r"CapBnd:\t(\w+)", daemon)[1], 16).bit_count() == 8
    assert cluster.run("kubectl auth can-i list pods --as system:serviceaccount:smolder:smolder",
                       status=1) == "no\n"


def test_metrics_are_served_on_both_of_the_pods_addresses(cluster):
    six, four = (each["ip"] for each in cluster.ready_pod("smolder")["status"]["podIPs"])
    for host in (f"[{six}]", four):
        assert "smolder_build_info" in cluster.run(f"curl -sSf 'http://{host}:9460/metrics'")


@pytest.mark.parametrize("workload, service, whole", [("checkout", "shop/native", NATIVE),
                                                      ("search", "finder", PYTHON)],
                         ids=["native", "python"])
def test_a_pods_profiles_arrive_whole_named_and_labelled(cluster, workload, service, whole):
    pod = cluster.ready_pod("shop", workload)
    # Under emulation, the container's set-up and the reading of its files take whole windows.
    since = min(cluster.wait_for(lambda: [profile.start_ms for profile in pushed_by(cluster, pod)
                                          if total([profile]).matching(whole)], "a named stack"))

    def new_stacks():
        return total(profile for profile in pushed_by(cluster, pod) if profile.start_ms > since)

    cluster.wait_for(lambda: new_stacks().total() > ENOUGH, "profiles")
    stacks = new_stacks()
    assert stacks.share(whole) > 0.9 and stacks.whole_share() > 0.95, stacks
    for profile in pushed_by(cluster, pod):
        assert profile.labels == labels_of(pod, workload, "Deployment", service_name=service)


def test_status_works_through_kubectl_and_has_no_complaint(cluster):
    status = json.loads(cluster.smolder("status --json"))
    watch = status["kubernetes"]
    assert (watch["node"], watch["watching"], watch["last_error"]) == (NODE, True, None)
    assert watch["pods"] >= 4 and status["notes"] == []


def test_an_upgrade_gives_new_settings_to_a_pod_with_only_ipv6_and_no_sys_admin(cluster):
    """These are one test because a pod starts slowly. The later tests run in this state."""
    pod = cluster.replace_daemon(rf"""
        sed -i -e 's|, \[{{"subnet": "10.*"}}\]||' -e 's|, {{"dst": "0.*"}}||' /etc/cni/net.d/*
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        echo '{ONLY_PODS}' >/tmp/settings
        helm upgrade smolder /test/smolder -n smolder --reuse-values \
            --set-file settings=/tmp/settings --set sysAdmin=false""")
    upgraded = now_ms(cluster)
    address, = pod["status"]["podIPs"]
    assert "smolder_build_info" in cluster.run(f"curl -sSf 'http://[{address['ip']}]:9460/metrics'")
    assert_pushes_whole_stacks(cluster, upgraded)
    assert {profile.labels.get("namespace") for profile in cluster.pushed()
            if profile.start_ms > upgraded} == {"shop"}


def test_targets_lists_the_pods(cluster):
    cluster.ready_pod("shop", "vault")
    targets = json.loads(cluster.smolder("targets --json"))["targets"]
    listed = {(target["service"], target["executable"], target["excluded"]) for target in targets}
    assert listed >= {("shop/native", "/chain", False), ("finder", "/usr/bin/python3.11", False),
                      ("shop/private", "/bin/busybox", True)}


@pytest.mark.parametrize("flags", ["--since 10m", "-d 10s"])
def test_dump_works_through_kubectl(cluster, flags):
    stacks = Stacks.parse(cluster.smolder(f"dump {flags} --service shop/native --format folded"))
    assert stacks.share(NATIVE) > 0.5, stacks


def test_an_off_cpu_capture_sees_a_pod_sleep(cluster):
    folded = cluster.smolder("dump -d 10s --off-cpu --show-idle --service shop/POD --format folded")
    assert Stacks.parse(folded).matching("nanosleep"), folded


def test_a_cron_jobs_short_pod_has_its_name_and_labels(cluster):
    def suspend(value):
        return f"""kubectl -n shop patch cronjob report -p '{{"spec": {{"suspend": {value}}}}}'"""

    with cluster.guest.changed(suspend("false"), suspend("true")):
        pod = cluster.wait_for(lambda: [pod for pod in cluster.pods("shop", "report")
                                        if pod["status"]["phase"] == "Succeeded"], "the job")[0]
    cluster.wait_for(lambda: pushed_by(cluster, pod), "its profile")
    for profile in pushed_by(cluster, pod):
        assert profile.labels == labels_of(pod, "report", "CronJob")


def test_a_rolling_restart_loses_no_stored_window(cluster):
    with cluster.guest.changed(STOP_SERVER, START_SERVER):
        stopped = now_ms(cluster)
        cluster.wait_for(lambda: cluster.ask_daemon("/v1/history")["newest_ms"] > stopped + 35000,
                         "windows that cannot be pushed")
        before = stored_windows(cluster)
        asked = now_ms(cluster)
        cluster.replace_daemon("kubectl -n smolder rollout restart daemonset smolder")
        replaced = now_ms(cluster)
        after = stored_windows(cluster)
        assert all(profile.start_ms < stopped for profile in cluster.pushed())
    assert {start: after.get(start) for start in before} == before
    assert any(0 <= asked - start <= window["duration_ms"] for start, window in after.items()), \
        "the window that was open is stored too"

    owed = {start for start, window in after.items() if "shop/native" in window["cores"]}
    assert sum(start > stopped for start in owed) >= 2
    cluster.wait_for(lambda: owed <= {p.start_ms for p in cluster.pushed(container="native")},
                     "the windows that waited")
    assert_pushes_whole_stacks(cluster, replaced)


def test_no_series_had_a_bare_id_and_the_pod_that_opted_out_had_none(cluster):
    """This covers each daemon's start, when pods already run."""
    cluster.ready_pod("shop", "vault")
    series = {tuple(profile.labels.items()) for profile in cluster.pushed()}
    for labels in map(dict, series):
        assert not re.search(r"[0-9a-f]{12}", labels["service_name"]), labels
        assert not re.search("vault|private", str(labels)), labels
        assert "pod" not in labels or "workload" in labels, labels
