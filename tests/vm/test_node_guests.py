"""Debian's Node.js, which is stripped, on the oldest kernel and on each processor."""
import base64
from dataclasses import replace

import pytest

from guest import AMD64, ARM64, TIMEOUT, Guest
from guest_daemon import GuestDaemon
from harness import wait_for
from node_chains import CHAINS, assert_chains
from nodejs import SCRIPTS
from runtime_tests import Samples

GUESTS = {
    "5.10-amd64": (replace(AMD64, disk="runtimes-amd64"), "5.10"),
    "6.1-amd64": (replace(AMD64, disk="runtimes-amd64"), "6.1"),
    "6.1-arm64": (replace(ARM64, disk="runtimes-arm64"), "6.1"),
}
MODES = {"int": "--jitless", "base": "--always-sparkplug --no-opt",
         "all": "--no-concurrent-recompilation"}


@pytest.fixture(scope="module", params=GUESTS)
def guest(request, tmp_path_factory):
    machine, version = GUESTS[request.param]
    with Guest(machine, version, tmp_path_factory.mktemp("guest"),
               [machine.smolder, SCRIPTS]) as booted:
        yield booted


@pytest.fixture(scope="module")
def daemon(guest):
    """`record` does not wait long enough for libnode's table, under emulation."""
    with GuestDaemon(guest) as started:
        with guest.running("node /test/node/chains.js warm 600 nested"):
            wait_for(lambda: started.dump().matching(";_start;.*;inner"), "the table", TIMEOUT)
        yield started


@pytest.mark.parametrize("mode", MODES)
def test_chains(guest, daemon, mode):
    samples = Samples()

    def has_enough():
        samples.update(Samples.parse(base64.b64decode(guest.run(
            "smolder dump --socket /tmp/d/sock -d 15s -F 199 -o /tmp/out.pb.gz 2>/dev/null; "
            "base64 /tmp/out.pb.gz"))))
        return all(samples.of_thread(f"{mode}-{case}").total() >= 50 for case in CHAINS)

    with guest.running(f"while node {MODES[mode]} /test/node/chains.js {mode} 1; do :; done"):
        wait_for(has_enough, "samples of each case", TIMEOUT)
    print(mode, assert_chains(samples, mode))
