"""What a group of processes costs, as the kernel counts it."""
import ctypes
import platform
import re
import statistics
import struct
from pathlib import Path

MIB = 1 << 20
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


def enable_bpf_stats():
    """The kernel times every BPF program for as long as the returned descriptor is open."""
    fd = ctypes.CDLL(None).syscall(SYS_BPF[platform.machine()], BPF_ENABLE_STATS,
                                   struct.pack("I", 0), 4)
    assert fd >= 0, "BPF statistics need root"
    return fd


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
