"""A daemon with something to tell, and an HTTP client for its socket and its listener."""
import http.client
import json
import re
import socket
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message

from harness import Cgroup, Daemon, wait_for


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.body)


def port_of(daemon):
    return int(re.findall(r"listening on http://127.0.0.1:(\d+)/", daemon.log())[-1])


def send(daemon, route, method="GET", tcp=False, timeout=60, **headers):
    """Sends a request, and returns the connection without waiting for the answer."""
    port = port_of(daemon) if tcp else 0
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    if not tcp:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(daemon.socket))
        connection.sock.settimeout(timeout)
    connection.request(method, route, headers=headers)
    return connection


def get(daemon, route, **options):
    with closing(send(daemon, route, **options)) as connection:
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def busy_windows(daemon):
    """The first three closed windows in a row that have samples and are not cut short, as the one
    after a stall is. None until there are such."""
    windows = get(daemon, "/v1/timeline?since=1h").json()["windows"][:-1]
    return next((row for row in zip(windows, windows[1:], windows[2:])
                 if all(each["cores"] and each["duration_ms"] > 200 for each in row)), None)


def inside(first, last):
    """The flags for a span that touches these windows and those between, and no other."""
    return ("--since", first["start_ms"] + first["duration_ms"] // 3,
            "--until", last["start_ms"] + last["duration_ms"] * 2 // 3)


@contextmanager
def busy_daemon(folder, build, *flags, config=""):
    """A daemon with three windows of `shop`, which spins, and with `mail`, which spun and sleeps.
    Their processes are its `shop` and `mail`."""
    with closing(Cgroup.create()) as group:
        daemon = Daemon(folder, group, "--interval", "500ms", "-F", "199", *flags, config=config)
        try:
            chain = build("chain.c")
            daemon.shop = group.child("shop.service").start(chain, 600)
            daemon.mail = group.child("mail.service").start(
                "sh", "-c", f"{chain} 0.2; while sleep 0.05; do :; done")
            wait_for(lambda: busy_windows(daemon), "three windows")
            yield daemon
        finally:
            daemon.stop()
