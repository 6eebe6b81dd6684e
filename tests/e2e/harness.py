"""Runs build/smolder and the programs that it profiles."""
import ctypes
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import toolchain  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]
SMOLDER = ROOT / "build/smolder"
KNOWN_TYPES = ("Types: samples, cpu, waits, offcpu, resident_samples, resident, faulted_samples, "
               "faulted, inuse_objects, inuse_space, alloc_objects, alloc_space, spans, time, "
               "calls, call_time.")
WORKLOADS = ROOT / "tests/workloads"
MARKERS = ("[truncated]", "[incomplete]", "[overflow]")
NO_DATA = "no data|no sample|no profile|leave none"
C_LIBRARY = ctypes.CDLL(None, use_errno=True)
PTRACE_TRACEME, PTRACE_DETACH = 0, 17


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end, and checks the exit status unless `status` is None."""
    options.setdefault("errors", "replace")
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                            **options)
    assert status is None or result.returncode == status, f"{command}\n{result.stderr}"
    return result


def smolder(*arguments, **options):
    return run(SMOLDER, *arguments, **options)


def wait_for(condition, what, timeout=30, pause=0.05):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
    return value


class Stacks(Counter):
    """Folded output: the value of each "root;...;leaf"."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in text.splitlines():
            stack, value = line.rsplit(" ", 1)
            stacks[stack] += int(value)
        return stacks

    def matching(self, pattern):
        return Stacks({stack: n for stack, n in self.items() if re.search(pattern, stack)})

    def share(self, pattern):
        return self.matching(pattern).total() / self.total()

    def marked(self):
        return self.matching("|".join(map(re.escape, MARKERS)))

    def whole_share(self):
        return 1 - self.marked().total() / self.total()


def unscoped(flags):
    """One tick in a shell that launches a workload makes a second service, and so, by default, a
    node for the service above every stack."""
    return flags if "--by" in flags else ("--by", "none", *flags)


def record(*command, flags=(), **options):
    """The stacks of a command, without scope nodes. Its own output is in `.result`."""
    output = Path(f"/tmp/smolder-test-{os.getpid()}-{time.monotonic_ns()}.folded")
    try:
        result = smolder("record", *unscoped(flags), "-o", output, "--", *command, **options)
        stacks = Stacks.parse(output.read_text())
    finally:
        output.unlink(missing_ok=True)
    stacks.result = result
    return stacks


def ptrace(request, pid):
    assert C_LIBRARY.ptrace(request, pid, None, None) == 0, os.strerror(ctypes.get_errno())


class Cgroup:
    """A cgroup of the test's own. Closing it ends what was started in it."""

    def __init__(self, path):
        self.path = path
        self.children = []
        self.processes = []
        path.mkdir()

    @classmethod
    def create(cls):
        mounts = [line.split() for line in open("/proc/self/mounts")]
        root = next(Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
        return cls(root / f"smolder-test-{os.getpid()}-{time.monotonic_ns()}")

    def child(self, name):
        self.children.append(Cgroup(self.path / name))
        return self.children[-1]

    def start(self, *command, **options):
        """The process joins while it is stopped after its exec, so that no tick in the fork of
        this interpreter is counted here."""
        process = subprocess.Popen([str(word) for word in command],
                                   preexec_fn=lambda: ptrace(PTRACE_TRACEME, 0), **options)
        self.processes.append(process)
        os.waitpid(process.pid, 0)
        try:
            (self.path / "cgroup.procs").write_text(str(process.pid))
        except OSError:
            process.kill()
            raise
        ptrace(PTRACE_DETACH, process.pid)
        return process

    def close(self):
        if not self.path.exists():
            return
        (self.path / "cgroup.kill").write_text("1")
        for child in self.children:
            child.close()
        for process in self.processes:
            process.wait()
        events = self.path / "cgroup.events"
        wait_for(lambda: "populated 0" in events.read_text(), "an empty cgroup")
        self.path.rmdir()


class Daemon:
    """`smolder daemon` on one cgroup, with its files in `folder`."""

    def __init__(self, folder, cgroup, *flags, config="", program=SMOLDER, **options):
        self.socket = folder / "sock"
        self.state = folder / "state"
        self.config = folder / "smolder.conf"
        self.log_path = folder / "daemon.log"
        self.config.write_text(config)
        command = [program, "daemon", "-c", self.config, "--socket", self.socket,
                   "--state-dir", self.state, "--cgroup", cgroup.path, *flags]
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen([str(word) for word in command], stderr=log, **options)
        wait_for(self._answers, "the daemon's socket")

    def _answers(self):
        assert self.process.poll() is None, self.log()
        return smolder("status", "--socket", self.socket, status=None).returncode == 0

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_no_client(self):
        """A connection outlives its client for a moment."""
        wait_for(lambda: Path("/proc/net/unix").read_text().count(f"{self.socket}\n") == 1,
                 "the listener to be alone")

    def status(self):
        return json.loads(smolder("status", "--socket", self.socket, "--json").stdout)

    def dump(self, *flags):
        """The stacks of the last minute, without scope nodes; none while there is no data."""
        result = smolder("dump", "--socket", self.socket, "--format", "folded", *unscoped(flags),
                         status=None)
        assert result.returncode == 0 or re.search(NO_DATA, result.stderr), result.stderr
        return Stacks.parse(result.stdout)

    def capture_during(self, action, *flags):
        """The output of a `dump -d` that lasts from before `action` to after it. If the capture
        ends first, as it may on a busy machine, both run again with a longer one."""
        for seconds in (1.5, 6, 24):
            earlier = self.log().count("capturing")
            earliest_end = time.monotonic() + seconds
            with ThreadPoolExecutor() as pool:
                dump = pool.submit(smolder, "dump", "--socket", self.socket, "-d", f"{seconds}s",
                                   *flags, status=None)
                wait_for(lambda: self.log().count("capturing") > earlier, "the capture's start")
                action()
                is_inside = time.monotonic() < earliest_end
            if is_inside:
                assert dump.result().returncode == 0, dump.result().stderr
                return dump.result().stdout
        raise AssertionError("every capture ended before the action did")

    def reload(self, config):
        """Returns once the daemon has taken or refused the file."""
        before = self.log().count("reloaded")
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log().count("reloaded") > before, "the reload")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(timeout=60)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def stolen_seconds():
    with open("/proc/stat") as stat:
        return int(stat.readline().split()[8]) / os.sysconf("SC_CLK_TCK")


def assert_agrees_with_getrusage(command):
    """The profile holds 95% to 105% of the command's CPU time, give or take the steal time."""
    stolen = -stolen_seconds()
    stacks = record("bash", "-c", f"{command}; times")
    stolen += stolen_seconds()
    used = sum(map(float, re.findall(r"0m([\d.]+)s", stacks.result.stdout)))
    counted = stacks.total() / 997
    assert 0.95 * used - stolen <= counted <= 1.05 * used + stolen, (used, counted, stolen)
    return stacks
