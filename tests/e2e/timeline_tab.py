"""Works the timeline page in a browser, and reads what it shows."""
import json
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness import Stacks, wait_for

PROFILE = r'(?s)<script id="profile"[^>]*>(.*?)</script>'


def stacks_of_page(html, side="self"):
    """The value of each stack in a flame graph page, in the type's unit."""
    page = json.loads(re.search(PROFILE, html)[1])
    path, stacks = [], Stacks()
    for climb, site, value in list(zip(page["climb"], page["site"], page[side]))[1:]:
        name, _ = page["functions"][page["sites"][site][0]]
        path[len(path) - climb:] = [page["strings"][name]]
        if value:
            stacks[";".join(path)] += value
    return stacks


class TimelineTab:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def open(self, theme="light", **place):
        """A pair among the values is a range."""
        place = {key: "%d-%d" % value if isinstance(value, tuple) else value
                 for key, value in place.items()}
        self.browser.open(self.url + (f"#{urlencode(place)}" if place else ""), theme)
        return self.loaded()

    def loaded(self):
        wait_for(lambda: self.browser.evaluate("timelinePage.feed.isLoaded"), "the chart")
        return self

    def place(self):
        """What the address holds."""
        return {key: tuple(map(int, value.split("-"))) if key in ("range", "compare", "view")
                else value for key, value in parse_qsl(urlsplit(self.browser.address()).fragment)}

    def expect(self, selector, pattern):
        """Waits for words on the page, which must not name a flag."""
        try:
            wait_for(lambda: re.search(pattern, self.browser.text(selector)), pattern)
        finally:
            text = self.browser.text(selector)
            print(f"{selector}: {text}")
        assert not re.search(r"--[a-z]", text)
        return text

    def point_at(self, time_ms, aside=0):
        left, middle = self.browser.point_in("#plot", 0)
        return left + self.browser.evaluate(f"timelinePage.chart.xOf({time_ms})") + aside, middle

    def push(self, selector):
        self.browser.evaluate(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'nearest'}})")
        self.browser.click(self.browser.point_in(selector))

    def push_service(self, name):
        self.push(f"#services button[title={json.dumps(name)}]")

    def choose(self, menu, value):
        """No driver can work a native menu."""
        self.browser.evaluate(f"""(menu => {{
            menu.value = {json.dumps(value)};
            menu.dispatchEvent(new Event("change"));
        }})(document.getElementById("{menu}"))""")
        self.loaded()

    def legend(self):
        """The figure beside each name."""
        return {name: float(figure) for name, figure in self.browser.evaluate(
            """[...document.querySelectorAll("#services button")]
                .map((button) => [button.children[1].innerText, button.children[2].innerText])""")}

    def times(self):
        """The ends of the selected ranges, as one would copy them."""
        return self.browser.evaluate(
            "[...document.querySelectorAll('#range time')].map((time) => time.innerText)")

    def in_graph(self, script):
        """The value of a script of `inner`, the graph's document, once that is drawn."""
        return wait_for(lambda: self.browser.evaluate(f"""((frame) => {{
            const inner = frame && frame.contentDocument;
            const isDrawn = inner && inner.URL.startsWith("about:srcdoc") &&
                inner.readyState === "complete";
            return isDrawn ? [{script}] : null;
        }})(document.getElementById("flame"))"""), "the flame graph")[0]

    def graph(self, side="self"):
        return stacks_of_page(self.in_graph("inner.getElementById('profile').outerHTML"), side)

    def graph_text(self):
        return self.in_graph("inner.body.innerText")

    def download(self, label):
        self.graph_text()
        selector = f"#downloads a[title='Download as {label}']"
        return self.browser.download(self.browser.point_in(selector))
