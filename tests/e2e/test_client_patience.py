"""A command tells a daemon that is slow from one that is stuck. Both take a minute to show."""
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

import pytest

from harness import smolder

PATIENCE = 60


class SlowAnswer(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(PATIENCE + 10)
        self.send_response(404)
        self.end_headers()
        self.wfile.write(b"the late answer\n")

    def log_message(self, *_):
        pass


@pytest.mark.wide
def test_a_slow_daemon_is_awaited_and_a_stuck_one_is_given_up(start_daemon, tmp_path):
    def capture(path):
        return smolder("dump", "-d", "1s", "--socket", path, status=1, timeout=300).stderr

    stuck = start_daemon()
    with ThreadingUnixStreamServer(str(tmp_path / "slow"), SlowAnswer) as slow, \
            ThreadPoolExecutor() as pool:
        pool.submit(slow.serve_forever)
        stuck.process.send_signal(signal.SIGSTOP)
        try:
            from_slow, from_stuck = pool.map(capture, [tmp_path / "slow", stuck.socket])
        finally:
            stuck.process.send_signal(signal.SIGCONT)
            slow.shutdown()
    assert "the late answer" in from_slow
    assert "does not answer" in from_stuck
