"""Real programs recorded by the real daemon, and days made of their samples."""
import json
import re
import subprocess
from contextlib import closing

from harness import ROOT, WORKLOADS, Cgroup, Daemon, free_port, run, smolder, wait_for

REPLAY = ROOT / "build/tests/tools/replay_history"
HOUR = 3600
DAY = 24 * HOUR
HZ = 49
RECORDING_HZ = 2999
PYTHON = """import argparse, ast, json
text = open(argparse.__file__).read()
while True:
    json.dumps(ast.unparse(ast.parse(text)))"""


def scripts():
    """By service. No other load that we know has as many different stacks as g++."""
    compile_it = f"/usr/bin/g++ -std=c++20 -c -o /dev/null {WORKLOADS}/library_user.cc"
    port = free_port()
    return {
        "gxx": f"(while :; do {compile_it} -O0 -g; done) & while :; do {compile_it} -O2 -g; done",
        "python": f"/usr/bin/python3 -c '{PYTHON}'",
        "redis": f"redis-server --bind 127.0.0.1 --port {port} --save '' & while :; do "
                 f"redis-benchmark -p {port} -q -n 3000 -t set,get,incr,zadd,lrange_100; done",
        "idle": "while sleep 0.5; do :; done",
    }


def record(folder, gxx_samples, services=None):
    """Returns the state folder, once g++ has run for about that many samples. The rate is high, so
    that this takes seconds."""
    with closing(Cgroup.create()) as cgroup:
        daemon = Daemon(folder, cgroup, "-F", RECORDING_HZ, "--interval", "1s", "--memory", "512M")
        try:
            for name, script in scripts().items():
                if name in (services or [name]):
                    cgroup.child(f"{name}.service").start(
                        "sh", "-c", script, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            usage = cgroup.path / "gxx.service/cpu.stat"
            wait_for(lambda: int(re.findall(r"usage_usec (\d+)", usage.read_text())[0])
                     >= gxx_samples * 10**6 / RECORDING_HZ, "g++ to run", timeout=600)
        finally:
            status = daemon.stop()
    assert status == 0, daemon.log()
    return daemon.state


def make_pool(state, path, *flags):
    smolder("dump", "--state-dir", state, "--since", "1h", "--full", "-o", path, *flags)
    return path


def busy(seconds, cores, window=15, weight=1):
    """A phase for `replay`."""
    return f"{seconds}:{window}:{window * cores * HZ // weight}:{weight}"


def idle(seconds):
    return f"{seconds}:{min(seconds, DAY)}:0"


def replay(state, max_size, pool, start, *phases):
    """See tests/tools/replay_history.c."""
    return json.loads(run(REPLAY, state, max_size, pool, start, *phases, timeout=3600).stdout)
