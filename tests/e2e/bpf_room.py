"""How much of the verifier's limits each BPF program uses, by the rules of Linux 6.1.

That kernel allows 8 levels of calls, a loop's callback being one, and 512 bytes of stack along any
path, with each frame rounded up to 32. Later kernels round to 16.

    python3 tests/e2e/bpf_room.py build/gen/sampler.bpf.o
"""
import re
import sys
from collections import namedtuple
from functools import cache

from harness import run

# Each leaves room for the runtimes and kinds to come. The kernel's own limit is 1,000,000.
MAX_CALLS, MAX_STACK_BYTES, MAX_VERIFIED = 8 - 2, 512 - 96, 250_000
FRAME_BYTES, INSTRUCTION_BYTES = 32, 8

Function = namedtuple("Function", "name section start lines")
Room = namedtuple("Room", "calls stack_bytes deepest_frames")


def read_functions(path):
    listing = run("llvm-objdump", "-dr", "--no-show-raw-insn", path).stdout
    functions = []
    for line in listing.splitlines():
        if match := re.match(r"Disassembly of section (.*):", line):
            section = match[1]
        elif match := re.match(r"([0-9a-f]+) <(?!LBB)(\w+)>:", line):
            functions.append(Function(match[2], section, int(match[1], 16), []))
        elif line.startswith((" ", "\t")):
            functions[-1].lines.append(line.strip())
    return functions


def frame_bytes(function):
    """The lowest place that it reads, writes or takes the address of."""
    text = "\n".join(function.lines)
    places = re.findall(r"\(r10 - (\w+)\)", text)
    copies = re.findall(r"(r\d) = r10\n(?:.*\n)*?\d+:\s+\1 (.*)", text)
    assert all(use.startswith("+= -") for _, use in copies), (function.name, copies)
    return max((int(place, 0) for place in places + [use[4:] for _, use in copies]), default=0)


def callees(function, by_start):
    """A global function is named by a relocation. A static one, or a callback, by its place."""
    for line, following in zip(function.lines, function.lines[1:] + [""]):
        relocation = re.search(r"R_BPF_64_(32|64)\s+(\S+)", following)
        if relocation and relocation[2] == ".text":
            number = int(re.search(r"(?:call|=) (-?\w+)", line)[1], 0)
            yield by_start[number if relocation[1] == "64" else (number + 1) * INSTRUCTION_BYTES]
        elif relocation and relocation[1] == "32":
            yield relocation[2]
        elif re.match(r"\d+:\s+call", line):
            # Without a relocation, a call is to a helper or, from .text, to a place ahead or behind.
            assert 0 < int(line.split()[-1], 0) < 256, (function.name, line)


def measure(path):
    """The Room of each program, by name."""
    functions = {function.name: function for function in read_functions(path)}
    by_start = {each.start: each.name for each in functions.values() if each.section == ".text"}

    @cache
    def room(name):
        own = -(-max(frame_bytes(functions[name]), 1) // FRAME_BYTES) * FRAME_BYTES
        below = [room(callee) for callee in set(callees(functions[name], by_start))]
        heaviest = max(below, key=lambda each: each.stack_bytes, default=Room(0, 0, ()))
        return Room(1 + max((each.calls for each in below), default=0), own + heaviest.stack_bytes,
                    (f"{name} {own}", *heaviest.deepest_frames))

    return {each.name: room(each.name) for each in functions.values() if each.section != ".text"}


if __name__ == "__main__":
    for program, used in measure(sys.argv[1]).items():
        print(f"{program:28}{used.calls:2}{used.stack_bytes:5}  {', '.join(used.deepest_frames)}")
