"""Drives the symbolizer without the sampler, through build/tests/tools/symbolize."""
import json
import os
import random
import re
import signal
import struct
import subprocess
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, run, wait_for

LIBC = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
# Makes neighbours.c a library whose functions keep their order.
LIBRARY = ("-DLIBRARY", "-shared", "-fPIC", "-fno-toplevel-reorder")
Symbol = namedtuple("Symbol", "name address size")


class Symbolizer:
    def __init__(self, *flags, wrapper=()):
        command = [*wrapper, ROOT / "build/tests/tools/symbolize", *flags]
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


class FuseMount:
    """Shows `folder` at `path` through FUSE, in a mount namespace that the `enter` prefix joins."""

    def __init__(self, folder):
        self.path = folder.with_name(f"{folder.name}-fuse")
        self.path.mkdir()
        self.server = subprocess.Popen(["unshare", "--mount", "bindfs", "-f", "-o",
                                        "entry_timeout=600,attr_timeout=600", folder, self.path])
        self.enter = ("nsenter", f"--target={self.server.pid}", "--mount")
        mounts = Path(f"/proc/{self.server.pid}/mounts")
        wait_for(lambda: str(self.path) in mounts.read_text(), "the FUSE mount")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.kill()
        self.server.wait()

    @contextmanager
    def paused(self):
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.server.send_signal(signal.SIGCONT)


def many_functions(path, count):
    """Writes an ELF file whose function N is the byte at offset 4096 + N. Linkers take longer."""
    name_size = len("function_0000000\0")
    names = b"\0" + b"".join(b"function_%07d\0" % n for n in range(count))
    symbol = struct.Struct("<IBBHQQ").pack
    symbols = bytes(24) + b"".join(symbol(1 + n * name_size, 0x12, 0, 1, 4096 + n, 1)
                                   for n in range(count))
    symbols_at = 4096 + count + -count % 8
    sections_at = symbols_at + len(symbols)

    section = struct.Struct("<IIQQQQIIQQ").pack
    text = section(0, 1, 6, 4096, 4096, count, 0, 0, 1, 0)
    symtab = section(0, 2, 0, 0, symbols_at, len(symbols), 3, 1, 8, 24)
    strtab = section(0, 3, 0, 0, sections_at + 4 * 64, len(names), 0, 0, 1, 0)
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, sections_at, 0,
                         64, 56, 1, 64, 4, 3)
    segment = struct.pack("<IIQQQQQQ", 1, 5, 4096, 4096, 4096, count, count, 4096)
    path.write_bytes(b"".join([(header + segment).ljust(symbols_at, b"\0"), symbols,
                               bytes(64), text, symtab, strtab, names]))
    return path


def offsets_of(path, addresses):
    """File offsets for virtual addresses."""
    headers = run("readelf", "-lW", path).stdout
    loads = [[int(field, 16) for field in match]
             for match in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers)]
    return [next(address - start + offset for offset, start, size in loads
                 if start <= address < start + size) for address in addresses]


def functions_of(path):
    """The functions in the symbol table that have a size."""
    table = run("nm", "-S", "--defined-only", path).stdout
    return [Symbol(name, int(address, 16), int(size, 16))
            for address, size, name in re.findall(r"^(\w+) (\w+) [tTWi] (.+)", table, re.M)]


def address_of(path, name):
    return next(symbol.address for symbol in functions_of(path) if symbol.name == name)


def offset_of(path, name, plus=0):
    return offsets_of(path, [address_of(path, name) + plus])[0]


def split_debug(program, folder):
    """Leaves a stripped copy in `folder`, and returns it with its debug file, which lies beside."""
    stripped, debug = folder / program.name, folder / f"{program.name}.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, stripped)
    return stripped, debug


def seeded_addresses(path, count):
    """Addresses inside functions, each byte as likely as any other."""
    symbols = functions_of(path)
    generator = random.Random(1)
    chosen = generator.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return [symbol.address + generator.randrange(symbol.size) for symbol in chosen]


def addr2line(tool, path, addresses):
    """For each address its frames as (name, file, line), the physical function first."""
    text = run(tool, "-afi", "-e", path, input="\n".join(map(hex, addresses))).stdout
    stacks = []
    for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]:
        frames = re.findall(r"(.*)\n(.*):(\d+|\?).*\n", block)
        stacks.append([(name, file, int(line.replace("?", "0")))
                       for name, file, line in reversed(frames)])
    return stacks


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def debug_path_of(path):
    build_id = build_id_of(path)
    return Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
