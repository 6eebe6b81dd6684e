"""Workloads that do their work each time that they are asked, and what probes leave in them."""
import re
import subprocess
from pathlib import Path


class OnRequest:
    """hoard.c or timed.cc, in a cgroup. Calling it has it work once, and returns what it said."""

    def __init__(self, cgroup, program, case, amount, **options):
        self.process = cgroup.start(program, case, amount, "wait", stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE, text=True, **options)
        self.pid = self.process.pid
        self._await_ready()

    def _await_ready(self):
        self.said = ""
        while (line := self.process.stdout.readline()) != "ready\n":
            assert line, "it has ended"
            self.said += line
        return self.said

    def __call__(self):
        print(file=self.process.stdin, flush=True)
        return self._await_ready()


def changed_code(pid):
    """How many bytes of the process's code differ from its files."""
    changed = 0
    mappings = re.findall(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)",
                          Path(f"/proc/{pid}/maps").read_text(), re.M)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, offset, path in mappings:
            start, end, offset = (int(number, 16) for number in (start, end, offset))
            memory.seek(start)
            now = memory.read(end - start)
            original = Path(path).read_bytes()[offset:offset + len(now)]
            if now[:len(original)] != original:
                changed += sum(a != b for a, b in zip(now, original))
    return changed
