"""Real services, each in a cgroup of its own, and clients for them."""
import glob
import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import psycopg2

from harness import WORKLOADS, free_port, run, wait_for

SOURCES = WORKLOADS / "services"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def newest(pattern):
    return max(glob.glob(pattern))


def wait_until_quiet(cgroup):
    """Until its processes use next to no CPU."""
    def used():
        return int((cgroup.path / "cpu.stat").read_text().split()[1])

    def is_quiet():
        before = used()
        time.sleep(0.3)
        return used() - before < 2000

    wait_for(is_quiet, "the services to start")


class Prices(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.3)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def slow_prices():
    with ThreadingHTTPServer(("127.0.0.1", 0), Prices) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class WebService:
    def __init__(self, process, port):
        self.process, self.pid, self.port = process, process.pid, port
        wait_for(self._answers, "the service", timeout=60)

    def _answers(self):
        assert self.process.poll() is None
        try:
            return self.get("/")
        except OSError:
            return False

    def get(self, path):
        with urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=60) as answer:
            answer.read()
            return True

    def fill_its_pool(self):
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(self.get, ["/price"] * 32))

    @contextmanager
    def asked_for(self, *paths, pause=0):
        """One client for each path asks again and again."""
        done = threading.Event()

        def ask(path):
            while not done.wait(pause):
                self.get(path)

        with ThreadPoolExecutor(len(paths)) as pool:
            clients = [pool.submit(ask, path) for path in paths]
            try:
                yield
            finally:
                done.set()
        for client in clients:
            client.result()


def gunicorn(cgroup, *flags, **settings):
    port = free_port()
    return WebService(cgroup.child("shop.service").start(
        "gunicorn", "--bind", f"127.0.0.1:{port}", "--workers", 2, *flags, "--chdir", SOURCES,
        "shop", env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **settings}, **QUIET), port)


def store(cgroup, java, folder, prices):
    run("javac", "-J-XX:TieredStopAtLevel=1", "--release", 8, "-d", folder, SOURCES / "Store.java")
    port = free_port()
    return WebService(cgroup.child("store.service").start(
        java, "-XX:-UsePerfData", "-cp", folder, "store.Store", port, prices, **QUIET), port)


def signup(cgroup, folder, *arguments):
    if not (folder / "signup").exists():
        run("go", "build", "-o", folder / "signup", SOURCES / "signup.go")
    port = free_port()
    return WebService(cgroup.start(folder / "signup", port, *arguments, **QUIET), port)


class Postgres:
    """With pgbench's tables. It refuses to run as root, and listens only in its own folder."""

    def __init__(self, cgroup):
        programs = newest("/usr/lib/postgresql/*/bin")
        self.folder = tempfile.mkdtemp(prefix="smolder-test-")
        self.address = f"host={self.folder} user=postgres dbname=postgres"
        shutil.chown(self.folder, "nobody")
        options = {"user": "nobody", "cwd": self.folder}
        run(f"{programs}/initdb", "--no-sync", "-U", "postgres", "data", **options)
        self.process = cgroup.child("postgresql.service").start(
            f"{programs}/postgres", "-D", "data", "-h", "", "-k", self.folder, **options, **QUIET)
        self.pid = self.process.pid
        wait_for(lambda: run("pg_isready", "-d", self.address, status=None).returncode == 0,
                 "PostgreSQL")
        run("pgbench", "-i", "-s", 4, self.address)
        self.ask("checkpoint")
        # Opened now: a capture would rightly show a new session's wait for its first packet.
        self.locker = psycopg2.connect(self.address)

    def ask(self, statements):
        return run("psql", "-XAtc", statements, self.address).stdout

    def lock_table(self, seconds):
        with self.locker, self.locker.cursor() as cursor:
            cursor.execute(f"lock table pgbench_branches; select pg_sleep({seconds})")

    @contextmanager
    def under_pgbench(self, clients):
        with subprocess.Popen(["pgbench", "-c", str(clients), "-T", "600", self.address],
                              **QUIET) as bench:
            try:
                count = "select count(*) from pg_stat_activity where application_name = 'pgbench'"
                wait_for(lambda: int(self.ask(count)) >= clients, "pgbench's clients")
                yield
            finally:
                bench.kill()

    def close(self):
        self.locker.close()
        self.process.terminate()
        self.process.wait(timeout=60)
        shutil.rmtree(self.folder)
