"""/v1/diff, /v1/history and /v1/timeline, as a script would use them."""
import os
import time

import pytest

from busy_day import SERVE_PAGE
from control_client import get
from harness import KNOWN_TYPES, smolder, wait_for
from stored_windows import save_window
from test_query_memory import LIMIT, PERIOD, STACKS, page_data, peak_bytes
from test_query_memory import daemon as deep_daemon  # noqa: F401
from timeline_tab import stacks_of_page

# The clocks go back at this Unix time, from 03:00 CEST to 02:00 CET.
ZONE, FALL_BACK = "CET-1CEST,M3.5.0,M10.5.0/3", 1761440400
BEFORE = f"before-since={FALL_BACK - 60}&before-until={FALL_BACK}"
AFTER = f"since={FALL_BACK}&until={FALL_BACK + 120}"


def test_a_difference_the_zones_and_the_refusals(start_daemon, tmp_path):
    save_window(tmp_path, 1, FALL_BACK - 60, 60, 100)
    save_window(tmp_path, 2, FALL_BACK, 120, 900)
    daemon = start_daemon(env={"TZ": ZONE})
    around = ("diff", "--socket", daemon.socket, "--around", FALL_BACK, "-d", "2m")
    for query, flags in [("", ()), ("&format=json", ("--format", "json")),
                         ("&format=folded&reverse", ("--format", "folded", "--reverse"))]:
        assert get(daemon, f"/v1/diff?{BEFORE}&{AFTER}{query}").text == \
            smolder(*around, *flags, env={"TZ": ZONE}).stdout

    assert get(daemon, f"/v1/timeline?since=@1&until={FALL_BACK + 1}").json()["zones"] == [
        {"since_ms": (FALL_BACK - 60) * 1000, "offset_seconds": 7200, "name": "CEST"},
        {"since_ms": FALL_BACK * 1000, "offset_seconds": 3600, "name": "CET"}]
    for query, key, rates in [("", "cores", {"busy": 0.075}), ("&type=offcpu", "rates", None),
                              ("&type=samples", "rates", {"busy": 7.5})]:
        assert get(daemon, f"/v1/timeline?{AFTER}{query}").json()["windows"] == \
            [{"start_ms": FALL_BACK * 1000, "duration_ms": 120_000, key: rates}]

    for route, status, words in [
            (f"diff?{AFTER}", 400, "before-since"),
            (f"diff?{BEFORE}&{AFTER}&format=pprof", 400, "a difference can be shown as"),
            (f"diff?before-since=soon&{AFTER}", 400, "not a time"),
            (f"diff?before-until=2020-01-01&{AFTER}", 404, "before: there is no data"),
            (f"diff?{BEFORE}&until=2020-01-01", 404, "after: there is no data"),
            (f"diff?{BEFORE}&{AFTER}&service=nobody", 404, "busy"),
            ("timeline?type=longest_wait", 404, KNOWN_TYPES)]:
        answer = get(daemon, f"/v1/{route}")
        assert answer.status == status and words in answer.text, route


def test_either_side_of_a_difference_may_be_the_open_window(start_daemon, cgroup, build, tmp_path):
    save_window(tmp_path, 1, FALL_BACK, 120, 900)
    daemon = start_daemon("--interval", "10m")
    cgroup.start(build("chain.c"), 600)
    wait_for(lambda: daemon.dump().matching("main;a;b;c"), "a stack of the open window")
    for query, side in [(f"before-until={FALL_BACK + 60}", "self"),
                        (f"before-since=1m&{AFTER}", "before")]:
        page = get(daemon, f"/v1/diff?format=html&{query}").text
        assert stacks_of_page(page, side).matching("main;a;b;c")


def test_a_difference_of_deep_stacks_is_thinned_to_fit(deep_daemon):  # noqa: F811
    """The sides share no node, so that the profile of both is as large as it can be."""
    split = get(deep_daemon, "/v1/timeline?since=1h").json()["windows"][1]["start_ms"]
    route = f"/v1/diff?before-since=1h&before-until={split}&since={split}&until=1m"
    assert get(deep_daemon, f"{route}&format=json").json()["rows"]
    answer = get(deep_daemon, f"{route}&reverse&format=html&max-nodes=9999999")
    assert peak_bytes(deep_daemon) < LIMIT
    assert answer.headers["Smolder-Caveats"].startswith("Before: Thinned to an effective ")
    for side in ("before", "self"):
        assert sum(page_data(answer)[side]) == pytest.approx(2 * STACKS * PERIOD, 1e-6)


@pytest.mark.parametrize("config, status", [("", 404), (SERVE_PAGE, 200)], ids=["metrics", "page"])
def test_the_extent_of_the_history_and_who_is_told(start_daemon, tmp_path, config, status):
    save_window(tmp_path, 1, FALL_BACK, 120, 900)
    daemon = start_daemon("--listen", "0", "--interval", "10m", config=config,
                          env={"TZ": "IST-5:30"})
    earliest = time.time_ns() // 10**6
    held = get(daemon, "/v1/history").json()
    now = held.pop("now_ms")
    assert earliest <= now <= time.time_ns() // 10**6
    assert held == {"host": os.uname().nodename, "oldest_ms": FALL_BACK * 1000,
                    "newest_ms": (FALL_BACK + 120) * 1000,
                    "zone": {"since_ms": now, "offset_seconds": 19800, "name": "IST"}}
    for route in ("/v1/history", f"/v1/diff?before-until={FALL_BACK + 60}&{AFTER}"):
        assert get(daemon, route, tcp=True).status == status
