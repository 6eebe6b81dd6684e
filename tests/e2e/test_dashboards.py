"""The dashboards' panels and menus, against the series that a real daemon pushes."""
import re
import signal
import subprocess

import pytest

from grafana import Dashboard, assert_results
from harness import Cgroup, Daemon, wait_for
from pyroscope import CPU_TYPE, MEMORY_TYPE, OFFCPU_TYPE, Pyroscope

INGESTED_OFFCPU_TYPE = "process_cpu:offcpu:nanoseconds::"
TYPES = {"push": {"cpu": CPU_TYPE, "waits": OFFCPU_TYPE, "memory": MEMORY_TYPE},
         "ingest": {"cpu": CPU_TYPE, "waits": INGESTED_OFFCPU_TYPE, "memory": MEMORY_TYPE}}
PANELS = {"CPU by service": ("cpu", ["service_name"]),
          "CPU by workload": ("cpu", ["namespace", "workload", "workload_kind"]),
          "CPU by host": ("cpu", ["hostname"]),
          "Where the CPU time goes": ("cpu", []),
          "Waiting by service": ("waits", ["service_name"]),
          "Where threads wait": ("waits", []),
          "Memory growth by service": ("memory", ["service_name"]),
          "Where memory grows": ("memory", [])}
MENUS = {"namespace": "namespace", "service": "service_name", "host": "hostname"}

# Unescaped, each awkward name is an error, misses itself, or also matches one of the plain ones.
SERVICES = {
    "g++": {"hostname": "web.1"},
    "g": {"hostname": "web-1"},
    "python3.11": {},
    "python3-11": {},
    "[g]": {},
    "g|(a, b)": {},
    r'say "hi"\d $host': {},
    "shop/api": {"namespace": "shop", "workload": "api", "workload_kind": "Deployment"},
    "shop-2/api": {"namespace": "shop-2", "workload": "api", "workload_kind": "CronJob"},
}


def rules():
    return "".join(f"[rule r{i}]\nunit = load{i}\nname = {name}\n" +
                   "".join(f"label.{key} = {value}\n" for key, value in labels.items())
                   for i, (name, labels) in enumerate(SERVICES.items()))


def series_of(server):
    identities = {profile.identity[:2] for profile in server.stored(type_id=None)}
    return [{**dict(labels), "__name__": type_id} for type_id, labels in sorted(identities)]


def work_until_pushed(loads, server, types):
    """Gives each load turns of work, between which it waits, until it has a series of each type."""
    def is_complete():
        seen = {(each.get("unit"), each["__name__"]) for each in series_of(server)}
        lacking = [load for unit, load in loads.items() if not {(unit, t) for t in types} <= seen]
        for load in lacking:
            load.stdin.write(b"\n")
        return not lacking

    wait_for(is_complete, "every type of every service", pause=0.2)


@pytest.fixture(scope="module")
def pushed(tmp_path_factory, build):
    """The series of each endpoint. One daemon serves both, to attach the memory hooks once."""
    cgroup, daemon, series = Cgroup.create(), None, {}
    try:
        daemon = Daemon(tmp_path_factory.mktemp("dashboards"), cgroup, "--off-cpu",
                        "--memory-growth", "--interval", "200ms", "--frequency", "997",
                        config=rules())
        loads = {unit: cgroup.child(unit).start(build("hoard.c"), "leak", 1, "wait", bufsize=0,
                                                stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
                 for unit in (f"load{i}.service" for i in range(len(SERVICES)))}
        with Pyroscope() as first, Pyroscope() as second:
            for endpoint, server in zip(TYPES, (first, second)):
                daemon.reload(f"[push]\nurl = {server.url}\nendpoint = {endpoint}\n{rules()}")
                work_until_pushed(loads, server, TYPES[endpoint].values())
                series[endpoint] = series_of(server)
    finally:
        if daemon:
            daemon.stop(signal.SIGKILL)
        cgroup.close()
    return series


def of_another_profiler(series):
    return [{name: value for name, value in each.items() if name != "profiler"} for each in series]


def assert_panels_draw(folder, ours, types, choices=({},), others=()):
    """For each choice in the menus, each panel draws all of `ours` that fit it, and no more."""
    dashboard = Dashboard("profiles.json", [*ours, *others])
    expected = []
    for choice in choices:
        fitting = [each for each in ours
                   if all(each.get(MENUS[menu]) in values for menu, values in choice.items())]
        assert fitting
        for panel in dashboard.panels:
            kind, _ = PANELS[panel["title"]]
            wanted = [each for each in fitting if each["__name__"] == types[kind]]
            queries = dashboard.profile_queries(panel, choice)
            assert types[kind] in queries or not wanted, panel["title"]
            expected += [(query, wanted if type_id == types[kind] else [])
                         for type_id, query in queries.items()]
    assert_results(folder, dashboard.series, expected)


@pytest.mark.parametrize("endpoint", TYPES)
def test_the_menus_offer_what_was_pushed(pushed, endpoint):
    dashboard = Dashboard("profiles.json", pushed[endpoint])
    names = [name.replace(",", "%2C") if endpoint == "ingest" else name for name in SERVICES]
    assert dashboard.variables.keys() == {"source", "offcpu", *MENUS}
    assert dashboard.menu("service") == sorted(names)
    assert dashboard.menu("namespace") == ["shop", "shop-2"]
    assert set(dashboard.menu("host")) > {"web.1", "web-1"}
    assert dashboard.menu("offcpu") == [TYPES[endpoint]["waits"].split(":")[0]]


@pytest.mark.parametrize("endpoint", TYPES)
def test_each_choice_selects_exactly_its_series(pushed, endpoint, tmp_path):
    ours = pushed[endpoint]
    choices = [{menu: [value]} for menu, label in MENUS.items()
               for value in sorted({each[label] for each in ours if label in each})]
    assert_panels_draw(tmp_path, ours, TYPES[endpoint], [{}, *choices], of_another_profiler(ours))


@pytest.mark.parametrize("endpoint", TYPES)
def test_each_pushed_type_has_a_graph_and_a_flame_graph(pushed, endpoint):
    dashboard = Dashboard("profiles.json", pushed[endpoint])
    drawn = {(type_id, panel["type"]) for panel in dashboard.panels
             for type_id in dashboard.profile_queries(panel, {})}
    assert drawn >= {(each["__name__"], shape) for each in pushed[endpoint]
                     for shape in ("timeseries", "flamegraph")}


def test_the_graphs_group_by_labels_that_are_pushed(pushed):
    panels = Dashboard("profiles.json", pushed["push"]).panels
    assert [panel["title"] for panel in panels] == list(PANELS)
    for panel in panels:
        _, labels = PANELS[panel["title"]]
        assert all(target["groupBy"] == labels for target in panel["targets"])
        assert any(each.keys() >= set(labels) for each in pushed["push"])


def test_a_plain_host_shows_in_full_and_no_panel_fails(pushed, tmp_path):
    """With no pod and no off-CPU profile, two menus are empty."""
    plain = [each for each in pushed["push"]
             if each["__name__"] == CPU_TYPE and "namespace" not in each]
    assert_panels_draw(tmp_path, plain, TYPES["push"])


def test_alloys_off_cpu_type_does_not_hide_the_ingested_one(pushed, tmp_path):
    assert_panels_draw(tmp_path, pushed["ingest"], TYPES["ingest"],
                       others=of_another_profiler(pushed["push"]))


def test_each_panel_of_the_daemons_selects_the_chosen_instances(tmp_path):
    instances = ["[2001:db8::1]:9460", "2:9460", "web.1:9460", "web-1:9460"]
    dashboard = Dashboard("daemons.json", [{"__name__": "smolder_build_info", "instance": instance}
                                           for instance in instances])
    assert dashboard.menu("instance") == sorted(instances)
    expected = []
    for choice in ([], instances[:1], instances[2:3], instances[::2]):
        wanted = [each for each in dashboard.series if each["instance"] in (choice or instances)]
        for panel in dashboard.panels:
            for target in panel["targets"]:
                query = dashboard.interpolate(panel, target["expr"], {"instance": choice})
                expected.append(("smolder_build_info" + re.search(r"\{.*?\}", query)[0], wanted))
    assert_results(tmp_path, dashboard.series, expected)
