"""What a group of processes costs, as the kernel counts it."""
import ctypes
import json
import os
import platform
import re
import statistics
import struct
import subprocess
from pathlib import Path

MIB = 1 << 20
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_PROG_LOAD, BPF_RAW_TRACEPOINT_OPEN, BPF_ENABLE_STATS = 5, 17, 32
BPF_PROG_TYPE_RAW_TRACEPOINT = 17
RETURN_ZERO = bytes.fromhex("b700000000000000 9500000000000000")


def bpf(command, layout, *values):
    attributes = struct.pack(layout, *values)
    fd = ctypes.CDLL(None).syscall(SYS_BPF[platform.machine()], command, attributes,
                                   len(attributes))
    assert fd >= 0, "BPF needs root"
    return fd


def enable_bpf_stats():
    """The kernel times every BPF program for as long as the returned descriptor is open."""
    return bpf(BPF_ENABLE_STATS, "I", 0)


def attach_empty_hook(tracepoint):
    """A program that only returns runs there, for as long as the returned descriptor is open."""
    buffers = [ctypes.create_string_buffer(each) for each in (RETURN_ZERO, b"MIT", tracepoint)]
    code, licence, name = map(ctypes.addressof, buffers)
    program = bpf(BPF_PROG_LOAD, "IIQQ", BPF_PROG_TYPE_RAW_TRACEPOINT, 2, code, licence)
    link = bpf(BPF_RAW_TRACEPOINT_OPEN, "QI", name, program)
    os.close(program)
    return link


def pids(cgroup):
    return [int(pid) for path in cgroup.path.rglob("cgroup.procs")
            for pid in path.read_text().split()]


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""  # The process has just ended.


def field(text, name):
    found = re.search(rf"^{name}:?\s+(\d+)", text, re.M)
    return int(found[1]) if found else 0


def cpu_seconds(cgroup):
    return field(read(cgroup.path / "cpu.stat"), "usage_usec") / 1e6


def bpf_total(cgroup, kind, name):
    """A sum over the BPF objects of one kind, "prog" or "map", that the processes hold."""
    infos = [read(fd) for pid in pids(cgroup) for fd in Path(f"/proc/{pid}/fdinfo").glob("*")]
    return sum({field(info, f"{kind}_id"): field(info, name)
                for info in infos if f"{kind}_type:" in info}.values())


def bpf_seconds(cgroup):
    return bpf_total(cgroup, "prog", "run_time_ns") / 1e9


def anonymous_mib(cgroup):
    return sum(field(read(f"/proc/{pid}/status"), "RssAnon") for pid in pids(cgroup)) / 1024


def maps_mib(cgroup):
    return bpf_total(cgroup, "map", "memlock") / MIB


def all_maps():
    """The bytes of each BPF map by its id, with those that only another map holds."""
    listing = subprocess.run(["bpftool", "--json", "map"], stdout=subprocess.PIPE, check=True)
    return {each["id"]: each["bytes_memlock"] for each in json.loads(listing.stdout)}


def proportional_mib(cgroup):
    return sum(field(read(f"/proc/{pid}/smaps_rollup"), "Pss") for pid in pids(cgroup)) / 1024


def summary(values):
    """The median, and half the range."""
    values = [value for value in values if value is not None]
    if not values:
        return "-"
    middle = statistics.median(values)
    digits = 0 if abs(middle) >= 100 else 1 if abs(middle) >= 1 else 3
    return f"{middle:.{digits}f} ±{(max(values) - min(values)) / 2:.{digits}f}"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
