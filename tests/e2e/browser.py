"""Drives headless Chromium through its DevTools pipe, with real pointer and key events."""
import base64
import json
import os
import select
import subprocess

from harness import wait_for

KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
SHIFT = 8
FLAGS = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--no-first-run",
         "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
         "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    """One tab. `errors` holds what its pages threw, and `requests` the addresses they asked for."""

    def __init__(self, folder, width=1200, height=700, scale=1):
        # Chromium reads commands from descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS,
             f"--user-data-dir={folder}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            env={**os.environ, "HOME": str(folder)})
        self.unread = b""
        self.last_id = 0
        self.errors, self.requests = [], []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def close(self):
        """Chromium leaves when its pipe closes."""
        self.process.stdin.close()
        self.process.wait(timeout=60)

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") == "Runtime.exceptionThrown":
            self.errors.append(message["params"]["exceptionDetails"])
        if message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (answer := self._receive()).get("id") != self.last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url, theme="light", motion="reduce"):
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": theme},
            {"name": "prefers-reduced-motion", "value": motion}])
        self.evaluate("window.stale = true")
        self.requests.clear()
        self.call("Page.navigate", url=url)
        wait_for(lambda: self.evaluate("!window.stale && document.readyState === 'complete'"), url)
        self.settle()

    def settle(self):
        """Waits until what was asked for has been drawn."""
        self.evaluate("""(async () => {
            for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); })()""")

    def text(self, selector):
        """What is shown of an element; nothing if it is hidden."""
        return self.evaluate(f"""(found => found.checkVisibility() ? found.innerText : "")(
            document.querySelector({json.dumps(selector)}))""")

    def point_in(self, selector, across=0.5, down=None):
        """A point at a share of an element's width, and `down` pixels below its top."""
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + (down or box["height"] / 2)

    def _mouse(self, kind, point, button="none"):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], button=button,
                  clickCount=1)

    def hover(self, point):
        self._mouse("mouseMoved", point)
        self.settle()

    def drag(self, start, end):
        self._mouse("mousePressed", start, "left")
        self._mouse("mouseMoved", end, "left")
        self._mouse("mouseReleased", end, "left")
        self.settle()

    def click(self, point):
        self.drag(point, point)

    def press(self, *keys, modifiers=0):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {}
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0), **text)
        self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
