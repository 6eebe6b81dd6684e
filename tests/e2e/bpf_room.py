"""How much of the verifier's limits each BPF program uses, by the rules of Linux 6.1.

That kernel allows 8 levels of calls, a loop's callback being one, and 512 bytes of stack along any
path, with each frame rounded up to 32. Later kernels round to 16.
"""
import re
import struct
from collections import namedtuple
from functools import cache

from harness import ROOT, run

# Each leaves room for the runtimes and kinds to come. The kernel's own limit is 1,000,000.
MAX_CALLS, MAX_STACK_BYTES, MAX_VERIFIED = 8 - 2, 512 - 96, 150_000
# That holds on the guests' kernels. The host's may be any, and Linux 6.18 counts up to 235,000.
MAX_VERIFIED_ON_HOST = 250_000
# The old dialect has the verifier follow its loops.
MAX_VERIFIED_OLD = 400_000
FRAME_BYTES, INSTRUCTION_BYTES = 32, 8
NAME_CHARS = 15

Function = namedtuple("Function", "name section start lines")
Room = namedtuple("Room", "calls stack_bytes deepest_frames")


def read_functions(path):
    listing = run("llvm-objdump", "-dr", path).stdout
    # Only the second byte tells the call of a function from that of a helper.
    listing = re.sub(r"(\d:\t)85 10(?: \w\w){6}\tcall", r"\1subcall", listing)
    listing = re.sub(r"(\d:\t)(?:\w\w[ \t])+", r"\1", listing)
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
        elif call := re.match(r"(\d+):\s+subcall (\S+)", line):
            yield by_start[(int(call[1]) + int(call[2], 0) + 1) * INSTRUCTION_BYTES]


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


def assert_room(path, verified, budget=MAX_VERIFIED):
    """Prints each program's figures first. `verified` has a kernel's count of instructions for each
    program that it has loaded, under as much of its name as the kernel keeps."""
    rooms = measure(path)
    budget = MAX_VERIFIED_OLD if "_old" in path.name else budget
    print(f"\n{'program':24}{'calls':>6}{'stack':>6}{'verified':>10}")
    counts = {name: verified.get(name) or verified.get(name[:NAME_CHARS], 0) for name in rooms}
    for name, room in rooms.items():
        print(f"{name:24}{room.calls:6}{room.stack_bytes:6}{counts[name] or '-':>10}")
    print(f"{'budget':24}{MAX_CALLS:6}{MAX_STACK_BYTES:6}{budget:10}")
    for name, room in rooms.items():
        assert room.calls <= MAX_CALLS and room.stack_bytes <= MAX_STACK_BYTES, (name, room)
    assert 0 < max(verified.values()) <= budget, verified


def with_broken_runtime(program, bpf_object, runtime, copy):
    """Copies smolder. In the copy, the runtime's functions call a helper that no kernel has.
    Their lookups in maps stay, since the old dialect finds its scratch space before all else."""
    sources = "".join(path.read_text() for path in ROOT.glob(f"bpf/runtimes/{runtime}*.h"))
    definition = r"^(?:(?:WITH_POINTERS|LONG_LOOP_OWNER) int |(?:GLOBAL|LOOP_WITH)\()(\w+)"
    names = re.findall(definition, sources, re.MULTILINE)
    sections = run("llvm-readelf", "--sections", bpf_object).stdout
    text_at = int(re.search(r"\.text +PROGBITS +\w+ (\w+)", sections)[1], 16)
    image = bytearray(program.read_bytes())
    text_at += image.index(bpf_object.read_bytes())
    for function in read_functions(bpf_object):
        calls = re.findall(r"^(\d+):\s+call (?!1$)\w+$", "\n".join(function.lines), re.M)
        for index in calls if re.sub("_(turn|global)$", "", function.name) in names else ():
            struct.pack_into("<i", image, text_at + int(index) * INSTRUCTION_BYTES + 4, 9999)
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy
