"""A library is replaced under a running program, and its debug file goes with it."""
import gzip
import os
import signal
from pathlib import Path

from harness import WORKLOADS, run, smolder, wait_for
from symbolize import LIBRARY, split_debug

MAX_COPY_BYTES = 32 << 20


def descriptors(pid):
    return run("ls", "-l", f"/proc/{pid}/fd/", status=None).stdout


def children(pid):
    return run("ps", "--ppid", pid, "-o", "pid=").stdout.split()


class Service:
    """Spins in a static function of a stripped library, but only within profile()."""

    def __init__(self, name, folder, library, cgroup, debug_bytes=None):
        self.name, self.cgroup, self.folder = name, cgroup, folder / name
        self.folder.mkdir()
        self.library, self.debug = split_debug(library, self.folder)
        if debug_bytes:
            os.truncate(self.debug, debug_bytes)
        run("gcc", "-DCALLER", "-o", folder / f"{name}d", WORKLOADS / "neighbours.c", self.library)
        self.process = cgroup.start(folder / f"{name}d", 60)
        maps = Path(f"/proc/{self.process.pid}/maps")
        wait_for(lambda: str(self.library) in maps.read_text(), "the library", pause=0.005)
        self.process.send_signal(signal.SIGSTOP)

    def upgrade(self, library):
        (self.folder / "new").mkdir()
        split_debug(library, self.folder / "new")[0].rename(self.library)
        self.debug.unlink()

    def profile(self, daemon, phase):
        """The frames that the library's entry has called, and whether they have lines."""
        service = f"{self.name}-{phase}"
        group = self.cgroup.child(f"{service}.service")
        (group.path / "cgroup.procs").write_text(str(self.process.pid))
        self.process.send_signal(signal.SIGCONT)
        wait_for(lambda: daemon.dump("--service", service).matching(";enter;"), "samples")
        self.process.send_signal(signal.SIGSTOP)
        stacks = daemon.dump("--service", service).matching(";enter;")
        saved = self.folder.with_name(f"{service}.pb.gz")
        smolder("dump", "--socket", daemon.socket, "--service", service, "-o", saved)
        return ({stack.split(";enter;")[1].split(";")[0] for stack in stacks},
                b"neighbours.c" in gzip.decompress(saved.read_bytes()))


def test_names_outlast_an_upgrade(build, cgroup, start_daemon, tmp_path):
    old, new = (build("neighbours.c", *LIBRARY, "-g", f"-DHOT={name}", name="libwork.so")
                for name in ("hot", "newer"))
    usual = Service("usual", tmp_path, old, cgroup)
    too_large_to_copy = Service("large", tmp_path, old, cgroup, MAX_COPY_BYTES + 1)
    daemon = start_daemon("-F", 997, "--interval", "200ms")
    pid = daemon.process.pid
    before = usual.profile(daemon, "before")
    assert before == ({"hot"}, True)
    assert too_large_to_copy.profile(daemon, "before") == before
    wait_for(lambda: "libwork.so" not in descriptors(pid), "windows without a sample")

    for service in usual, too_large_to_copy:
        service.upgrade(new)
    assert too_large_to_copy.profile(daemon, "after") == before
    for child in children(pid):
        os.kill(int(child), signal.SIGKILL)
    assert usual.profile(daemon, "after") == before
    assert all(copy.stat().st_size <= MAX_COPY_BYTES
               for copy in (tmp_path / "state/debug-copies").iterdir())
