"""However slow the files are, and however many wait for their names, systemd hears in time."""
import os
import signal
import socket
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from control_client import send
from harness import wait_for

# An epoch's end takes up to 40 s, and the unit allows 120.
LONGEST_SILENCE = 60


def stop_symbolizers(daemon, done):
    """A stopped child stands for a file that takes all the time that it gets. One that is stopped
    before its exec would hold the thread that starts it, as no file can."""
    while not done.wait(0.005):
        with suppress(OSError):
            for children in Path(f"/proc/{daemon.process.pid}/task").glob("*/children"):
                for child in children.read_text().split():
                    if b"--socket" not in Path(f"/proc/{child}/cmdline").read_bytes():
                        os.kill(int(child), signal.SIGSTOP)


def messages_until_ready(manager):
    manager.settimeout(LONGEST_SILENCE)
    messages = (message.split()[0] for message in iter(lambda: manager.recv(4096), b"READY=1"))
    return [message for message in messages if not message.startswith(b"STATUS")]


@pytest.mark.wide
def test_a_reload_that_waits_for_a_slow_dump(start_daemon, cgroup, build, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        daemon = start_daemon("--interval", "10m", config="[symbols]\nsymbol-timeout=1m\n", env={
            **os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "120000000"})
        messages_until_ready(manager)
        cgroup.start(build("recursion.c"), 8, 10**6)
        wait_for(lambda: daemon.dump().matching(";main;"), "names")
        cgroup.start("sh", "-c", "while :; do ls /usr/bin >/dev/null; sleep 0.1; done")

        done = threading.Event()
        threading.Thread(target=stop_symbolizers, args=(daemon, done)).start()
        try:
            # Surely some samples wait for their names when the dump begins.
            cgroup.start("timeout", 2, "sh", "-c", "while :; do ls /usr >/dev/null; done").wait()
            with closing(send(daemon, "/v1/profile")):
                time.sleep(1)
                daemon.process.send_signal(signal.SIGHUP)
                heard = messages_until_ready(manager)
        finally:
            done.set()
    assert heard[-3:] == [b"RELOADING=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    assert "left no time to read it" in daemon.log()
