"""Queries that would be far larger than the daemon's memory limit, against the real daemon."""
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from control_client import get, send
from harness import Stacks
from pprof_writer import Writer, field, message, varint

WINDOWS, STACKS, DEPTH, PERIOD = 3, 2500, 400, 10**7
LIMIT = 64 << 20


def deep_window(start):
    """Stacks that differ only in their leaves, so that reversed they share no node."""
    window = Writer(start=start)
    window.body += field(13, window.string("smolder-history 1")) + field(1000, 1)
    callers = b"".join(varint(window.location(f"level_{n}", "")) for n in range(DEPTH))
    service = message(window.string("service_name"), window.string("deep"))
    leaves = [window.location(f"leaf_{start}_{n}", "") for n in range(STACKS)]
    window.body += b"".join(
        field(2, message(varint(leaf) + callers, varint(1) + varint(PERIOD), service))
        for leaf in leaves)
    return window


@pytest.fixture
def daemon(start_daemon, tmp_path):
    history = tmp_path / "state/history"
    history.mkdir(parents=True)
    for number in range(1, WINDOWS + 1):
        start = int(time.time()) - 600 + 10 * number
        deep_window(start).save(
            history / f"{number:010}-{number:010}-0-{start * 10**9}-{(start + 10) * 10**9}.pb.gz")
    return start_daemon()


def peak_bytes(daemon):
    """As the limit counts them."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    peak, files, shared = (int(re.search(rf"{key}:\s+(\d+)", status)[1]) << 10
                           for key in ("VmHWM", "RssFile", "RssShmem"))
    cost = daemon.status()["cost"]
    assert cost["memory_limit_bytes"] == LIMIT
    return peak - files - shared + cost["bpf_map_bytes"] + cost["symbolizer_bytes"]


def page_data(answer):
    assert answer.status == 200, answer.text
    return json.loads(re.search(r'(?s)id="profile"[^>]*>(.*?)</script>', answer.text)[1])


def test_a_reversed_page_of_deep_stacks_is_thinned_to_fit(daemon):
    answer = get(daemon, "/v1/profile?since=1h&reverse&format=html&max-nodes=9999999")
    assert peak_bytes(daemon) < LIMIT
    page = page_data(answer)
    assert sum(page["self"]) == WINDOWS * STACKS * PERIOD
    assert "other" not in page["strings"] and len(page["self"]) > 50_000
    assert answer.headers["Smolder-Caveats"].startswith("Thinned to an effective ")
    assert answer.headers["Smolder-Caveats"] in page["notes"]


def test_what_fits_is_not_thinned(daemon):
    answer = get(daemon, "/v1/profile?since=1h&format=folded")
    assert len(Stacks.parse(answer.text)) == WINDOWS * STACKS
    assert "Smolder-Caveats" not in answer.headers


@pytest.mark.alone
def test_every_client_at_once(daemon):
    """They take turns. On a slow machine the last may be refused, after their full wait."""
    def ask(route):
        began = time.monotonic()
        answer = get(daemon, route)
        assert answer.status == 200 or (answer.status == 429 and time.monotonic() - began > 20)
        return answer

    routes = ["/v1/profile?since=1h&reverse&format=html", "/v1/profile?since=1h&reverse",
              "/v1/profile?since=1h&format=top&focus=leaf", "/v1/timeline?since=1h",
              "/v1/windows?since=1h"] * 3
    with ThreadPoolExecutor(len(routes)) as pool:
        answers = list(pool.map(ask, routes))
    assert peak_bytes(daemon) < LIMIT
    totals = {sum(page_data(answer)["self"]) for answer in answers[::5] if answer.status == 200}
    assert totals == {WINDOWS * STACKS * PERIOD}


def test_clients_that_do_not_read_hold_no_memory(daemon):
    route = "/v1/profile?since=1h&reverse&format=folded"
    with ExitStack() as clients:
        stalled = [clients.enter_context(closing(send(daemon, route))).getresponse()
                   for _ in range(6)]
        assert [response.status for response in stalled] == [200] * 6
        assert daemon.status()["cost"]["anonymous_bytes"] < LIMIT / 6
        for response in stalled:
            assert Stacks.parse(response.read().decode()).total() == WINDOWS * STACKS
    assert peak_bytes(daemon) < LIMIT


def test_an_answer_needs_no_disk(daemon, tmp_path):
    route = "/v1/self-memory?format=html"
    daemon.state.rename(tmp_path / "gone")
    assert "[unattributed]" in page_data(get(daemon, route))["strings"]


def test_a_reversed_capture_of_stacks_that_never_repeat(daemon, cgroup, build):
    cgroup.start(build("random_tree.c"), 60, 600)
    page = page_data(get(daemon, "/v1/capture?duration=3s&frequency=5000&reverse&format=html"))
    assert "left" in page["strings"]
    assert peak_bytes(daemon) < LIMIT
