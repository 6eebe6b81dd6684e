"""Opens the flame graph page in a browser, and reads it as a user would."""
import colorsys

from harness import smolder

# 1,000 samples. By name, the row under main reads: parse 0-30%, render 30-90%; main keeps 10%.
STACKS = """\
main 100
main;parse;alloc 200
main;parse;parse;alloc 100
main;render 100
main;render;alloc 50
main;render;draw(Shape*) 250
main;render;write;sys_write_[k] 200
"""


def open_flame(browser, folder, profile=STACKS, *flags, before=None, fragment="", **options):
    """The page of folded text or of a pprof Writer, or with `before` of a difference. They are
    saved as `after` and `before`."""
    for name, source in ("after", profile), ("before", before or ""):
        (folder / name).write_bytes(source.encode() if isinstance(source, str) else source.plain())
    command = ["diff", "before"] if before else ["view"]
    smolder(*command, "after", *flags, "-o", "page.html", cwd=folder)
    browser.open((folder / "page.html").as_uri() + fragment, **options)
    return browser


def box(page, row, across):
    return page.point_in("#canvas", across, (row + 0.5) * page.evaluate("flamePage.graph.row"))


def line(page, selector):
    """The text of #matched or #zoomed."""
    return " ".join(page.evaluate(f"document.querySelector('{selector}').textContent").split())


def details(page):
    return " ".join(page.text("#tooltip").split())


def tooltip(page, row, across):
    page.hover(box(page, row, across))
    return details(page)


def colour(page, row, across, down=3):
    """Red, green, blue and alpha, by default just above the labels of a row."""
    return page.evaluate(f"""[...canvas.getContext("2d").getImageData(
        canvas.width * {across}, {row} * flamePage.graph.row + {down}, 1, 1).data]""")


def hue(pixel):
    return 360 * colorsys.rgb_to_hsv(*pixel[:3])[0]


def table(page):
    return page.evaluate("""[...document.querySelectorAll("tbody tr")]
        .map((row) => [...row.cells].map((cell) => cell.textContent))""")


def search(page, text):
    """Enters a search, leaves the field, and returns what the page says of it."""
    page.press("/")
    page.type(text)
    page.press("ArrowDown")
    return line(page, "#matched")
