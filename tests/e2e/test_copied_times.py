"""A time that smolder has printed, given back to it, selects the windows that it stood for."""
import re
import time

import pytest

from control_client import get
from harness import smolder
from stored_windows import save_window

MOMENT = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+"
# The clocks go back at this Unix time, from 03:00 CEST to 02:00 CET.
ZONE, FALL_BACK = "CET-1CEST,M3.5.0,M10.5.0/3", 1761440400


def save_windows(folder, start, seconds):
    for number in range(1, 6):
        save_window(folder, number, start + (number - 1) * seconds, seconds, 100)


def dump(source, *flags):
    return smolder("dump", *source, *flags, env={"TZ": ZONE}).stdout


def numbers_in(folded):
    return [int(number) for number in re.findall(r"window_(\d+)", folded)]


def selected(source, since, until):
    return numbers_in(dump(source, "--since", since, "--until", until, "--format", "folded"))


@pytest.mark.parametrize("seconds", [1, 15])
@pytest.mark.parametrize("start", [1700000000, 1700000000.001, 1700000000.999, FALL_BACK - 30.4])
def test_times_from_the_table_and_from_a_heading(tmp_path, start, seconds):
    save_windows(tmp_path, start, seconds)
    source = ("--state-dir", tmp_path / "state")
    table = dump(source, "--since", "@1", "--format", "timeline")
    starts = re.findall(f"(?m)^{MOMENT}", table.split("START")[1])
    assert len(starts) == 5
    for number, (since, until) in enumerate(zip(starts, starts[1:]), 1):
        assert selected(source, since, until) == selected(source, since, since) == [number]

    heading = dump(source, "--since", starts[1], "--until", starts[3])
    assert f"({1 / seconds:.3f} cores)" in heading
    assert selected(source, *re.search(f"({MOMENT}) to ({MOMENT})", heading).groups()) == [2, 3]


def test_the_daemon_selects_alike_and_takes_the_milliseconds_of_its_json(start_daemon, tmp_path):
    start = int(time.time()) - 600
    save_windows(tmp_path, start + 0.4567, 15)
    daemon = start_daemon()
    source = ("--socket", daemon.socket)

    def served(since, until):
        route = f"/v1/profile?format=folded&since={since}&until={until}"
        return numbers_in(get(daemon, route).text)

    window = get(daemon, "/v1/timeline?since=1h").json()["windows"][1]
    for span, numbers in [
            ((start + 15, start + 30), [2]),
            ((window["start_ms"], window["start_ms"] + window["duration_ms"]), [2]),
            # These are not cut: they do name a moment of the first window.
            ((start + 14, start + 30), [1, 2]),
            ((f"{start + 15}.0", start + 30), [1, 2]),
            (((start + 15) * 1000, start + 30), [1, 2])]:
        assert selected(source, *span) == served(*span) == numbers, span


def test_a_window_that_was_cut_short_shares_a_row_of_the_table(tmp_path):
    save_window(tmp_path, 1, 1700000000, 15, 150)
    save_window(tmp_path, 2, 1700000015, 0.01, 3)
    table = dump(("--state-dir", tmp_path / "state"), "--since", "@1", "--format", "timeline")
    assert re.findall(rf"(?m)^{MOMENT} +\S+ s +(\S+)", table) == ["0.102"]
