"""The flame graph page's boxes, keys and colours, as a user works them."""
import re

import pytest

from flame_tab import STACKS, box, colour, hue, line, search, table, tooltip
from harness import smolder

PAPER_RED = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"


def test_is_one_file_whose_boxes_are_as_wide_as_their_samples(show):
    page = show()
    assert set(page.requests) <= {page.address()}  # Firefox reports none for a file
    assert tooltip(page, 2, 0.29).startswith("parse Total 30.0% · 300")
    assert tooltip(page, 2, 0.31).startswith("render Total 60.0% · 600 Self 10.0% · 100")
    assert tooltip(page, 2, 0.91) == ""
    assert [colour(page, 2, across)[3] for across in (0.89, 0.91)] == [255, 0]


def test_a_click_zooms_and_the_button_resets(show):
    page = show()
    page.click(box(page, 2, 0.1))
    assert line(page, "#zoomed").startswith("parse: 30.0%")
    assert tooltip(page, 3, 0.9).startswith("parse Total 10.0%")
    page.click(page.point_in("#reset"))
    assert tooltip(page, 2, 0.5).startswith("render")


@pytest.mark.parametrize("flags, keys", [((), "r"), (("--reverse",), "")])
def test_reverse_merges_the_callers_of_each_function(show, flags, keys):
    page = show(STACKS, *flags)
    page.press(*keys)
    assert tooltip(page, 1, 0.1).startswith("alloc Total 35.0%")
    assert tooltip(page, 2, 0.1).startswith("parse Total 30.0%")
    assert tooltip(page, 2, 0.33).startswith("render Total 5.0%")
    page.press("f")
    assert table(page)[0] == ["35.0%", "35.0%", "alloc"]
    page.press("f", "r")
    assert tooltip(page, 2, 0.5).startswith("render Total 60.0%")


def test_the_table_sorts_follows_the_search_and_marks_a_function(show):
    page = show()
    page.press("f")
    assert ["0.0%", "30.0%", "parse"] in table(page)
    page.click(page.point_in("th:nth-child(2) button"))
    assert [row[2] for row in table(page)[:3]] == ["main", "render", "alloc"]
    search(page, "write")
    assert sorted(row[2] for row in table(page)) == ["sys_write_[k]", "write"]
    page.press("Escape")
    page.click(page.point_in("tbody tr:nth-child(2) button"))
    assert line(page, "#matched").startswith("render: 60.0%")


def test_the_keys_walk_and_zoom(show):
    page = show()
    page.press("ArrowDown", "ArrowDown")
    assert page.text("#tooltip strong") == "render"
    page.press("ArrowLeft", "Enter")
    assert line(page, "#zoomed").startswith("parse")
    page.press("ArrowRight")
    assert line(page, "#zoomed").startswith("render")
    page.press("0", "?")
    assert line(page, "#zoomed").startswith("all")
    assert "Reverse the stacks" in page.text("#help")


def test_the_keys_reach_the_foot_of_a_deep_stack(show):
    page = show(";".join(f"f{i}" for i in range(40)) + " 1\n")
    page.press(*["ArrowDown"] * 41)
    assert page.text("#tooltip strong") == "f39"
    page.hover(page.point_in("#graph", down=page.evaluate("graph.clientHeight") - 5))
    assert page.text("#tooltip strong") == "f39"


def test_kinds_have_colours_and_a_legend_in_both_themes(show):
    page = show(theme="dark")
    assert page.text("#legend").split() == ["Native", "Kernel"]
    dark = colour(page, 4, 0.7)
    assert hue(colour(page, 3, 0.7)) < 60 and 180 < hue(dark) < 230
    assert page.evaluate(PAPER_RED) < 50
    page.press("t")
    assert page.evaluate(PAPER_RED) > 200 and sum(colour(page, 4, 0.7)) > sum(dark)


def test_a_diff_shows_what_grew_shrank_and_went(show):
    page = show("a 3000\nb 1000\nc 2010\n", before="a 1000\nb 2000\nc 2000\nd 1010\n")
    assert "Change +2,000" in tooltip(page, 1, 0.2) and hue(colour(page, 1, 0.2)) < 20
    assert "Change −1,000" in tooltip(page, 1, 0.5) and hue(colour(page, 1, 0.5)) > 180
    assert "within sampling noise" in tooltip(page, 1, 0.7)
    assert len(set(colour(page, 1, 0.7)[:3])) == 1
    assert tooltip(page, 1, 0.97).startswith("d Before 16.8%")
    page.press("f")
    assert [row[-1] for row in table(page)] == ["a", "c", "b", "d"]


def test_names_stay_text(show):
    names = ["</script><b id=made>", "<!--<script>", '"\\', "@PROFILE@", "__proto__", "日本語😀"]
    page = show("".join(f"{name} 1\n" for name in names))
    for index, name in enumerate(sorted(names)):
        assert tooltip(page, 1, (index + 0.5) / len(names)).startswith(f"{name} Total")
    page.press("f")
    assert sorted(row[2] for row in table(page)) == sorted(names)
    assert page.evaluate("document.getElementById('made')") is None


def test_a_recording_has_files_and_lines(browser, build, tmp_path):
    smolder("record", "-o", tmp_path / "page.html", "--", build("chain.c", "-g"), "0.3")
    browser.open((tmp_path / "page.html").as_uri())
    seen = []
    for _ in range(8):
        browser.press("ArrowDown")
        seen.append(browser.text("#tooltip"))
    assert any(re.search(r"^main\s.*cores.*chain\.c:\d+", text, re.S) for text in seen), seen
