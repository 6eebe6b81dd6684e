"""The flame graph page's figures are of the whole profile, and agree with the text reports."""
import json
import random
from collections import Counter

import pytest

from flame_tab import box, colour, line, search, table, tooltip
from harness import smolder
from pprof_writer import Writer

PERIOD, SECONDS = 10**7, 10
FUNCTIONS = [f"f{n:02}" for n in range(25)] + ["f00_[k]", "f01_[k]"]


def many_callers(memcpy=1):
    """300,000 nodes."""
    stacks = "".join(f"main;a{n};b;c;d;memcpy {memcpy}\n" for n in range(60000))
    return stacks + "main;parse 30000\n"


def fleet(seed):
    """30 services that share recursive functions."""
    chance, profile = random.Random(seed), Writer(seconds=SECONDS)
    for _ in range(1500):
        stack = ["main", *chance.choices(FUNCTIONS, k=chance.randint(1, 7))]
        profile.add_cpu(stack, chance.randint(1, 9), service_name=f"s{chance.randrange(30):02}")
    return profile


def printed(folder, *arguments):
    """Each field of `--format json` by function, summed over the services."""
    rows = json.loads(smolder(*arguments, "--format", "json", "--max-nodes", 10**6,
                              cwd=folder).stdout)["rows"]
    sums = {row["function"]: Counter() for row in rows}
    for row in rows:
        sums[row["function"]].update(
            {key: value for key, value in row.items() if isinstance(value, (int, float))})
    return sums


def number(text):
    return float(text.replace("−", "-").replace(",", "").rstrip("%"))


def assert_shares(page, sums):
    whole = sum(row["self"] for row in sums.values())
    shown = {name: (number(own), number(total)) for own, total, name in table(page)}
    assert shown == {name: pytest.approx((100 * row["self"] / whole, 100 * row["total"] / whole),
                                         abs=0.0501) for name, row in sums.items()}


def test_a_function_with_60000_callers(show):
    page = show(many_callers(), fragment="#table=1")
    assert table(page)[:2] == [["66.7%", "66.7%", "memcpy"], ["33.3%", "33.3%", "parse"]]
    assert search(page, "^(c|d)$") == "Matched: 66.7% · 60,000"
    page.press("Escape", "r")
    assert tooltip(page, 1, 0.6).startswith("memcpy Total 66.7% · 60,000")
    page.click(box(page, 4, 0.6))
    assert line(page, "#zoomed") == "b: 66.7% · 60,000"
    assert table(page)[0] == ["100.0%", "100.0%", "memcpy"]


def test_a_diff_of_a_function_with_60000_callers(show):
    page = show(many_callers(2), before=many_callers(), fragment="#table=1&search=memcpy")
    assert table(page) == [["+60,000", "60,000", "120,000", "+60,000", "memcpy"]]
    assert line(page, "#matched") == "Matched: before 60,000 · after 120,000 · change +60,000"


def test_max_nodes_limits_the_boxes_and_no_figure(show):
    page = show("main;a;x 50\nmain;b;x 30\nmain;c;x 20\n", "--max-nodes", 3, fragment="#table=1")
    assert "Only the 3 widest boxes" in page.text("#notes")
    grey = colour(page, 2, 0.9)
    assert grey == colour(page, 2, 0.6) != colour(page, 2, 0.2)
    assert [colour(page, 3, across)[3] for across in (0.2, 0.6)] == [255, 0]
    assert table(page)[0] == ["100.0%", "100.0%", "x"]
    page.click(box(page, 2, 0.9))
    assert tooltip(page, 3, 0.5).startswith("x Total 20.0%")


@pytest.mark.parametrize("flags", [(), ("--reverse",), ("--max-nodes", 5)], ids=str)
def test_the_table_and_the_search_agree_with_view(show, tmp_path, flags):
    page = show(fleet(1), *flags, fragment="#table=1")
    sums = printed(tmp_path, "view", "after")
    assert_shares(page, sums)
    for name in "f07", "f01_[k]":
        cores = search(page, name).split(" · ")[2].removesuffix(" cores")
        assert number(cores) == pytest.approx(sums[name]["total"] / SECONDS / 1e9, rel=0.005)
    page.press("Escape")

    page.evaluate("location.hash = 'table=1&zoom=s07'")
    page.settle()
    of_service = printed(tmp_path, "view", "after", "--service", "s07")
    assert_shares(page, of_service)
    page.press("r")
    assert_shares(page, of_service)


def test_the_reversed_graph_agrees_with_view(show, tmp_path):
    page = show(fleet(2), fragment="#reverse=1")
    drawn = page.evaluate("""((tree) => {
        const stacks = {}, boxes = [tree.root];
        for (const box of boxes) {
            boxes.push(...tree.children(box));
            const own = box.children.reduce((sum, { total }) => sum - total.after, box.total.after);
            if (own)
                stacks[box.path().map(({ fn }) => fullName(fn)).join(";")] = own;
        }
        return stacks;
    })(flamePage.graph.tree)""")
    folded = smolder("view", "after", "--reverse", "--format", "folded", cwd=tmp_path).stdout
    assert drawn == {stack: int(value) for stack, value in map(str.split, folded.splitlines())}


@pytest.mark.every_browser
def test_a_diffs_table_and_search_agree_with_diff(show, tmp_path):
    page = show(fleet(3), before=fleet(4), fragment="#table=1")
    sums = printed(tmp_path, "diff", "before", "after")
    assert page.text("thead").split() == ["Change", "Before", "After", "Self", "Function"]
    rows = {name: cells for *cells, name in table(page)}
    assert {name: [number(cell) * SECONDS * 1e9 for cell in cells] for name, cells in rows.items()
            } == {name: pytest.approx([row["change"], row["before"], row["after"],
                                       row["self_after"] - row["self_before"]], abs=PERIOD / 2)
                  for name, row in sums.items()}
    change, before, after, _ = rows["f07"]
    assert search(page, "f07").startswith(
        f"Matched: before {before} · after {after} · change {change} cores")
