"""Real services in trouble: the default report names the cause in its first rows, by the
application's function. Idle, they report nothing of note."""
import re
import shutil
from contextlib import closing

import pytest

import java
import services
from harness import free_port, run, smolder, wait_for

ROW = re.compile(r"^ *\S+ +([\d.]+) (s|ms|us|ns) +[\d.]+% +\S+ \S+  (\w+) +(.*)$", re.MULTILINE)
SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def prices():
    with services.slow_prices() as address:
        yield address


def waits(daemon, service):
    return smolder("dump", "--socket", daemon.socket, "-d", "1s", "-p", service.pid,
                   "--off-cpu").stdout


def waits_during(action, daemon, service):
    return daemon.capture_during(action, "-p", service.pid, "--off-cpu")


def assert_leads(report, kind, site):
    leading = ROW.findall(report)[:3]
    assert any(row[2] == kind and re.search(site, row[3]) for row in leading), report


def assert_nothing_of_note(report):
    """But for waits for a CPU, of which the other tests may leave too little."""
    assert "The largest idle waits:" in report, report
    rows = [(float(total) * SECONDS[unit], kind) for total, unit, kind, _ in ROW.findall(report)]
    assert sum(total for total, kind in rows if kind != "CPU") < 0.25, report
    assert "Nothing of note" in report or sum(total for total, _ in rows) > 0.04, report


def test_a_table_lock_in_postgresql_and_its_python_client(cgroup, daemon):
    with closing(services.Postgres(cgroup)) as postgres:
        assert_nothing_of_note(waits(daemon, postgres))
        with postgres.under_pgbench(4):
            report = waits_during(lambda: postgres.lock_table(1), daemon, postgres)
        assert_leads(report, "lock", "^LockAcquireExtended < LockRelationOid < ")
        assert "pq_getbyte" not in "".join(row[3] for row in ROW.findall(report) if row[2] != "CPU")

        shop = services.gunicorn(cgroup, DATABASE=postgres.address)
        assert_nothing_of_note(waits(daemon, shop))
        with shop.asked_for("/stock", pause=0.05):
            report = waits_during(lambda: postgres.lock_table(1), daemon, shop)
        assert_leads(report, "network", " < count_stock < application$")


def test_a_slow_call_and_a_slow_fsync_in_a_python_pool(cgroup, daemon, prices, tmp_path):
    shop = services.gunicorn(cgroup, "--threads", 16, PRICES=prices,
                             JOURNAL=str(tmp_path / "journal"))
    shop.fill_its_pool()
    assert_nothing_of_note(waits(daemon, shop))
    with shop.asked_for("/price"):
        assert_leads(waits(daemon, shop), "network", "^urlopen < fetch_price < application$")
    with shop.asked_for("/order"):
        assert_leads(waits(daemon, shop), "disk", "^fsync < save_order < application$")


@pytest.mark.parametrize("version", java.few("debian"))
def test_a_slow_call_and_contended_monitors_in_java(version, cgroup, daemon, prices, tmp_path):
    store = services.store(cgroup, java.home(version) / "bin/java", tmp_path, prices)
    store.fill_its_pool()
    with store.asked_for("/price"):
        assert_leads(waits(daemon, store), "network",
                     r"HttpURLConnection\.getInputStream < store\.Store\.fetchPrice < ")
    assert_nothing_of_note(waits(daemon, store))
    with store.asked_for(*["/reserve", "/ledger"] * 4):
        report = waits(daemon, store)
    assert_leads(report, "lock", r"^ObjectMonitor::enter < store\.Store\.reserveStock < ")
    assert_leads(report, "lock", r"^ObjectMonitor::enter < store\.Store\.writeLedger < ")


def test_one_stall_in_redis(cgroup, daemon):
    port = free_port()
    redis = cgroup.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                         "--enable-debug-command", "local", **services.QUIET)
    wait_for(lambda: run("redis-cli", "-p", port, "ping", status=None).returncode == 0, "redis")
    assert_nothing_of_note(waits(daemon, redis))
    report = waits_during(lambda: run("redis-cli", "-p", port, "debug", "sleep", 0.3),
                          daemon, redis)
    assert_leads(report, "sleep", "nanosleep < debugCommand")
    assert "not an event loop's tasks" in report


def test_a_regression_spread_over_many_callees_in_go(cgroup, daemon, tmp_path):
    for name, arguments in {"before": [], "after": ["slow"]}.items():
        signup = services.signup(cgroup, tmp_path, *arguments)
        with signup.asked_for("/", pause=0.01):
            smolder("dump", "--socket", daemon.socket, "-d", "1500ms", "-p", signup.pid,
                    "-o", tmp_path / f"{name}.pb.gz")
    report = smolder("diff", tmp_path / "before.pb.gz", tmp_path / "after.pb.gz").stdout
    assert re.search(r"< CALLERS\n.*  regexp\.MustCompile < main\.keepValid < main\.signUp\n",
                     report), report

    report = waits(daemon, signup)
    assert_nothing_of_note(report)
    assert "not goroutines" in report


def test_other_idle_servers(cgroup, daemon, tmp_path):
    (tmp_path / "nginx.conf").write_text("daemon off; worker_processes 2; pid pid; events {}")
    (tmp_path / "fpm.conf").write_text(f"[global]\nerror_log = /dev/null\n[www]\npm = static\n"
                                       f"pm.max_children = 2\nlisten = {tmp_path}/fpm\n")
    commands = [
        (shutil.which("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"),
        (services.newest("/usr/sbin/php-fpm*"), "-F", "-R", "-y", tmp_path / "fpm.conf"),
        ("node", "-e", "require('fs').stat('.', () => setTimeout(() => {}, 6e5))"),
        ("python3", "-c", "import asyncio, concurrent.futures as futures\n"
         "pool = futures.ProcessPoolExecutor(1); pool.submit(int)\n"
         "asyncio.run(asyncio.sleep(600))")]
    for command in commands:
        cgroup.start(*command, **services.QUIET)
    services.wait_until_quiet(cgroup)
    assert_nothing_of_note(
        smolder("dump", "--socket", daemon.socket, "-d", "1s", "--off-cpu", "--by", "none").stdout)
