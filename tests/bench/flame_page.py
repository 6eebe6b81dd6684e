#!/usr/bin/python3
"""Frame times of the flame graph page from 1,000 to 1,000,000 nodes, in headless Chromium.

Each action is timed up to the end of its drawing, with the canvas forced to finish painting. The
peer is the same page at the smaller size: a frame's cost should follow the window, not the profile.
"""
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from chromium import Chromium  # noqa: E402
from harness import smolder  # noqa: E402

ROUNDS = 30
# Scripts that may use `i`, the round, and `somewhere()`, a box a few rows down.
ACTIONS = {
    "hover": "page.point(somewhere(), {x: 500, y: 300})",
    "scroll": "graph.pane.scrollTop = i * 7",
    "zoom": "page.zoom(i % 2 ? graph.tree.root : somewhere())",
    "search": "page.choose({search: `function_${i}`}, 'typing')",
    "pattern": "page.choose({search: `n_${i}.*7$`}, 'typing')",
    "reverse": "page.reverse()",
    "table": "page.choose({table: i % 2 === 0})",
}
MEASURE = """(async () => {
    const page = flamePage, {graph} = page, times = [];
    page.address.write = () => {}; // Chromium throttles a page that changes its address this often
    graph.frameRequested = true; // so that the only frames drawn are the timed ones
    for (let i = 0; i < %d; i++) {
        const somewhere = () => [0, 1, 2].reduce((box) => graph.tree.childAt(
            box, box.left + box.total.width * (i * 0.37 %% 1)) || box, graph.tree.root);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        const start = performance.now();
        %s;
        graph.finishZoom();
        graph.draw();
        graph.canvas.getContext("2d").getImageData(0, 0, 1, 1);
        times.push(performance.now() - start);
    }
    page.undo();
    return times;
})()"""


def bushy_stacks(nodes: int) -> list[str]:
    """A tree some 30 deep, where each node hangs under an earlier one and has a sample."""
    chance = random.Random(1)
    paths = {"main": None}
    listed = ["main"]
    while len(listed) < nodes:
        parent = listed[int(len(listed) * chance.random() ** 0.5)]
        path = f"{parent};function_{chance.randrange(nodes // 10)}"
        if path not in paths:
            paths[path] = None
            listed.append(path)
    return listed


def flat_stacks(nodes: int) -> list[str]:
    """The worst case for a row: every node is a child of one, and a function of its own."""
    return [f"main;function_{index}" for index in range(nodes)]


def callers_stacks(nodes: int) -> list[str]:
    """The same 19 calls under many callers, so that nearly all of it is too narrow to see."""
    calls = ";".join(f"function_{index}" for index in range(19))
    return [f"main;group_{n % 300};caller_{n // 300};{calls}" for n in range(nodes // 20)]


def main_thread_ms(browser: Chromium) -> float:
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def time_action(browser: Chromium, action: str) -> str:
    before = main_thread_ms(browser)
    times = browser.evaluate(MEASURE % (ROUNDS, action))
    cpu = (main_thread_ms(browser) - before) / ROUNDS
    return f"{statistics.median(times):.1f}/{max(times):.0f}/{cpu:.1f}"


def measure(browser: Chromium, folder: Path, title: str, stacks: list[str]) -> None:
    folded, page = folder / "stacks.folded", folder / "page.html"
    folded.write_text("".join(f"{stack} {1 + i % 5}\n" for i, stack in enumerate(stacks)))
    smolder("view", folded, "-o", page)
    start = time.monotonic()
    browser.open(page.as_uri())
    load_ms = 1000 * (time.monotonic() - start)
    nodes = browser.evaluate("flamePage.model.count")

    cells = [time_action(browser, action) for action in ACTIONS.values()]
    print(f"{title:8}{nodes:8}{page.stat().st_size // 1024:7}{load_ms:7.0f}",
          *(f"{cell:>15}" for cell in cells))
    assert not browser.errors, browser.errors


def main() -> None:
    print(f"Milliseconds in {ROUNDS} rounds: median/worst/mean CPU time. 1920x1080, no GPU.")
    print(f"{'tree':8}{'nodes':>8}{'KiB':>7}{'load':>7}", *(f"{name:>15}" for name in ACTIONS))
    with tempfile.TemporaryDirectory() as name:
        browser = Chromium(Path(name) / "chromium")
        try:
            browser.resize(1920, 1080)
            browser.call("Performance.enable")
            measure(browser, Path(name), "bushy", bushy_stacks(1_000))
            measure(browser, Path(name), "bushy", bushy_stacks(100_000))
            measure(browser, Path(name), "callers", callers_stacks(1_000_000))
            measure(browser, Path(name), "flat", flat_stacks(100_000))
        finally:
            browser.close()


if __name__ == "__main__":
    main()
