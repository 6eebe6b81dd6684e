"""The flame graph page with long names, and on a phone."""
import pytest

from browser import DESKTOP, PHONE
from flame_tab import box, details, line, table

LONG = "std::vector<" + "std::pair<int, long>, " * 400 + "int>::" + "push_back" * 50
METHOD = "org.apache.catalina.core.StandardWrapperValve.invoke"
# The figures that are outside the window, cut by their element, or under another.
OUT_OF_SIGHT = """[...document.querySelectorAll(".figures, #tooltip:not([hidden]) dd:first-of-type,"
    + " th:not(.name), tbody tr:first-child td:not(.name)")].filter((figure) => {
    const { left, right, top, bottom } = figure.getBoundingClientRect();
    return left < 0 || right > innerWidth || top < 0 || bottom > innerHeight || right === left ||
        figure.scrollWidth > figure.clientWidth + 1 || !figure.closest("#tooltip") && tooltip.hidden
        && !figure.contains(document.elementFromPoint(right - 2, (top + bottom) / 2));
}).map((figure) => figure.textContent)"""
LABELS = """(() => {
    const labels = [], context = canvas.getContext("2d");
    context.fillText = (text) => labels.push(text);
    flamePage.graph.draw();
    delete context.fillText;
    return [parseFloat(context.font), labels];
})()"""


@pytest.mark.parametrize("before", [None, f"main;{LONG} 1000000\n"], ids=["view", "diff"])
def test_long_names_leave_the_figures_in_sight(show, before):
    page = show(f"main;{LONG} 3000000\n", before=before, fragment="#table=1")
    page.click(box(page, 2, 0.5))
    page.click(page.point_in("tbody button"))
    assert LONG in line(page, "#matched") and LONG in line(page, "#zoomed")
    for size in DESKTOP, (800, 600), PHONE:
        page.resize(*size)
        page.hover((1, 1))
        assert page.evaluate(OUT_OF_SIGHT) == [], size
        page.hover(box(page, 2, 0.5))
        assert "3,000,000" in details(page) and page.evaluate(OUT_OF_SIGHT) == [], size
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]


@pytest.mark.every_browser
def test_on_a_phone_names_are_readable_and_a_tap_shows_the_details(show, browser):
    browser.resize(*PHONE, scale=2)
    page = show(f"main;{METHOD} 70\nmain;ns::Map<int, ns::Key>::find(int) 30\n")
    size, labels = page.evaluate(LABELS)
    assert size >= 13 and labels[2:] == ["ns::Map::find", "…StandardWrapperValve.invoke"]

    page.tap(box(page, 2, 0.7))
    assert details(page).startswith(f"{METHOD} Total 70.0%")
    assert line(page, "#zoomed").startswith("all")
    page.tap(box(page, 2, 0.7))
    assert line(page, "#zoomed").startswith(METHOD) and details(page) == ""

    page.tap(page.point_in("#list"))
    assert table(page)[0][2] == METHOD
    assert page.evaluate("""((name) => name.scrollWidth <= name.clientWidth &&
        name.scrollHeight <= name.clientHeight)(document.querySelector("tbody button"))""")
    assert page.bounds("#graph")["width"] > 0.9 * PHONE[0]


def test_a_name_that_does_not_fit_keeps_its_own_part(show):
    cut = {"net/http.(*conn).serve": "…(*conn).serve", "libcrypto.so.3+0x1234": "libcrypto.so.3+…",
           "a::B<int>::operator<<(int, int)": "a::B::operator<<", "do_a_long_thing.isra.0":
           "do_a_long_thing…", "App\\Http\\Kernel::handle": "…Kernel::handle", "short(int)":
           "short(int)"}
    assert show().evaluate(f"{list(cut)}.map((name) => fitName(name, 16))") == list(cut.values())
