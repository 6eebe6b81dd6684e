"""`smolder top`, the live view of a running daemon."""
import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import termios
import time

import pyte
import pytest

from harness import SMOLDER, smolder, wait_for
from pprof_writer import Writer, field, message, varint
from stored_windows import store

ODD_NAME = "<b>&\x1b[2J"
ODD_SHOWN = "<b>&?[2J"
PAGE_DOWN = "\x1b[6~"
FRAME_MARKER = 4


class Screen(pyte.Screen):
    def delete_lines(self, count=None):
        """pyte leaves a line in place if the one that should move up to it was never drawn."""
        for y in range(self.lines):
            self.buffer[y] = self.buffer[y]
        super().delete_lines(count)


class Top:
    """`smolder top` on a pseudo-terminal, and the screen that it draws there."""

    def __init__(self, daemon, term="linux"):
        self.master, self.slave = os.openpty()
        self.screen = Screen(100, 30)
        self.stream = pyte.ByteStream(self.screen)
        self.resize(100, 30)
        self.process = subprocess.Popen(
            [SMOLDER, "top", "--socket", daemon.socket], env={"TERM": term, "LANG": "C.UTF-8"},
            stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def send(self, keys):
        os.write(self.master, keys.encode())

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.stream.feed(os.read(self.master, 65536))
        return "\n".join(line.rstrip() for line in self.screen.display)

    def expect(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.text()), pattern)
        except AssertionError:
            print(self.text())
            raise

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def start_top():
    started = []

    def start(*arguments):
        started.append(Top(*arguments))
        return started[-1]

    yield start
    for top in started:
        top.close()


@pytest.fixture
def spin(build, cgroup, tmp_path):
    """spin(NAME, SECONDS) starts a spinner whose service is NAME."""
    def start(name, seconds):
        return cgroup.start(shutil.copy(build("chain.c"), tmp_path / name), seconds)

    return start


def test_top_shows_services_and_answers_its_keys(start_daemon, start_top, spin):
    top = start_top(start_daemon("-F", "499"))
    top.expect("Nothing has run lately")
    spin(ODD_NAME, 600)
    spin("steady", 600)
    top.expect(rf"(?s)(?=.*steady)(?=.*{re.escape(ODD_SHOWN)})(?=.* \d{{3,}} samples)")
    top.send("p")
    top.expect("paused")
    first, second = top.expect(r"All services\n.*  (\S+)\n.*  (\S+)\n").groups()
    assert {first, second} == {"steady", ODD_SHOWN}

    top.send("j")
    hottest = top.expect(rf"FUNCTION in {re.escape(first)}\n +[\d.]+ +([\d.]+)% +[\d.]+%  c\n")
    assert float(hottest[1]) > 60
    top.send("s")
    top.expect(r"(?s)\*TOTAL.* 0\.0% +[\d.]+%  main\n")
    top.send("/MAINq\x7f\n")
    top.expect(r"FUNCTION in .*\n(.*main.*\n)+\n+/MAIN  q quit")
    top.send("\x1b")
    top.expect(r"%  c\n")
    top.send("j")
    top.expect(f"FUNCTION in {re.escape(second)}")

    top.resize(3, 2)
    top.expect(r"\Asm\nq\Z")
    top.resize(60, 9)
    first_row = top.expect(r"FUNCTION in .*\n(.*%.*)\n.*%.*\nq quit.*\Z")[1]
    top.send(PAGE_DOWN)
    wait_for(lambda: first_row not in top.text(), "the next page")
    top.send("q")
    assert top.process.wait(timeout=30) == 0
    assert termios.tcgetattr(top.slave)[3] & termios.ECHO


def test_top_outlives_the_daemon_and_ctrl_c_restores_the_terminal(start_daemon, start_top, spin):
    daemon = start_daemon()
    spin("steady", 600)
    top = start_top(daemon)
    top.expect("steady")
    daemon.stop(signal.SIGKILL)
    top.expect(r"(?s)daemon.*steady")
    top.send("\x03")
    top.process.wait(timeout=30)
    assert termios.tcgetattr(top.slave)[3] & termios.ECHO


def test_top_says_that_its_samples_were_thinned(start_daemon, start_top, tmp_path):
    window = Writer()
    for n in range(100):
        window.add_cpu(f"main;f{n}", 1, service_name="busy")
    # Thinning has left each stack standing for nine more.
    variance, = struct.unpack("Q", struct.pack("d", 9 * 10**7 * 100 * 10**7))
    service = message(window.string("service_name"), window.string("busy"))
    window.body += field(2, message(b"", bytes(2), service) + field(1000, b"\0" + varint(variance)))
    store(window, tmp_path, 1, int(time.time()), 60, version=1)
    top = start_top(start_daemon())
    top.expect(r"100 samples\nThinned to an effective 10 Hz: shares are right within 47 points")


def save_window(folder, number, start, left_out, samples=10):
    """Half of it is incomplete, which is a second thing to tell."""
    window = Writer().add_cpu("main;f", samples, service_name="busy")
    marker = message(1, window.string("[incomplete]"), window.string("libodd.so: odd"))
    window.body += field(5, marker + field(1000, FRAME_MARKER))
    sample = message(window.define(4, 0, 0, message(1)),
                     varint(samples) + varint(samples * 10**7),
                     message(window.string("service_name"), window.string("busy")))
    window.body += field(2, sample)
    store(window, folder, number, start, 60, left_out)


def test_top_names_the_cpus_left_out(start_daemon, start_top, tmp_path):
    now = int(time.time())
    save_window(tmp_path, 1, now - 60, [2, 3, 8191, 8192, 2**40])
    save_window(tmp_path, 2, now, [4, 6])
    daemon = start_daemon()
    start_top(daemon).expect(r"\nNot sampled: isolated CPUs (2-)?4,6.*--isolated-cpus.*\n"
                             r"50.0% is .incomplete. in libodd.*\n +CORES")


def test_top_does_not_take_cpus_left_out_for_idle(start_daemon, start_top, tmp_path):
    save_window(tmp_path, 1, int(time.time()), [5], samples=0)
    start_top(start_daemon()).expect(r"Nothing has run.*\noutside isolated CPU 5 .*--isolated-cpus")


def test_top_says_what_it_lacks(start_daemon, start_top, tmp_path):
    assert "nowhere" in smolder("top", "--socket", tmp_path / "nowhere", status=1).stderr
    daemon = start_daemon()
    assert "needs a terminal" in smolder("top", "--socket", daemon.socket, status=1).stderr
    for term, words in [("no-such", "is unknown here"), ("dumb", "cannot move its cursor")]:
        top = start_top(daemon, term)
        top.expect(words)
        assert top.process.wait(timeout=30) == 1
