"""--time: calls of known numbers and lengths."""
import json
import math
import re
import statistics

import pytest
from pytest import approx

import services
from harness import WORKLOADS, Stacks, run, smolder, wait_for
from memory_meter import MIB, MemoryMeter
from on_request import OnRequest
from timed_calls import ODD_WAYS, Calls

US = 1000


@pytest.fixture(scope="module")
def timed(build):
    return build("timed.cc", "-g", "-foptimize-sibling-calls", compiler="g++")


@pytest.fixture(scope="module")
def timed_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "timed"
    run("go", "build", "-ldflags=-s -w", "-o", program, WORKLOADS / "timed.go")
    return program


def time_calls(folder, names, *command):
    """The command's own output is in `.result`, and the capture at `.path`."""
    path = folder / "calls.pb.gz"
    result = smolder("record", *(f"--time={name}" for name in names), "-o", path, "--", *command)
    calls = Calls(smolder("view", path, "--format", "json").stdout)
    calls.result, calls.path = result, path
    return calls


def percentile(lengths, percent):
    return sorted(lengths)[math.ceil(len(lengths) * percent / 100) - 1]


def assert_agrees_with_own_clock(row, said):
    """A call lasts no less than its own clock says, and no more than its caller's."""
    inside, outside = zip(*(map(int, line.split()) for line in said.splitlines()))
    assert (row["calls"], row["no_return"], row["no_entry"]) == (len(inside), 0, 0)
    figures = {"p50_ns": lambda each: percentile(each, 50), "mean_ns": statistics.mean,
               "p90_ns": lambda each: percentile(each, 90), "total_ns": sum,
               "p99_ns": lambda each: percentile(each, 99), "max_ns": max}
    for name, figure in figures.items():
        assert 0.95 * figure(inside) <= row[name] <= 1.05 * figure(outside), name
    assert row["p50_ns"] == approx(percentile(inside, 50), rel=0.05)
    assert sum(bar["calls"] for bar in row["histogram"]) == len(inside)


def test_known_lengths_and_the_callers_of_the_slowest(timed, tmp_path):
    calls = time_calls(tmp_path, ["known"], timed, "lengths", 500)
    assert_agrees_with_own_clock(calls["known"], calls.result.stdout)
    assert ["measure", "rare_caller"] in [each["callers"][:2] for each in calls["known"]["slowest"]]

    report = smolder("view", calls.path).stdout
    assert re.search(r"CALLS +TOTAL +SELF +MEAN +P50 +P90 +P99 +LONGEST  FUNCTION\n"
                     r" +500 .*  known\n", report), report
    assert re.search(r"200.0 us +500.0 us +\d+  #{40}\n", report)
    assert "measure < rare_caller < lengths < main" in report
    assert "The probes were hit 1000 times" in report


def test_go_with_stacks_that_grow_and_goroutines_that_change_threads(timed_go, tmp_path):
    calls = time_calls(tmp_path, ["main.known", "main.(*Ledger).panics", "main.recovers"], timed_go)
    stacks, threads = map(int, re.search(r"moved (\d+) (\d+)", calls.result.stderr).groups())
    assert stacks > 100 and threads > 10
    assert_agrees_with_own_clock(calls["main.known"], calls.result.stdout)
    assert calls.counts()["main.recovers"] == (500, 0, 0)
    assert calls.counts()["main.(*Ledger).panics"] == (250, 250, 0)


def test_rust(tmp_path):
    run("/usr/bin/rustc", "-O", "-o", tmp_path / "timed", WORKLOADS / "timed.rs")
    calls = time_calls(tmp_path, ["*::settle"], tmp_path / "timed")
    assert calls.counts() == {"timed::Ledger::settle": (100, 0, 0)}
    assert calls["timed::Ledger::settle"]["p50_ns"] == approx(300 * US, rel=0.05)


def test_nested_calls_make_a_tree_under_process_and_thread(timed, tmp_path):
    calls = time_calls(tmp_path, ["shop::*"], timed, "nested")
    checkout, price = "shop::Cart::checkout", "shop::Cart::price"
    assert {path: (row["scope"], row["calls"]) for path, row in calls.paths.items()} == {
        (checkout,): ("timed / shopper", 200), (checkout, price): ("timed / shopper", 400),
        (price,): ("timed / shopper", 200)}
    assert calls[checkout]["self_ns"] == \
        calls[checkout]["total_ns"] - calls.paths[checkout, price]["total_ns"]
    assert calls[price]["p50_ns"] == approx(200 * US, rel=0.05)

    stacks = Stacks.parse(smolder("view", calls.path, "--format", "folded").stdout)
    assert stacks.matching(f";start_thread;shopper;{checkout}").total() == \
        calls[checkout]["total_ns"]
    by_thread = json.loads(smolder("view", calls.path, "--by", "tid", "--format", "json").stdout)
    assert [row["calls"] for row in by_thread["paths"] if row["function"] == checkout] == [100, 100]
    for format in "html", "svg", "tree":
        assert checkout in smolder("view", calls.path, "--format", format).stdout


def test_a_diff_names_what_has_slowed(timed, tmp_path):
    for name, count in ("before", 1), ("after", 200):
        smolder("record", "--time", "known", "-o", tmp_path / f"{name}.pb.gz", "--", timed,
                "lengths", count)
    report = smolder("diff", tmp_path / "before.pb.gz", tmp_path / "after.pb.gz").stdout
    assert re.search(r"CALLERS\n.*\+[\d.]+ m?s .*  known", report), report


@pytest.mark.parametrize("compiler, flags", [("g++", "-O2"), ("g++", "-O0"),
                                             ("g++", "-fcf-protection"), ("clang++", "-O2")])
def test_each_odd_way_to_end_is_counted_rightly_or_as_unpaired(build, tmp_path, compiler, flags):
    program = build("timed.cc", "-foptimize-sibling-calls", flags, compiler=compiler)
    calls = time_calls(tmp_path, ODD_WAYS, program, "odd_ways", 40)
    assert calls.counts() == ODD_WAYS

    # A call that was paired with a later return would include a pause of 5 ms.
    for name in "jumps_out", "throws", "ends_thread":
        assert calls[name]["p50_ns"] < 100 * US, name
    assert calls["tail_only"]["total_ns"] >= calls["tail_start"]["total_ns"] > 40 * 285 * US
    assert calls["tail_start"]["self_ns"] == \
        calls["tail_start"]["total_ns"] - calls["tail_end"]["total_ns"]
    assert calls["tail_to_library"]["p50_ns"] > 100 * US
    assert calls["recurses"]["total_ns"] == calls["recurses"]["self_ns"]
    assert [calls.paths[("recurses",) * depth]["calls"] for depth in range(1, 6)] == [40] * 5
    assert "Unpaired, with no return: 62." in smolder("view", calls.path).stdout


def test_a_tail_call_through_a_pointer_is_paired_once_its_caller_is_known(timed, tmp_path):
    calls = time_calls(tmp_path, ["tail_by_pointer"], timed, "by_pointers")
    assert calls.counts() == {"tail_by_pointer": (98, 2, 0)}
    assert calls["tail_by_pointer"]["p50_ns"] == approx(200 * US, rel=0.1)


def test_a_child_gets_probes_too(timed, tmp_path):
    calls = time_calls(tmp_path, ["known"], timed, "forks")
    assert calls.counts() == {"known": (101, 0, 0)}
    assert any("a moment late (1 in all)" in note for note in calls.report["notes"])


def test_a_call_that_began_before_the_capture_is_unpaired(start_daemon, cgroup, timed):
    daemon = start_daemon()
    workload = OnRequest(cgroup, timed, "lengths", 1)
    calls = Calls(daemon.capture_during(workload, "--time", "read", "-p", workload.pid,
                                        "--format", "json"))
    assert calls.counts() == {"read": (0, 1, 1)}


@pytest.mark.parametrize("limits", ["", "kernel-counts=4", "ring=4K\nkernel-counts=1",
                                    "stack-store=2K"])
def test_no_call_is_lost_with_tiny_tables_or_across_windows(start_daemon, cgroup, timed, limits):
    daemon = start_daemon("--interval", "200ms", config=f"[limits]\n{limits}\n")
    workload = OnRequest(cgroup, timed, "many_stacks", 1000)
    calls = Calls(daemon.capture_during(workload, "--time", "known", "--time", "recurses", "-p",
                                        workload.pid, "--format", "json"))
    assert sum(map(sum, calls.counts().values())) == 1000 + 300
    if limits:
        assert "[overflow]" in calls
    else:
        assert calls.counts() == {"known": (1000, 0, 0), "recurses": (300, 0, 0)}


def test_many_deep_stacks_and_lengths_fit_unthinned(start_daemon, cgroup, timed):
    daemon = start_daemon()
    workload = OnRequest(cgroup, timed, "many_lengths", 5000)
    with MemoryMeter(daemon.process.pid) as meter:
        calls = Calls(daemon.capture_during(workload, "--time", "known", "-p", workload.pid,
                                            "--format", "json"))
    assert calls.counts() == {"known": (5000, 0, 0)}
    assert not any("hinned" in note for note in calls.report["notes"])
    assert meter.peak <= 64 * MIB


def test_a_command_of_redis_beside_its_own_statistics(start_daemon, cgroup, tmp_path):
    """Its own include the probes' cost, so a call must take a few milliseconds."""
    daemon = start_daemon()
    socket = tmp_path / "redis"
    redis = cgroup.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                         "--enable-debug-command", "local", "--latency-tracking-info-percentiles",
                         50, 90, 99, **services.QUIET)

    def ask(*words, **options):
        return run("redis-cli", "-s", socket, *words, **options)

    def load():
        ask("config", "resetstat")
        ask("-r", 200, "keys", "none*")

    wait_for(lambda: ask("ping", status=None).returncode == 0, "redis")
    ask("debug", "populate", 150000)
    row = Calls(daemon.capture_during(load, "--time", "keysCommand", "-p", redis.pid, "--format",
                                      "json"))["keysCommand"]
    own = {name: float(value) for line in ask("info", "commandstats", "latencystats").stdout.split()
           if "_keys:" in line for name, value in re.findall(r"(\w+)=([\d.]+)", line)}
    print(row, own)
    assert row["calls"] == own["calls"] == 200
    assert row["total_ns"] == approx(own["usec"] * US, rel=0.05)
    for name in "p50", "p90", "p99":
        assert row[f"{name}_ns"] == approx(own[name] * US, rel=0.05), name


def refusal(name, *command):
    result = smolder("record", "--time", name, "--", *command, status=1)
    assert not result.stdout, "the command has run"
    return result.stderr


def test_a_name_that_cannot_be_timed_is_refused_with_the_nearest(timed, timed_go):
    assert refusal("knwon", timed, "hot").endswith('matches "knwon". Nearest: known.\n')
    assert "Nearest: shop::Cart::price." in refusal("price(int)", timed, "hot")
    assert "has been inlined" in refusal("always_inlined", timed, "hot")
    assert "has been inlined" in refusal("main.tiny", timed_go)
    assert "Nearest: main.(*Ledger).panics" in refusal("main.Ledger.panics", timed_go)
    assert "one of several functions" in refusal("memcpy", timed, "hot")
    assert "Functions in Python are interpreted" in refusal("remember", "/usr/bin/python3", "-V")
    assert "no malloc to probe" in smolder("record", "--alloc", "--", timed_go, status=1).stderr
