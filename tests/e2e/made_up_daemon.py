"""Runs the history and the pusher on made-up windows, so that every total is known."""
import json
import subprocess
import time

import pytest

from harness import ROOT, wait_for

PERIOD = 10**9 // 49
ENDPOINTS = pytest.mark.parametrize("endpoint", ["push", "ingest"])


class MadeUpDaemon:
    def __init__(self, folder, url, flags):
        self.folder = folder
        self.cpu = 0
        (folder / "smolder.conf").write_text("[push]\nmax-backoff = 20ms\n")
        command = [ROOT / "build/tests/tools/made_up_daemon", "-c", folder / "smolder.conf",
                   "--state-dir", folder / "state", "--interval", "100ms",
                   *(["--url", url] if url else []), *flags]
        with open(folder / "log", "ab") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=log)

    def ask(self, line=b"status"):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()
        reply = self.process.stdout.readline()
        assert reply, self.log()
        return json.loads(reply)

    def window(self, services=2, samples=20, age=0, prefix=b"service"):
        self.cpu += services * samples * PERIOD
        return self.ask(b"window %d %d %d %s" % (time.time_ns() - age * 10**9, services, samples,
                                                 prefix))

    def until(self, condition):
        return wait_for(lambda: condition(status := self.ask()) and status, "the pusher")

    def settled(self):
        return self.until(lambda status: not status["pending"])

    def failed(self, times=1):
        return self.until(lambda status: status["failures"] >= times)

    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.communicate()


def refuse(refusal, when=lambda request: True):
    def hook(request):
        if when(request):
            raise refusal
    return hook
