"""Pods' names and labels, from a real API server that grants what the chart asks for."""
import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from api_server import ApiServer
from harness import smolder, wait_for
from kubelet import PODS, Node, owned_by
from memory_meter import MIB, MemoryMeter
from sanitizer import SANITIZED, reporting_to, reports

FAST = ("-F", "199", "--interval", "300ms")
HOSTS_OWN = {"__name__", "hostname", "profiler", "pyroscope_spy"}
OF_WEB = {"labels": {"pod-template-hash": "7d9f"},
          "ownerReferences": owned_by("ReplicaSet", "web-7d9f")}
BARE_ID = r"[0-9a-f]{12}"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def node(api, cgroup, tmp_path):
    return Node(cgroup, tmp_path / "host", api)


@pytest.fixture
def token(api, tmp_path):
    (tmp_path / "token").write_text(api.token())
    return tmp_path / "token"


@pytest.fixture
def start(start_daemon, api, node, token, pyroscope):
    """It finds the server as it would in a pod."""
    def start_on_node(*flags, env=os.environ, **options):
        return start_daemon(
            *flags, "--url", pyroscope.url, "--node-name", node.name, "--host-root", node.root,
            "--api-token-file", token, "--api-ca-file", api.ca, **options,
            env={**env, "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                 "KUBERNETES_SERVICE_PORT": str(api.port)})

    return start_on_node


@pytest.fixture
def work(build):
    """A program that is busy for a moment, with enough samples to be sure of."""
    return build("chain.c"), 0.2


def watch(daemon):
    return daemon.status()["kubernetes"]


def series_of(pyroscope, pod):
    """The distinct sets of labels that its samples were pushed with."""
    found = {tuple(sorted(profile.labels.items())) for profile in pyroscope.stored()
             if profile.labels.get("pod") == pod.name}
    return [{key: value for key, value in labels if key not in HOSTS_OWN | {"pod"}}
            for labels in found]


def pushed(pyroscope, pod):
    return wait_for(lambda: series_of(pyroscope, pod), f"a profile of {pod.name}")


def labels(container="app", service=None, **more):
    return {"service_name": service or f"shop/{container}", "namespace": "shop",
            "container": container, **more}


WEB = labels(workload="web", workload_kind="Deployment")


def assert_all_are_pods(pyroscope):
    """No series has begun under an ID, or under a stand-in for the name."""
    for profile in pyroscope.stored():
        assert profile.service == "kernel" or "pod" in profile.labels, profile.labels
        assert not re.fullmatch(f"{BARE_ID}|POD", profile.labels.get("container", ""))


def test_the_charts_account_may_only_watch_pods(api, token):
    for method, path in [("GET", PODS), ("DELETE", PODS), ("GET", "/api/v1/secrets?watch=true"),
                         ("GET", "/api/v1/nodes?watch=true")]:
        assert api.request(method, path, token=token.read_text())[0] == 403


def test_by_default_a_pod_has_its_workload_and_nothing_else_of_its_metadata(
        api, node, cgroup, start, pyroscope, work):
    private = {"labels": {"customer": "private-label"}, "annotations": {"note": "private-note"},
               "spec": {"env": [{"name": "PASSWORD", "value": "private-variable"}]}}
    expected = {node.pod("web", **OF_WEB): WEB, node.pod("bare", **private): labels()}
    daemon = start(*FAST)
    for kind, owner, workload in [("StatefulSet", "db", ("db", "StatefulSet")),
                                  ("DaemonSet", "logs", ("logs", "DaemonSet")),
                                  ("Job", "migrate", ("migrate", "Job")),
                                  ("Job", f"sum-{int(time.time()) // 60}", ("sum", "CronJob"))]:
        expected[node.pod(owner, ownerReferences=owned_by(kind, owner))] = labels(
            workload=workload[0], workload_kind=workload[1])
    for name, service in [("checkout", "checkout"), ("kernel", "annotation/kernel")]:
        pod = node.pod(name, annotations={"pyroscope.io/service_name": name})
        expected[pod] = labels(service=service)
    mirror = {"kubernetes.io/config.mirror": "5e" * 16}
    static = node.pod("static", annotations={**mirror, "pyroscope.io/service_name": "etcd"})
    static.uid, expected[static] = "5e" * 16, labels(service="etcd")
    node.pod("thief", annotations={**mirror, "smolder/profile": "false"})
    Node(cgroup.child("elsewhere"), node.root, api).pod("far")

    for pod in expected:
        pod.start(*work).report()
    wait_for(lambda: all(series_of(pyroscope, pod) for pod in expected), "every pod")
    assert watch(daemon) == {"node": node.name, "url": api.url, "watching": True, "unread": 0,
                             "pods": len(expected) + 1, "failures": 0, "last_error": None}
    assert f"10 on the node {node.name}" in smolder("status", "--socket", daemon.socket).stdout
    assert daemon.stop() == 0

    assert {pod.name: series_of(pyroscope, pod) for pod in expected} == {
        pod.name: [series] for pod, series in expected.items()}
    assert_all_are_pods(pyroscope)
    assert not any("private" in str(vars(each.pprof)) for each in pyroscope.stored())
    assert "[incomplete]" not in pyroscope.stacks(), "first samples must not wait for a verdict"


RULES = """
[rule front]
pod-label = app.kubernetes.io/part-of=shop, tier=front*
name = front/{workload}
label.version = {pod-label:app.kubernetes.io/version}
[rule all]
label.note = {pod-annotation:note}
[targets]
exclude-pod-annotation = vault=*
"""


def test_rules_match_and_copy_labels_and_annotations_which_stay_text(node, start, pyroscope, build,
                                                                     tmp_path):
    """Under ThreadSanitizer, since every thread that knows of pods has work here."""
    nasty = 'a"},x="1\n\x1b[2J<b>{pod}\\ é'
    front = node.pod("web", annotations={"note": nasty + "x" * 9000}, **{**OF_WEB, "labels": {
        **OF_WEB["labels"], "app.kubernetes.io/part-of": "shop", "tier": "frontend",
        "app.kubernetes.io/version": "1.2", "team": "red"}})
    back = node.pod("back", labels={"app.kubernetes.io/part-of": "shop", "tier": "back"},
                    annotations={"pyroscope.io/service_name": nasty})
    vault = node.pod("vault", annotations={"vault": "yes"})
    daemon = start(*FAST, config=RULES, program=SANITIZED / "smolder", **reporting_to(tmp_path))
    for pod in (vault, front, back):
        pod.start(build("chain.c"), 600)

    text = nasty.replace("\n\x1b", "??")
    assert pushed(pyroscope, front) == [{**WEB, "service_name": "front/web", "version": "1.2",
                                         "note": text.ljust(255, "x")}]
    assert pushed(pyroscope, back) == [labels(service=text)]
    for command in ("targets", "dump"):
        output = smolder(command, "--socket", daemon.socket).stdout
        assert "<b>{pod}" in output and "\x1b" not in output
    assert "<b>{pod}" not in smolder("dump", "--socket", daemon.socket, "--format", "html").stdout

    daemon.reload(RULES + "[labels]\nteam = {pod-label:team}\n[push]\nendpoint = ingest\n")
    ingested = wait_for(lambda: [each for each in pyroscope.stored("front/web")
                                 if {"team", "pyroscope_spy"} <= each.labels.keys()], "the team")
    assert ingested[0].labels["team"] == "red" and "x" not in ingested[0].labels
    assert not series_of(pyroscope, vault)
    assert daemon.stop() == 0 and not reports(tmp_path), reports(tmp_path)


def test_a_pod_opts_out_also_across_a_restart_and_in_again(api, node, token, start, pyroscope,
                                                           build):
    daemon = start(*FAST)
    secret = build("chain.c", "-Dc=not_to_be_seen")
    shy = node.pod("shy", annotations={"smolder/profile": "false"}).start(secret, 600)
    node.pod("quiet", labels={"smolder/profile": "False"}).start(secret, 600)
    willing = node.pod("willing", annotations={"smolder/profile": "true"})
    pushed(pyroscope, willing.start(build("chain.c"), 600))
    assert not daemon.dump("-d", "300ms").matching("not_to_be_seen")
    assert daemon.stop() == 0

    right = token.read_text()
    token.write_text("expired-token")
    daemon = start(*FAST)
    wait_for_cause(daemon, "does not accept the token")
    assert daemon.dump("-d", "300ms").matching("main;a;b;c")
    assert not daemon.dump().matching("not_to_be_seen")
    assert not any("not_to_be_seen" in stack for stack in pyroscope.stacks())
    rows = json.loads(smolder("targets", "--socket", daemon.socket, "--json").stdout)["targets"]
    assert sorted(row["rule"] for row in rows if row["excluded"]) == ["smolder/profile"] * 2

    token.write_text(right)
    daemon.reload("")
    api.ask("PATCH", f"{PODS}/{shy.name}", {"metadata": {"annotations": {"smolder/profile": None}}})
    assert pushed(pyroscope, shy) == [labels()]


def test_a_short_pod_that_is_gone_before_its_window_ends(node, start, pyroscope, build):
    """Its status never tells its container, and its program is one that the daemon knows."""
    daemon = start("--interval", "10m")
    node.pod("earlier").start(build("chain.c"), 0.3).process.wait()
    short = node.pod("web", **OF_WEB).start("sh", "-c", f"{build('chain.c')} 0.3; sleep 1.7")
    short.process.wait()
    short.end()
    short.delete()
    wait_for(lambda: watch(daemon)["pods"] == 1, "the pod to be gone")
    assert daemon.stop() == 0
    assert series_of(pyroscope, short) == [WEB]
    assert_all_are_pods(pyroscope)


def test_a_short_pod_whose_status_comes_windows_later(node, start, pyroscope, work):
    """No file tells of it."""
    daemon = start(*FAST)
    short = node.pod("web", **OF_WEB).start(*work, files=False)
    time.sleep(1)
    short.report().end()
    short.delete()
    pushed(pyroscope, short)
    assert daemon.stop() == 0
    assert series_of(pyroscope, short) == [WEB]
    assert_all_are_pods(pyroscope)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def wait_for_cause(daemon, cause):
    wait_for(lambda: cause in (watch(daemon)["last_error"] or ""), cause)
    assert not watch(daemon)["watching"]
    assert cause in smolder("status", "--socket", daemon.socket).stdout


def assert_costs_only_labels(node, pyroscope, work, name):
    """A pod that the server has not told of has its name and its stacks."""
    pod = node.pod(name, name, in_api=False).start(*work)
    assert pushed(pyroscope, pod) == [labels(name)]
    assert any(stack.endswith("main;a;b;c") for stack in pyroscope.stacks(f"shop/{name}"))


def test_a_server_that_refuses_costs_only_labels(api, node, token, start, pyroscope, work):
    right = token.read_text()
    token.write_text(api.token_without_rights())
    daemon = start(*FAST)
    wait_for_cause(daemon, 'cannot watch resource "pods"')
    assert_costs_only_labels(node, pyroscope, work, "forbidden")
    node.pod("nameless", in_api=False).start(*work, files=False)
    wait_for(lambda: pyroscope.stored("unknown-pod"), "a pod of which nothing tells")

    token.write_text("expired-token")
    daemon.reload("")
    wait_for_cause(daemon, "does not accept the token")
    assert "expired-token" not in daemon.log() + str(daemon.status())
    token.write_text(right)
    daemon.reload("")
    wait_for(lambda: watch(daemon)["watching"], "the watch")
    assert pushed(pyroscope, node.pod("web", **OF_WEB).start(*work)) == [WEB]
    assert not any(re.fullmatch(BARE_ID, profile.service) for profile in pyroscope.stored())


def test_a_server_that_hangs_costs_only_labels(api, node, start, pyroscope, work):
    daemon = start(*FAST)
    wait_for(lambda: watch(daemon)["watching"], "the watch")
    with frozen(api.process):
        assert_costs_only_labels(node, pyroscope, work, "slow")
        wait_for_cause(daemon, "has not answered for 10 s")
    wait_for(lambda: watch(daemon)["watching"], "the watch")
    assert pushed(pyroscope, node.pod("web", **OF_WEB).start(*work)) == [WEB]


def test_check_tries_the_watch(api, token, cgroup, tmp_path):
    def check(url):
        result = smolder("check", "-c", "/dev/null", "--json", "--state-dir", tmp_path,
                         "--socket", tmp_path / "sock", "--cgroup", cgroup.path,
                         "--node-name", "n", "--api-url", url, "--api-token-file", token,
                         "--api-ca-file", api.ca, status=None)
        return result.returncode, json.loads(result.stdout)["checks"][-1]["detail"]

    assert check(api.url) == (0, "the API server allows the watch")
    status, detail = check(f"https://localhost:{api.port}")
    assert status == 1 and "certificate" in detail


@pytest.mark.parametrize("seconds", [5, pytest.param(300, marks=pytest.mark.wide)])
def test_500_pods_of_which_10_are_replaced_each_second(node, start, pyroscope, build, seconds):
    """Each has what a real one has, and a few have all that the server allows."""
    settings = [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(30)]
    script = f"{build('chain.c')} 0.005; exec sleep 3600"

    def add(number):
        notes = {f"note-{each}": "x" * 10 for each in range(9000 if number % 250 == 7 else 10)}
        pod = node.pod(f"web-{number}", spec={"env": settings}, annotations=notes, **OF_WEB)
        return pod.start("sh", "-c", script).report()

    def replace(old, number):
        old.result().end()
        old.result().delete()
        return add(number)

    daemon = start("-F", "499", "--max-series", "5000",
                   config="[labels]\nnote = {pod-annotation:note-1}")
    with MemoryMeter(daemon.process.pid) as meter, ThreadPoolExecutor(4) as kubelet:
        pods = [kubelet.submit(add, number) for number in range(500)]
        wait(pods)
        began = time.monotonic()
        for turn in range(10 * seconds):
            time.sleep(max(0, began + turn / 10 - time.monotonic()))
            pods.append(kubelet.submit(replace, pods[turn], 500 + turn))
        assert all(pod.result() for pod in pods)
        rate = 10 * seconds / (time.monotonic() - began)
        wait_for(lambda: watch(daemon)["pods"] == 500, "news of the last pod")
        last = watch(daemon)
        assert daemon.stop() == 0

    print(f"peak {meter.peak / MIB:.1f} MiB, {rate:.1f} pods a second")
    assert meter.peak < 64 * MIB
    assert last["unread"] == last["failures"] == 0
    series = [each.labels for each in pyroscope.stored() if each.service != "kernel"]
    assert all(WEB.items() <= each.items() and each["note"] for each in series)
    assert len({each["pod"] for each in series}) > 0.9 * (500 + 10 * seconds)


def test_the_watch_survives_a_restart_410_gone_and_a_rotated_token(
        api, node, token, start, pyroscope, work):
    """It comes last, since the server comes back with its defaults, which on this old etcd refuse
    a first watch that asks for bookmarks."""
    old_token, revoke = api.revocable_token()
    new_token = token.read_text()
    token.write_text(old_token)
    daemon = start(*FAST)
    known, leaving = node.pod("known", **OF_WEB).report(), node.pod("leaving").report()
    wait_for(lambda: watch(daemon)["pods"] == 2, "both pods")
    revoke()
    token.write_text(new_token)

    api.stop()
    try:
        wait_for_cause(daemon, "cannot reach the API server")
        assert pushed(pyroscope, known.start(*work)) == [WEB]
        assert_costs_only_labels(node, pyroscope, work, "meanwhile")
    finally:
        with frozen(daemon.process):
            api.start()
            leaving.delete()
            late = node.pod("late", **OF_WEB)
    assert api.request("GET", PODS, token=old_token)[0] == 401

    wait_for(lambda: "too old resource version" in daemon.log(), "410 Gone")
    assert pushed(pyroscope, late.start(*work).report()) == [WEB]
    assert "RequestWatchProgress" in daemon.log()
    late.report().delete()
    wait_for(lambda: watch(daemon)["pods"] == 1, "the pods that have left to be gone")
    assert watch(daemon)["watching"] and not watch(daemon)["last_error"]
