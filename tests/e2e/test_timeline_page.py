"""The timeline page in a browser, against the real daemon. Its figures are checked against those
of `smolder dump`, `view` and `diff`."""
import json
import re
import shutil
import signal
import time

import pytest

from browser import PHONE, SHIFT
from busy_day import HOUR, MINUTE, PERIOD_NS, SERVE_PAGE, busy_day
from control_client import get, port_of
from harness import Stacks, free_port, smolder, wait_for
from stored_windows import save_window
from timeline_tab import TimelineTab, stacks_of_page

ODD_SERVICE = '<b>&"x"'
# Figures are shown to three places, and sent with four digits.
SHOWN = {"abs": 0.0006, "rel": 0.001}
# By the driver's program: WebDriver has a character for each key.
PAGE_UP = {"chromium": "PageUp", "firefox-esr": "\ue00e"}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    with busy_day(tmp_path_factory.mktemp("day")) as running:
        yield running


@pytest.fixture
def tab(browser, day):
    return TimelineTab(browser, day.url)


@pytest.fixture
def serve(start_daemon, browser):
    """serve(*flags) is a daemon of its own and a tab for it. A second call takes the same port."""
    port = free_port()

    def start(*flags):
        daemon = start_daemon("--listen", port, *flags, config=SERVE_PAGE)
        return daemon, TimelineTab(browser, f"http://127.0.0.1:{port_of(daemon)}/")

    return start


def in_ns(stacks):
    return {stack: samples * PERIOD_NS for stack, samples in stacks.items()}


def with_total(cores):
    return {"All services": sum(cores.values()), **cores}


@pytest.mark.every_browser
def test_chart_graph_and_downloads_have_the_figures_of_dump(tab, day, browser):
    tab.open(span="24h")
    browser.drag(tab.point_at(day.end_ms - 90 * MINUTE), tab.point_at(day.end_ms - 4 * HOUR))
    since, until = tab.place()["range"]
    assert until - since == pytest.approx(150 * MINUTE, abs=5 * MINUTE)
    expected = day.stacks(since, until)

    assert len(tab.legend()) == 31 and ODD_SERVICE in tab.legend()
    assert tab.legend() == pytest.approx(with_total(day.cores(since, until)), **SHOWN)
    assert tab.graph() == in_ns(expected)
    pprof = tab.download("pprof")
    assert re.fullmatch(r".+-cpu-\d{8}T\d{6}\.pb\.gz", pprof.name)
    assert Stacks.parse(smolder("view", pprof, "--format", "folded").stdout) == expected
    page = tab.download("HTML")
    assert page.suffix == ".html" and stacks_of_page(page.read_text()) == in_ns(expected)


def test_two_ranges_are_compared_as_diff_does(tab, day, browser, tmp_path):
    """The later one is chosen first, and is longer."""
    tab.open(span="6h", service="api")
    browser.drag(tab.point_at(day.end_ms - 110 * MINUTE), tab.point_at(day.end_ms - 50 * MINUTE))
    tab.push("#compare")
    tab.expect("#notice", "select the range to compare")
    browser.drag(tab.point_at(day.end_ms - 170 * MINUTE), tab.point_at(day.end_ms - 140 * MINUTE))
    place = tab.place()
    files = [tmp_path / "before.pb.gz", tmp_path / "after.pb.gz"]
    for file, key in zip(files, ["range", "compare"]):
        day.dump(*place[key], "--service", "api", "-o", file)
    smolder("diff", *files, "-o", tmp_path / "diff.html")
    expected = (tmp_path / "diff.html").read_text()

    assert tab.graph().matching("compile_pattern") and tab.graph("before")
    assert not tab.graph("before").matching("compile_pattern")
    assert re.search(r"Before: .*\nAfter: ", browser.text("#range"))
    page = tab.download("HTML").read_text()
    for side in ("before", "self"):
        assert tab.graph(side) == stacks_of_page(expected, side) == stacks_of_page(page, side)
    for file, label in zip(files, ["pprof before", "pprof after"]):
        assert smolder("view", tab.download(label), "--format", "folded").stdout == \
            smolder("view", file, "--format", "folded").stdout

    tab.push("#compare")
    assert "compare" not in tab.place()
    assert tab.graph() == in_ns(day.stacks(*place["range"], "--service", "api"))


def test_a_link_a_reload_and_back_keep_the_place(tab, day, browser):
    def shown():
        return (browser.evaluate("[span.value, type.value]"), tab.times(),
                browser.text("#services [aria-pressed=true] .name"),
                tab.graph() if tab.times() else browser.evaluate("!window.flame"))

    spike = day.window(4 * MINUTE)
    tab.open()
    states = [shown()]
    for step in (lambda: tab.choose("span", "1h"), lambda: browser.click(tab.point_at(spike[0], 2)),
                 lambda: tab.push_service("postgresql"), lambda: tab.choose("type", "offcpu")):
        step()
        states.append(shown())
    assert tab.place() == {"span": "1h", "range": spike, "service": "postgresql", "type": "offcpu"}
    assert states[-1][-1] == day.stacks(*spike, "--service", "postgresql", "--type", "offcpu")

    link = browser.address()
    browser.reload()
    assert tab.loaded() and shown() == states[-1]
    for state in reversed(states[:-1]):
        browser.back()
        assert tab.loaded() and shown() == state
    browser.forward()
    assert tab.loaded() and shown() == states[1]
    browser.open(link)
    assert tab.loaded() and shown() == states[-1]


def test_an_old_link_shows_its_range_and_a_damaged_one_the_defaults(tab, day, browser):
    spike = day.window(20 * HOUR)
    tab.open(range=spike)
    since, until = tab.place()["view"]
    assert since < spike[0] < spike[1] < until and until - since == 15 * MINUTE
    assert tab.legend() == pytest.approx(with_total(day.cores(*spike)), **SHOWN)

    tab.open(span="constructor", type="<b>", range="9-1", view="x", compare=(10**12, 9 * 10**12))
    assert browser.evaluate("[span.value, type.value]") == ["15m", "cpu"]
    tab.expect("#notice", "Click a spike")


@pytest.mark.parametrize("span, age, function", [
    ("6h", 3 * HOUR, "rebuild_index"), ("24h", 4 * MINUTE, "price_basket"),
    ("24h", 9 * HOUR, "print_invoices"), ("24h", 20 * HOUR, "compress_block")])
def test_a_click_on_a_spike_opens_that_spike(tab, day, browser, span, age, function):
    """The spike is narrower than a pixel, and a hand is not that steady."""
    spike = day.window(age)
    whole = day.stacks(spike[0] - 2 * MINUTE, spike[1] + 2 * MINUTE).matching(function).total()
    tab.open(span=span)
    for aside in (-2, 0, 3):
        browser.click(tab.point_at(spike[0], aside))
        since, until = tab.place()["range"]
        assert until - since <= 2 * MINUTE
        assert tab.graph().matching(function).total() >= whole * PERIOD_NS * 3 / 4
        browser.press("Escape")


def test_zooming_in_and_out(tab, day, browser):
    spike = day.window(3 * HOUR)
    tab.open(span="24h", range=spike)
    tab.push("#zoom-in")
    since, until = tab.loaded().place()["view"]
    assert since < spike[0] < spike[1] < until and until - since == 5 * MINUTE
    browser.click(tab.point_at(spike[1] + MINUTE // 2))
    assert tab.place()["range"] == (spike[1], spike[1] + MINUTE)
    browser.press("Escape")
    assert tab.legend() == pytest.approx(with_total(day.cores(since, until)), **SHOWN)

    browser.press("-")
    since, until = tab.place()["view"]
    assert until - since == 15 * MINUTE
    browser.press(*"-----")
    assert tab.place() == {"span": "24h"}


def test_the_legend_says_when_the_selection_runs_off_the_chart(tab, day, browser):
    since, until = day.window(10 * MINUTE)[0], day.window(MINUTE)[1]
    view = day.window(5 * MINUTE)[0], day.window(15_000)[1]
    tab.open(range=(since, until), view=view)
    assert "the figures above are the chart's" in browser.text("#selection")
    assert tab.legend() == pytest.approx(with_total(day.cores(*view)), **SHOWN)
    tab.choose("span", "1h")
    assert "the chart's" not in browser.text("#selection")
    assert tab.legend() == pytest.approx(with_total(day.cores(since, until)), **SHOWN)


def test_chart_and_graph_are_in_the_zone_of_the_host(tab, day, browser):
    """So a time that is copied from either selects the same window in a terminal there."""
    spike = day.window(4 * MINUTE)
    tab.open(range=spike)
    since, until = tab.times()
    assert since == time.strftime("%F %T IST", time.gmtime(spike[0] // 1000 + 19800))
    assert "times in IST" in browser.text("#state")
    assert f"{since} to {until}" in tab.graph_text()
    assert day.stacks(since, until) == day.stacks(spike[0] + 5000, spike[0] + 6000)
    ticks = browser.evaluate("timelinePage.chart.timeTicks(timelinePage.chart.view)")
    assert ticks and all(label == time.strftime("%H:%M", time.gmtime(at // 1000 + 19800))
                         for at, label in ticks if ":" in label)


def test_waits_are_charted_as_the_graph_counts_them(tab, day, browser):
    spike = day.window(4 * MINUTE)
    tab.open(range=spike, type="offcpu")
    assert tab.legend() == {"All services": 6, "postgresql": 6}
    assert "--" not in tab.graph_text()
    tab.push("#idle")
    assert tab.loaded().legend() == {"All services": 10, "postgresql": 6, "nginx": 4}
    assert tab.graph() == day.stacks(*spike, "--type", "offcpu")
    tab.choose("type", "waits")
    assert tab.legend() == {"All services": 64, "postgresql": 60, "nginx": 4}
    assert tab.graph().total() == 64 * 15


def test_memory_growth_is_charted_and_drawn_in_bytes(serve, cgroup, build):
    daemon, tab = serve("--memory-growth", "--interval", "1s")
    began_ms = time.time_ns() // 10**6
    cgroup.child("shop.service").start(build("hoard.c"), "leak", 20).wait()
    faulted = daemon.dump("--type", "faulted")
    time.sleep(1.5)
    tab.open(range=(began_ms - 1000, time.time_ns() // 10**6), type="faulted")
    assert tab.graph().total() == faulted.total() == pytest.approx(220e6, rel=0.05)
    assert 10 < tab.legend()["shop"] < 220
    assert tab.browser.evaluate("timelinePage.chart.unit") == "MiB/s"


def test_the_keyboard_gets_the_values_and_escape_clears(tab, day, browser):
    spike, before = day.window(4 * MINUTE), day.window(4 * MINUTE + 15_000)
    tab.open(view=(spike[0] - 10 * MINUTE, spike[1] + 30_000))
    browser.evaluate("chart.focus()")
    browser.press("End", PAGE_UP[browser.PROGRAM])
    cores = day.cores(*spike)
    title, *lines = browser.text("#tooltip[role=status]").split("\n")
    assert float(re.search(r"([\d.]+) cores", title)[1]) == \
        pytest.approx(sum(cores.values()), **SHOWN)
    assert lines[0] == "checkout" and float(lines[1]) == pytest.approx(cores["checkout"], **SHOWN)
    assert tab.legend() == pytest.approx(with_total(cores), **SHOWN)

    browser.press("ArrowLeft", modifiers=SHIFT)
    browser.press("Enter")
    assert tab.place()["range"] == (before[0], spike[1])
    assert tab.graph() == in_ns(day.stacks(before[0], spike[1]))
    browser.press("c", "Home", "Enter")
    assert tab.graph("before")
    browser.press("ArrowRight", "Escape")
    assert set(tab.place()) == {"view"} and browser.evaluate("!window.flame")
    assert browser.text("#selection") == browser.text("#tooltip") == ""


def test_it_says_what_matches_nothing(tab, day, browser):
    tab.open(range=day.window(MINUTE), service="no--such <i>")
    for where in ("#blank", "#notice"):
        wait_for(lambda: "matches the service “no--such <i>”" in browser.text(where), where)
    tab.push_service("All services")
    assert tab.graph() and browser.text("#blank") == ""

    old = day.window(20 * HOUR)
    tab.open(range=old, type="offcpu")
    for where in ("#blank", "#notice"):
        tab.expect(where, "Off-CPU time was not recorded")

    gap = day.end_ms - 12 * HOUR - 20 * MINUTE
    tab.open(range=(gap, gap + MINUTE), view=(gap, gap + 5 * MINUTE))
    tab.expect("#blank", "no data in this span. The history runs from .* IST to .* IST")
    tab.expect("#notice", "There is no data from .* with a gap there")
    browser.click(browser.point_in("#plot", down=30))
    tab.expect("#notice", "no data there")


def test_thirty_services_are_readable_on_a_desktop_and_on_a_phone(tab, day, browser):
    overflows = "(box => [box.scrollWidth > box.clientWidth, box.scrollHeight > box.clientHeight])"
    spike = day.window(20 * HOUR)
    tab.open(span="24h")
    assert browser.evaluate(f"{overflows}(services)") == [False, False]
    colours = dict(browser.evaluate(
        "[...services.children].map((each) => [each.title, each.firstChild.style.background])"))
    assert [name for name in colours if colours[name] == colours["backup"]] == ["backup"]
    browser.hover(tab.point_at(spike[0]))
    assert browser.text("#tooltip dt") == "backup"

    browser.resize(*PHONE)
    browser.tap(tab.point_at(spike[0], 7))
    assert tab.graph().matching("compress_block")
    assert not browser.evaluate(f"{overflows}(document.documentElement)")[0]


@pytest.mark.every_browser
def test_the_graph_takes_the_theme_and_keeps_its_choices_in_the_address(tab, day, browser):
    def choices():
        return tab.in_graph("""[inner.querySelector("#reverse").ariaPressed,
                                inner.querySelector("#zoomed").textContent.split(":")[0]]""")

    tab.open("dark")
    browser.click(tab.point_at(day.window(4 * MINUTE)[0], 2))
    assert tab.in_graph("inner.documentElement.dataset.theme") == "dark"
    tab.push("#theme")
    assert tab.in_graph("inner.documentElement.dataset.theme") == "light"

    fresh = choices()
    browser.click(browser.point_in("#flame", down=5))
    browser.press("r", "ArrowDown")
    assert tab.in_graph("inner.querySelector('#tooltip strong').innerText") == "checkout"
    browser.press("ArrowDown", "Enter")
    assert choices() == ["true", "price_basket"], "a service stays above its reversed stacks"
    browser.back()
    assert choices() == ["true", fresh[1]]
    browser.forward()
    browser.reload()
    assert tab.loaded() and choices() == ["true", "price_basket"]

    tab.push_service("checkout")
    assert choices() == fresh
    browser.back()
    assert choices() == ["true", "price_basket"]
    browser.click(browser.point_in("#flame", down=5))
    browser.press("Escape")
    assert choices() == ["true", fresh[1]]
    browser.press("Escape")
    assert tab.place() == {} and browser.evaluate("!window.flame")


def test_a_window_that_was_cut_short_makes_no_false_spike(serve, browser, tmp_path):
    start = int(time.time()) - 100
    save_window(tmp_path, 1, start, 15, 150)
    save_window(tmp_path, 2, start + 15, 0.01, 3)
    save_window(tmp_path, 3, start + 40, 0.01, 3)
    daemon, tab = serve("--interval", "10m")
    tab.open()
    assert browser.evaluate("timelinePage.chart.series.peak") == pytest.approx(1.53 / 15.01, 0.01)

    # No test can ask at the very moment when a window opens, so this is the answer of that moment.
    windows = get(daemon, "/v1/timeline?since=1h").json()["windows"]
    assert [window.get("open") for window in windows] == [None, None, None, True]
    windows[-1].update(duration_ms=10, cores={"busy": 2})
    assert browser.evaluate(f"""new TimelineSeries(
        {json.dumps(windows)}, {{ since: 0, until: Infinity }}, null).peak""") < 0.11


def test_it_names_the_cpus_left_out_but_no_flag(serve, browser, tmp_path):
    start = int(time.time()) - 200
    save_window(tmp_path, 1, start, 60, 10, left_out=[2, 3, 8191, 8192, 2**40])
    save_window(tmp_path, 2, start + 60, 60, 10, left_out=[4, 6])
    save_window(tmp_path, 3, start + 120, 60, 0, left_out=[4])
    _, tab = serve()
    tab.open(range=(start * 1000, (start + 60) * 1000))
    assert "left out: 2-4,6,8191)" in browser.text("#state")
    assert "Not sampled: isolated CPUs 2-3,8191, for all" in tab.graph_text()
    assert "--" not in tab.graph_text()
    browser.click(tab.point_at((start + 150) * 1000))
    tab.expect("#notice", "Outside isolated CPU 4, .*nothing ran")


def test_a_new_daemon_has_no_data_yet_and_then_shows_what_runs(serve, browser, build, cgroup,
                                                               tmp_path):
    """The windows of 10 minutes never close, so the chart is of the open one."""
    daemon, tab = serve("--interval", "10m")
    tab.open(span="24h")
    words = browser.text("#blank")
    is_young = get(daemon, "/v1/timeline").json()["windows"][0]["duration_ms"] < 5000
    assert words.startswith("No data yet" if is_young else ("No data yet", "Nothing ran"))

    cgroup.start(shutil.copy(build("chain.c"), tmp_path / "<b>&\x1b[2J"), 600)
    tab.expect("#services", "<b>&")
    assert browser.text("#blank") == ""
    browser.click(browser.point_in("#plot", 0.995))
    assert tab.graph().matching("main;a;b;c")


def test_the_graph_of_an_open_window_is_whole_once_that_closes(serve, browser, build, cgroup):
    cgroup.start(build("chain.c"), 600)
    daemon, tab = serve("--interval", "5s")
    now = get(daemon, "/v1/history").json()["now_ms"]
    tab.open(range=(now, now + 1), graph="search=main")

    def stored():
        return get(daemon, f"/v1/profile?since={now}&until={now + 1}&format=html").text

    wait_for(lambda: get(daemon, "/v1/history").json()["newest_ms"], "the window's end")
    whole = stacks_of_page(stored())
    wait_for(lambda: tab.graph() == whole, "the whole window's graph")
    assert whole.matching("main;a;b;c")
    assert tab.in_graph("inner.getElementById('search').value") == "main"


def test_a_live_chart_gains_each_window_once(serve, browser, build, cgroup):
    """The page asks only for the newest windows, and joins them to those that it has."""
    cgroup.start("sh", "-c", f"while :; do {build('chain.c')} 0.05; sleep 0.05; done")
    daemon, tab = serve("--interval", "1s", "--off-cpu")
    tab.open(span="5m", type="offcpu", idle="yes")

    def closed():
        return browser.evaluate("timelinePage.feed.windows.filter((each) => !each.open)")

    for _ in range(2):
        count = len(closed())
        wait_for(lambda: len(closed()) > count, "another window")
    shown = closed()
    stored = get(daemon, "/v1/timeline?since=5m&type=offcpu&show-idle").json()["windows"]
    assert shown == stored[:len(shown)] and any(each["rates"] for each in shown)


def test_it_says_when_the_daemon_is_down_or_hung_and_recovers(serve, browser, tmp_path):
    """On the longest span, whose windows are read least often."""
    start = int(time.time()) - 7200
    for number in (1, 2):
        save_window(tmp_path, number, start + 1800 * number, 900, 100 * number)
    daemon, tab = serve()
    tab.open(span="24h")

    daemon.stop(signal.SIGKILL)
    tab.expect("#trouble", "cannot be reached.*keeps trying")
    browser.click(tab.point_at((start + 2250) * 1000))
    tab.expect("#notice", "cannot be reached")
    daemon, _ = serve()
    assert tab.graph().total() == 100 * 10**7
    tab.expect("#trouble", "^$")

    daemon.process.send_signal(signal.SIGSTOP)
    browser.click(tab.point_at((start + 4050) * 1000))
    for where in ("#trouble", "#notice"):
        tab.expect(where, "it is hung")
    daemon.process.send_signal(signal.SIGCONT)
    assert tab.graph().total() == 200 * 10**7
    tab.expect("#trouble", "^$")
