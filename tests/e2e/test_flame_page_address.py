"""The flame graph page keeps its state in the address: links, reloads and Back."""
import pytest

from flame_tab import box, line, search, table, tooltip
from pprof_writer import Writer

ODD = "f&g=h#i %41+/;日本"


def services():
    """From the left: db 0-40%; web 40-100%, in which ODD has the first third."""
    return (Writer().add_cpu("main;scan;memcpy", 40, service_name="db")
            .add_cpu(["main", ODD, "memcpy"], 20, service_name="web")
            .add_cpu("main;render", 40, service_name="web"))


def state(page):
    return (line(page, "#zoomed").split(":")[0], *page.evaluate("""[
        search.value, reverse.getAttribute("aria-pressed") === "true",
        document.documentElement.dataset.theme]"""))


@pytest.mark.every_browser
def test_a_link_a_reload_and_back(show):
    page = show(services())
    states = [state(page)]
    for act in (lambda: page.press("r"), lambda: page.click(box(page, 3, 0.5)),
                lambda: page.press("/", *"mem", "ArrowDown"), lambda: page.press("t")):
        act()
        states.append(state(page))
    assert states[-1] == (ODD, "mem", True, "dark")
    link, matched = page.address(), line(page, "#matched")

    page.reload()
    assert state(page) == states[-1]
    for earlier in reversed(states[:-1]):
        page.back()
        assert state(page) == earlier
    page.forward()
    assert state(page) == states[1]
    page.open(link)
    assert (state(page), line(page, "#matched")) == (states[-1], matched)


def test_an_address_that_does_not_fit_shows_the_nearest_thing(show):
    page = show(services(), fragment="#zoom=web&zoom=gone&zoom=main&theme=pink&function=none&%zz")
    assert state(page) == ("web", "", False, "light")
    page.evaluate("location.hash = 'zoom=db&search=scan'")
    page.settle()
    assert state(page) == ("db", "scan", False, "light")


def test_a_page_made_reversed_remembers_that_it_was_turned_back(show):
    page = show(services(), "--reverse")
    page.press("r", "f")
    page.reload()
    assert tooltip(page, 2, 0.2).startswith("main Total 40.0%") and table(page)


def test_the_table_and_the_search_follow_the_zoom(show):
    page = show(services(), fragment="#table=1")
    assert table(page)[0] == ["60.0%", "60.0%", "memcpy"]
    page.click(box(page, 1, 0.5))
    assert table(page) == [["66.7%", "66.7%", "render"], ["33.3%", "33.3%", "memcpy"],
                           ["0.0%", "100.0%", "main"], ["0.0%", "33.3%", ODD]]
    assert page.text("#extract") == "Shares of the stacks through web"
    matched = search(page, "memcpy")
    assert matched.startswith("Matched: 60.0%") and matched.endswith("(33.3% of the zoom)")


def test_reversing_keeps_the_service(show):
    page = show(services(), fragment="#zoom=web&zoom=main&zoom=render")
    page.press("r")
    assert line(page, "#zoomed").startswith("web: 60.0%")
    leaf = tooltip(page, 2, 0.1)
    assert leaf.startswith("memcpy Total 20.0%") and "In web" in leaf
    page.click(box(page, 2, 0.1))
    page.press("r")
    assert line(page, "#zoomed").startswith("web: 60.0%")
