"""Drives the symbolizer without the sampler, through build/tests/tools/symbolize."""
import json
import random
import re
import subprocess
from collections import namedtuple
from pathlib import Path

from harness import ROOT, run

LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
Symbol = namedtuple("Symbol", "name address size")


class Symbolizer:
    def __init__(self, *flags):
        command = [ROOT / "build/tests/tools/symbolize", *flags]
        self.process = subprocess.Popen([str(word) for word in command], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        assert self.process.wait(timeout=60) == 0

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, *words):
        self.send(*words)
        return self.receive()

    def functions(self, path, *offsets):
        """The physical function at each offset, or None."""
        batch = self.ask("names", path, *offsets)
        assert "error" not in batch, batch
        return [a["lines"][0]["function"] if a["lines"] else None for a in batch["answers"]]

    def child(self):
        return self.ask("stats")["pid"]

    def child_status(self):
        lines = Path(f"/proc/{self.child()}/status").read_text().splitlines()
        return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}

    def child_bytes(self, field):
        return int(self.child_status()[field].split()[0]) * 1024


def offsets_of(path, addresses):
    """File offsets for virtual addresses."""
    loads = [[int(field, 16) for field in match]
             for match in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", path).stdout)]
    return [next(address - start + offset for offset, start, size in loads
                 if start <= address < start + size) for address in addresses]


def functions_of(path):
    """The functions in the symbol table that have a size."""
    rows = (line.split(maxsplit=3) for line in run("nm", "-S", "--defined-only", path).stdout.splitlines())
    return [Symbol(row[3], int(row[0], 16), int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in ("t", "T", "W", "i") and int(row[1], 16)]


def offset_of(path, name, plus=0):
    address = next(symbol.address for symbol in functions_of(path) if symbol.name == name)
    return offsets_of(path, [address + plus])[0]


def seeded_addresses(path, count):
    """Addresses inside functions, each byte as likely as any other."""
    symbols = functions_of(path)
    generator = random.Random(1)
    chosen = generator.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return [symbol.address + generator.randrange(symbol.size) for symbol in chosen]


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def debug_path_of(path):
    build_id = build_id_of(path)
    return Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
