"""Drives headless Firefox through WebDriver BiDi, on a loopback port that it chooses."""
import json
import os
import re
import subprocess

from browser import DESKTOP, SHIFT, Browser
from harness import wait_for
from websocket_client import WebSocket

KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008",
        "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012",
        "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
# Remote control turns off updates and telemetry by itself. Without DNS and without a proxy, nothing
# that is left can reach another host.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "browser.backup.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.always_ask_before_handling_new_types": False,
    # Fewer processes to start.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
}


def plain(remote):
    """A value as BiDi describes it, as JSON would have it."""
    kind, value = remote["type"], remote.get("value")
    if kind == "array":
        return [plain(each) for each in value]
    if kind == "object":
        return {key: plain(each) for key, each in value}
    if kind == "number" and isinstance(value, str):
        return float(value)
    return value if kind in ("string", "number", "boolean") else None


class Firefox(Browser):
    PROGRAM = "firefox-esr"

    def __init__(self, folder):
        super().__init__(folder)
        preferences = {**PREFERENCES, "browser.download.dir": str(self.downloads)}
        (folder / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()))
        log = folder / "log"
        with log.open("w") as output:
            # System access lets _prefer() change preferences while it runs.
            self.process = subprocess.Popen(
                [self.PROGRAM, "--headless", "--no-remote", "--profile", folder,
                 "--remote-debugging-port=0", "about:blank"],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                env={**os.environ, "HOME": str(folder), "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"})
        self.last_id = 0
        try:
            self._connect(log)
        except BaseException:
            self.process.kill()
            raise

    def _connect(self, log):
        listening = wait_for(lambda: re.search(r"ws://.*:(\d+)\n", log.read_text()),
                             "Firefox to listen", timeout=120)
        self.socket = WebSocket(int(listening[1]), "/session")
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        windows = self.call("browsingContext.getTree", **{"moz:scope": "chrome"})
        self.window = windows["contexts"][0]["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"],
                  contexts=[self.tab])
        self.resize(*DESKTOP)

    def close(self):
        """Its other processes leave when this one has gone."""
        self.socket.close()
        self.process.kill()
        self.process.wait(timeout=60)

    def _receive(self):
        message = json.loads(self.socket.receive())
        method, params = message.get("method"), message.get("params")
        if method == "log.entryAdded" and params["type"] == "javascript" and \
                params["level"] == "error":
            self.errors.append(params)
        if method == "network.beforeRequestSent":
            self.requests.append(params["request"]["url"])
        return message

    def call(self, method, **params):
        self.last_id += 1
        self.socket.send(json.dumps({"id": self.last_id, "method": method, "params": params}))
        while (answer := self._receive()).get("id") != self.last_id:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def _evaluate_in(self, context, script):
        answer = self.call("script.evaluate", expression=script, target={"context": context},
                           awaitPromise=True)
        assert answer["type"] == "success", answer
        return plain(answer["result"])

    def evaluate(self, script):
        return self._evaluate_in(self.tab, script)

    def _prefer(self, theme, motion):
        self._evaluate_in(self.window, f"""
            Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override",
                                      {int(theme == "light")});
            Services.prefs.setIntPref("ui.prefersReducedMotion", {int(motion == "reduce")})""")

    def _navigate(self, url):
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def _reload(self):
        self.call("browsingContext.reload", context=self.tab, wait="complete")

    def _resize(self, width, height, scale):
        self.call("browsingContext.setViewport", context=self.tab, devicePixelRatio=scale,
                  viewport={"width": width, "height": height})

    def _perform(self, source, actions):
        self.call("input.performActions", context=self.tab,
                  actions=[{**source, "actions": actions}])

    def _point(self, device, steps):
        actions = []
        for step, (x, y) in steps:
            if step != "up":
                actions.append({"type": "pointerMove", "x": round(x), "y": round(y)})
            if step != "move":
                actions.append({"type": f"pointer{step.title()}", "button": 0})
        self._perform({"type": "pointer", "id": device, "parameters": {"pointerType": device}},
                      actions)

    def _mouse(self, *steps):
        self._point("mouse", steps)

    def _touch(self, point):
        self._point("touch", [("down", point), ("up", point)])

    def _strike(self, keys, held=()):
        strokes = [("keyDown", key) for key in held]
        strokes += [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        strokes += [("keyUp", key) for key in held]
        self._perform({"type": "key", "id": "keys"},
                      [{"type": kind, "value": KEYS.get(key, key)} for kind, key in strokes])

    def _key(self, key, modifiers):
        self._strike([key], ["Shift"] if modifiers & SHIFT else [])

    def _insert(self, text):
        self._strike(text)

    def _capture(self):
        return self.call("browsingContext.captureScreenshot", context=self.tab)["data"]
