"""What a search of the flame graph page finds, marks and goes to."""
import pytest

from browser import SHIFT
from flame_tab import STACKS, colour, details, line, search
from pprof_writer import Writer

# 1,000 samples.
ODD_NAMES = f"""\
main;operator||(A, B) 100
main;operator+(A, B) 200
main;name_[k] 50
main;name_k 150
main;name 10
main;{"a" * 60}! 490
"""
# The share of a row's pixels, between two shares of its width, that have the marks' colour.
MARKED = """((row, from, to) => {
    const { data } = canvas.getContext("2d").getImageData(
        canvas.width * from, row * 20, canvas.width * (to - from), 19);
    let marked = 0;
    for (let i = 0; i < data.length; i += 4)
        marked += Math.max(0, data[i] - data[i + 2] - 13) / (0xc2 - 0x0c - 13) * data[i + 3] / 255;
    return marked / (data.length / 4);
})"""
# Returns the patterns on which the page's matcher and the browser's disagree, and how many matched.
COMPARE = r"""(() => {
    let seed = 1;
    const pick = (list) => list[(seed = seed * 48271 % 2147483647) % list.length];
    const some = (make) => Array.from({ length: pick([1, 2, 3]) }, make);
    const atom = (depth) => pick([0, 0, depth]) ? `${pick(["(", "(?:"])}${choice(depth - 1)})`
        : pick(["a", "b", "A", ".", "[ab]", "[^a]", "\\w", "\\.", "\\d", ":", "[\\]1]"]);
    const piece = (depth) => pick([0, 0, 0, 0, 1]) ? pick(["^", "$", "\\b", "\\B"])
        : atom(depth) + pick(["", "", "", "*", "+", "?", "+?", "{2}", "{1,2}", "{2,}"]);
    const choice = (depth) => some(() => some(() => piece(depth)).join(""))
        .slice(0, pick([1, 2])).join("|");
    const wrong = [];
    let matched = 0;
    for (let i = 0; i < 1000; i++) {
        const [text, exact] = [choice(2), pick([true, false])];
        const [own, native] = [new Pattern(text, exact), new RegExp(text, exact ? "" : "i")];
        for (let j = 0; j < 10; j++) {
            const name = some(() => some(() => pick([..."aabbAB.:1]"])).join("")).join("");
            matched += native.test(name);
            if (own.test(name) !== native.test(name))
                wrong.push([text, name]);
        }
    }
    return [wrong, matched];
})()"""


def said(page, texts):
    return {text: search(page, text).split(" ·")[0].removeprefix("Matched: ") for text in texts}


def test_gives_the_matched_share(show):
    shares = {
        "alloc": "35.0%",
        "parse": "30.0%",  # recursive, and counted once
        "^(alloc|parse)$": "35.0%",
        "draw(Shape*)": "25.0%",
        " shape ": "25.0%",
        "[incomplete]": "No match",
        "Alloc": "No match",
    }
    assert said(show(), shares) == shares


def test_fades_the_rest_until_escape(show):
    page = show()
    search(page, "parse")
    assert colour(page, 2, 0.2)[3] == 255 > colour(page, 2, 0.5)[3]
    page.press("Escape")
    assert colour(page, 2, 0.5)[3] == 255
    assert line(page, "#matched") == ""


def test_counts_functions_and_not_a_services_box(show):
    page = show(Writer().add_cpu("main;redis_get", 10, service_name="web")
                .add_cpu("main;serve", 80, service_name="redis")
                .add_cpu("web", 10, service_name="redis"))
    shares = {"redis": "10.0%", "web": "10.0%", "all": "No match"}
    assert said(page, shares) == shares


@pytest.mark.every_browser
def test_takes_names_literally(show):
    shares = {
        "operator||(A, B)": "10.0%",
        "operator||(C, D)": "No match",
        "operator|(A, B)": "No match",
        "operator*": "No match",
        "operator++": "No match",
        "operator.*B": "30.0%",
        "name_[k]": "5.0%",
        "^n.*_[k]$": "5.0%",
        "^name$": "6.0%",
        "k": "15.0%",
    }
    assert said(show(ODD_NAMES), shares) == shares


def test_no_pattern_freezes_the_tab(show):
    """A matcher that backtracks would need 2^60 steps for the first two."""
    refused = "No match, and not a regular expression that this page can follow"
    shares = {"(a+)+$": "No match", "^(a|a)*b": "No match", "(a+)+!$": "49.0%",
              "(a{999}){999}": refused, r"(a+)+\1$": refused, "(": "30.0%", "z(": refused}
    assert said(show(ODD_NAMES), shares) == shares


def test_a_pattern_with_too_many_states_is_given_up(show):
    names = (f"{n * 2654435761 % 2**61:061b}" for n in range(10**9, 10**9 + 3000))
    page = show("".join(f"{name} 1\n" for name in names))
    assert "can follow" in search(page, "1.{40}x")


def test_patterns_mean_what_the_browsers_do(show):
    wrong, matched = show().evaluate(COMPARE)
    assert wrong == [] and 2000 < matched < 8000


@pytest.mark.parametrize("keys, stack", [
    ("", "main;a{n:05};b;{leaf}"), ("r", "{leaf};b;a{n:05};z")])
def test_a_grey_run_is_marked_where_and_as_much_as_it_matches(show, keys, stack):
    """From left to right: all match, two levels below the run; half do; none does; one does."""
    def leaf(n):
        return "needle" if n < 3000 or n < 6000 and n % 2 or n == 11000 else "hay"

    page = show("".join(stack.format(n=n, leaf=leaf(n)) + " 1\n" for n in range(12000)))
    page.press(*keys)
    search(page, "needle")
    whole, half, none, one = (page.evaluate(f"{MARKED}(2, {start}, {start + 0.23})")
                              for start in (0.01, 0.26, 0.51, 0.76))
    assert whole > 0.95 and 0.45 < half < 0.55 and none < 0.0001 and 0.0003 < one < 0.01


@pytest.mark.parametrize("flags, keys", [((), ""), (("--max-nodes", 3), ""), (("--reverse",), "r")])
def test_enter_goes_to_each_match_however_deep_and_narrow(show, flags, keys):
    deep = ";".join(f"f{i}" for i in range(300))
    page = show(f"main;hay 1000000\nmain;{deep};needle_deep 1\nmain;x;needle_wide 90000\n"
                "main;a;needle_2 2\n", *flags)
    page.press(*keys, "/")
    page.type("needle")
    seen = []
    for modifiers in 0, 0, 0, SHIFT, 0, 0:
        page.press("Enter", modifiers=modifiers)
        seen.append(page.text("#tooltip strong").removeprefix("needle_"))
        # What the tooltip tells of is on the screen, and wide enough to read.
        y, width = page.evaluate("""((shown) => (({ y, width }) =>
            [y - graph.scrollTop, shown.shown.has(shown.current) ? width : 0])(
            shown.place(shown.current, canvas.clientWidth)))(flamePage.graph)""")
        assert width > 100 and 0 <= y < page.bounds("#graph")["height"], seen
    assert seen == ["wide", "2", "deep", "2", "deep", "wide"]


def test_n_goes_to_the_matches_of_the_reversed_graph(show):
    page = show(STACKS, fragment="#reverse=1&search=render")
    totals = []
    for _ in range(5):
        page.press("n")
        totals.append(details(page).split()[2])
    assert totals == ["25.0%", "20.0%", "10.0%", "5.0%", "25.0%"]
