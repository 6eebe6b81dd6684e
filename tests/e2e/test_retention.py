"""What is left of real loads after an hour, a day and a week, by a simulated clock."""
import os
import re
import shutil
import time
from collections import Counter

import pytest

from control_client import get
from harness import ROOT, Stacks, smolder
from real_loads import DAY, HOUR, busy, idle, make_pool, record, replay, scripts

# More than the three minutes of two cores that one file comes to hold.
GXX_SAMPLES = 20000
AGES = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
# The part of the fresh files' size that the cap leaves them.
CAPS = {"small": {"hour": 1 / 15, "day": 1 / 24, "week": 1 / 36},
        "large": {"hour": 1 / 5, "day": 1 / 8, "week": 1 / 12}}
BLOCK = 4096


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return record(tmp_path_factory.mktemp("fresh"), GXX_SAMPLES)


@pytest.fixture(scope="module")
def pool(fresh):
    return make_pool(fresh, fresh.parent / "gxx.pb.gz", "--service", "gxx")


@pytest.fixture(scope="module")
def aged(fresh, pool):
    """The daemon's own files by cap and age, each made from the one before. The host is idle
    meanwhile, so the cap falls, as the share of these files would on a busy one."""
    states = {}
    fresh_bytes = sum(path.stat().st_size for path in fresh.glob("history/*"))
    start = (int(time.time()) // DAY + 2) * DAY
    for size, caps in CAPS.items():
        state, lived = fresh, 0
        for age, seconds in AGES.items():
            state = states[size, age] = shutil.copytree(state, fresh.parent / f"{size}-{age}")
            idle_bytes = (2 + seconds // DAY) * BLOCK
            cap = int(fresh_bytes * caps[age]) + idle_bytes
            result = replay(state, cap, pool, start + lived, idle(seconds - lived))
            assert result["bytes"] <= result["max_bytes"]
            lived = seconds
    return states


def dump(state, *flags):
    return smolder("dump", "--state-dir", state, "--since", "2h", *flags).stdout


def stacks_of(state, service):
    return Stacks.parse(dump(state, "--service", service, "--by", "none", "--format", "folded"))


def shares(stacks):
    """Each function's self and total share, in points."""
    own, total, whole = Counter(), Counter(), stacks.total()
    for stack, samples in stacks.items():
        functions = stack.split(";")
        own[functions[-1]] += 100 * samples / whole
        for function in set(functions):
            total[function] += 100 * samples / whole
    return own, total


def stated_error(state, service):
    found = re.search(r"shares are right within ([\d.]+) points", dump(state, "--service", service))
    return float(found[1]) if found else 1e-9


@pytest.mark.parametrize("service", scripts())
def test_the_answers_stay(fresh, aged, service):
    before = stacks_of(fresh, service)
    assert "Thinned" not in dump(fresh, "--service", service)
    expected = shares(before)
    top = {function for column in expected for function, _ in column.most_common(20)}
    for which, state in aged.items():
        after = stacks_of(state, service)
        assert after.total() == before.total(), which
        assert after.keys() <= before.keys() and not after.matching(r"(^|;)other$"), which
        error = stated_error(state, service)
        for was, now in zip(expected, shares(after)):
            assert max(abs(was[function] - now[function]) for function in top) <= error, which


def test_a_diff_with_the_fresh_shows_only_noise(fresh, aged, tmp_path):
    dump(fresh, "-o", tmp_path / "fresh.pb.gz")
    for which, state in aged.items():
        dump(state, "-o", tmp_path / "aged.pb.gz")
        table = smolder("diff", tmp_path / "aged.pb.gz", tmp_path / "fresh.pb.gz",
                        "--max-nodes", 40).stdout
        assert "Nothing of note" in table, (which, table)
        changes = re.findall(r" [+-](\d\.\d+)(~?) ", table)
        assert len(changes) >= 40, table
        assert all(mark for change, mark in changes if float(change)), (which, table)


def test_a_larger_cap_keeps_more(fresh, aged):
    for age in AGES:
        small, large = aged["small", age], aged["large", age]
        assert len(stacks_of(small, "gxx")) < len(stacks_of(large, "gxx")) \
            < len(stacks_of(fresh, "gxx"))
        assert stated_error(small, "gxx") > stated_error(large, "gxx") > 0.01


def test_a_nearly_idle_service_outlasts_the_busy_ones(fresh, aged):
    state = aged["large", "hour"]
    assert stacks_of(state, "idle") == stacks_of(fresh, "idle") != {}
    assert "Thinned" in dump(state, "--service", "gxx")


def test_a_day_of_two_cores_loses_no_stack(pool, tmp_path):
    """At a twentieth of the size: g++ runs for 3 minutes of each hour, under a twentieth of the
    default cap. tests/bench/history.py lives the whole day."""
    hours = [idle(HOUR - 180), busy(180, cores=2)] * 24
    result = replay(tmp_path, 256 * 2**20 // 20, pool, 20000 * DAY, *hours)
    assert sum(phase["kept"] for phase in result["phases"]) == 2 * 49 * DAY // 20
    assert all(phase["has_every_stack"] for phase in result["phases"])
    assert result["max_bytes"] * 0.9 < result["bytes"] <= result["max_bytes"]


def test_memory_stays_within_the_leases(pool, tmp_path):
    """Sixteen cores, whose windows are close to the largest, merged and then thinned."""
    peaks = []
    for cap in ("256M", "256K"):
        result = replay(tmp_path / cap, cap, pool, 20000 * DAY, busy(180, cores=16), idle(HOUR))
        load = result["phases"][0]
        peaks.append(result["maintain_peak"] / result["work_floor"])
        assert load["kept"] == load["fed"] and load["read_excess"] == 0
        assert load["has_every_stack"] == (cap == "256M")
    assert 1 / 3 < max(peaks) <= 1


def test_a_long_span_is_read_from_summaries(start_daemon, tmp_path):
    """The same file of 1,200 samples, once a minute, until they take more than 64 MB."""
    minutes, start = 950, int(time.time()) - DAY
    history = tmp_path / "state/history"
    history.mkdir(parents=True)
    source = shutil.copy(next(ROOT.glob("tests/fixtures/state-2/history/0000000002-*")), tmp_path)
    for number in range(1, minutes + 1):
        since, until = ((start + 60 * minute) * 10**9 for minute in (number, number + 1))
        os.link(source, history / f"{number:010}-{number:010}-2-{since}-{until}.pb.gz")
    daemon = start_daemon("--interval", "10m")

    def report(*flags):
        return " ".join(smolder("dump", "--since", start, "--until", "1h", *flags).stdout.split())

    quick, full = report("--socket", daemon.socket), report("--socket", daemon.socket, "--full")
    assert quick == report("--state-dir", daemon.state)
    assert f"{minutes * 1200} samples" in quick and f"{minutes * 1200} samples" in full
    assert "Thinned" in quick and "--full reads every stack" in quick
    assert "Thinned" not in full and "--full" not in full
    assert "Thinned" not in report("--socket", daemon.socket, "--until", start + HOUR)
    assert "--full" in smolder("dump", "--socket", daemon.socket, "--since", start, "--until", "1h",
                               "--focus", "rare", status=1).stderr
    timeline = get(daemon, f"/v1/timeline?since={start}&until=1h").json()
    assert [step["cores"]["service0"] for step in timeline["windows"]] == [0.2041] * minutes
