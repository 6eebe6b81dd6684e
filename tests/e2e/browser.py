"""One tab of a headless browser, worked with real pointer, touch and key events.

What is the same in every browser. chromium.py and firefox.py supply the methods that speak to one.
"""
import base64
import json
from abc import ABC, abstractmethod

from harness import wait_for

SHIFT = 8
DESKTOP = (1200, 700)
PHONE = (390, 760)


class Browser(ABC):
    """`errors` holds what the pages threw, and `requests` the addresses that they asked for."""

    def __init__(self, folder):
        self.errors, self.requests = [], []
        self.size = None
        self.downloads = folder / "downloads"
        self.downloads.mkdir(parents=True)

    @abstractmethod
    def close(self):
        """Ends the browser."""

    @abstractmethod
    def evaluate(self, script):
        """The value of a script in the page, as JSON would carry it. A promise is waited for."""

    @abstractmethod
    def _prefer(self, theme, motion):
        """Sets what the system says that the user likes."""

    @abstractmethod
    def _navigate(self, url):
        """Starts to load an address."""

    @abstractmethod
    def _reload(self):
        """Starts to load the present address again."""

    @abstractmethod
    def _resize(self, width, height, scale):
        """Sets the size of the page's window, in CSS pixels."""

    @abstractmethod
    def _mouse(self, *steps):
        """Each step is "move", "down" or "up", and a point."""

    @abstractmethod
    def _touch(self, point):
        """Puts a finger down and lifts it."""

    @abstractmethod
    def _key(self, key, modifiers):
        """Presses and releases a key, named as in KeyboardEvent.key."""

    @abstractmethod
    def _insert(self, text):
        """Enters text where the focus is."""

    @abstractmethod
    def _capture(self):
        """A PNG of the window, in base 64."""

    def _load(self, start, what):
        self.evaluate("window.stale = true")
        self.requests.clear()
        start()
        wait_for(lambda: self.evaluate("!window.stale && document.readyState === 'complete'"), what)
        self.settle()

    def open(self, url, theme="light", motion="reduce"):
        """Loads the page anew, even if only the part after "#" differs from the present address."""
        self._prefer(theme, motion)
        if "#" in url:
            self._load(lambda: self._navigate("about:blank"), "an empty page")
        self._load(lambda: self._navigate(url), url)

    def reload(self):
        self._load(self._reload, "the reload")

    def address(self):
        return self.evaluate("location.href")

    def _travel(self, steps):
        self.evaluate(f"""new Promise((done) => {{
            addEventListener("popstate", () => setTimeout(done), {{ once: true }});
            history.go({steps}); }})""")
        self.settle()

    def back(self):
        """The Back button, to an earlier address of the same page."""
        self._travel(-1)

    def forward(self):
        self._travel(1)

    def resize(self, width, height, scale=1):
        """For a phone: resize(*PHONE). The `browser` fixture restores the size."""
        self.size = (width, height, scale)
        self._resize(*self.size)
        wait_for(lambda: self.evaluate("[innerWidth, innerHeight]") == [width, height], "the size")
        self.settle()

    def settle(self):
        """Waits until what was asked for has been drawn."""
        self.evaluate("""(async () => {
            for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); })()""")

    def text(self, selector):
        """What is shown of an element; nothing if it is hidden."""
        return self.evaluate(f"""(found => found.checkVisibility() ? found.innerText : "")(
            document.querySelector({json.dumps(selector)}))""")

    def bounds(self, selector):
        return self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def point_in(self, selector, across=0.5, down=None):
        """A point at a share of an element's width, and `down` pixels below its top."""
        box = self.bounds(selector)
        return box["x"] + across * box["width"], box["y"] + (down or box["height"] / 2)

    def hover(self, point):
        self._mouse(("move", point))
        self.settle()

    def drag(self, start, end):
        self._mouse(("down", start), ("move", end), ("up", end))
        self.settle()

    def click(self, point):
        self.drag(point, point)

    def tap(self, point):
        self._touch(point)
        self.settle()

    def press(self, *keys, modifiers=0):
        for key in keys:
            self._key(key, modifiers)
        self.settle()

    def type(self, text):
        self._insert(text)
        self.settle()

    def download(self, point):
        """Clicks there, and returns the path of the file that the browser saves."""
        for old in self.downloads.iterdir():
            old.unlink()
        self.click(point)

        def finished():
            # Firefox holds the name with an empty file while it writes another.
            files = list(self.downloads.iterdir())
            return len(files) == 1 and files[0].suffix not in (".crdownload", ".part") and \
                not files[0].name.startswith(".") and files[0].stat().st_size and files[0]

        return wait_for(finished, "the download")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._capture()))
