"""Watches from outside what the memory limit covers: a process's anonymous memory, its children's,
and its BPF maps."""
import os
import re
import threading
from pathlib import Path

MIB = 1 << 20


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""  # It has just gone.


def number(text, name):
    found = re.search(rf"^{name}:\s+(\d+)", text, re.M)
    return int(found[1]) if found else 0


def anonymous_bytes(pid):
    """A child that has not run its program yet shares the parent's memory."""
    own = read(f"/proc/{pid}/status")
    children = [read(f"/proc/{child}/status") for path in Path(f"/proc/{pid}/task").glob("*")
                for child in read(path / "children").split()]
    return 1024 * sum(number(status, "RssAnon") for status in [own, *children]
                      if status is own or "Name:\tsmolder-" in status)


def map_bytes(pid):
    maps = {}
    for fd in Path(f"/proc/{pid}/fd").glob("*"):
        try:
            is_map = os.readlink(fd) == "anon_inode:bpf-map"
        except OSError:
            continue
        if is_map:
            info = read(f"/proc/{pid}/fdinfo/{fd.name}")
            maps[number(info, "map_id")] = number(info, "memlock")
    return sum(maps.values())


class MemoryMeter:
    """`peak` is the most that was seen inside the `with`."""

    def __init__(self, pid):
        self.pid = pid
        self.peak = 0
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def watch(self):
        """The maps are slow to read. What they gave up meanwhile must not count twice."""
        maps = map_bytes(self.pid)
        while not self.done.is_set():
            anonymous = 0
            for _ in range(10):
                anonymous = max(anonymous, anonymous_bytes(self.pid))
                self.done.wait(0.01)
            before, maps = maps, map_bytes(self.pid)
            self.peak = max(self.peak, anonymous + min(before, maps))

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.thread.join()
