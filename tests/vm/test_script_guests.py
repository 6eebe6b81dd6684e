"""Debian's PHP, Ruby and Perl, on the oldest kernel and on each processor."""
import base64
import shlex

import pytest

from guest import TIMEOUT, Guest
from guest_daemon import GuestDaemon
from harness import wait_for
from interpreters import DEBIAN, SCRIPTS, SUFFIXES, Build, each, flags_of
from runtime_tests import Samples
from script_chains import assert_chains, threads
from test_node_guests import GUESTS

PROGRAMS = {"php": "php8.2", "ruby": "ruby3.1 --disable-gems", "perl": "perl"}


@pytest.fixture(scope="module", params=GUESTS)
def daemon(request, tmp_path_factory):
    machine, version = GUESTS[request.param]
    with Guest(machine, version, tmp_path_factory.mktemp("guest"),
               [machine.smolder, SCRIPTS]) as guest, GuestDaemon(guest) as started:
        yield started


@each([*DEBIAN, Build("php", "debian", "function")])
def test_chains(daemon, build):
    samples = Samples()

    def capture():
        return Samples.parse(base64.b64decode(daemon.guest.run(
            "smolder dump --socket /tmp/d/sock -d 15s -F 199 -o /tmp/out.pb.gz 2>/dev/null; "
            "base64 /tmp/out.pb.gz")))

    def has_enough():
        samples.update(capture())
        return all(samples.of_thread(name).total() >= 200 for name in threads(build))

    command = (f"{PROGRAMS[build.language]} {shlex.join(flags_of(build))} "
               f"/test/scripts/chain.{SUFFIXES[build.language]}")
    with daemon.guest.running(f"while SLOWNESS=10 {command}; do :; done"):
        capture()
        wait_for(has_enough, "samples of each case", TIMEOUT)
    assert_chains(samples, build)
