"""The daemon at its defaults: on a busy host, on an idle one, and as it starts."""
import statistics
import subprocess
import time

import meters
import workloads
from harness import SMOLDER, run
from peers import arena, start_script
from profilers import Smolder

HZ = 49
WINDOW = 15


def watch(own, watched, seconds):
    """The CPU seconds of BPF, of user space and of the workloads, and the memory every 20 ms."""
    def costs():
        return meters.bpf_seconds(own), meters.cpu_seconds(own), meters.cpu_seconds(watched)

    before, maps, memory = costs(), meters.maps_mib(own), []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        memory.append(maps + meters.anonymous_mib(own))
        time.sleep(0.02)
    return [after - earlier for after, earlier in zip(costs(), before)], memory


def dump_ms(daemon):
    began = time.monotonic()
    run(SMOLDER, "dump", "--socket", daemon.socket)
    return 1000 * (time.monotonic() - began)


def busy(options):
    rows = []
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, HZ)
        for name, workload in workloads.ALL.items():
            start_script(watched.child(f"{name}.service"),
                         f"while :; do {workload(folder, 2)}; done")
        time.sleep(1)
        for title, windows in (("first", 2), ("next", options.windows)):
            (bpf, user, profiled), memory = watch(own, watched, windows * WINDOW)
            rows.append([f"{title} {windows} windows",
                         *(f"{100 * cost / profiled:.3f}" for cost in (bpf, user, bpf + user)),
                         f"{statistics.median(memory):.1f}", f"{max(memory):.1f}",
                         f"{meters.proportional_mib(own):.1f}"])
        dumps = [dump_ms(smolder.daemon) for _ in range(5)]
        output = smolder.finish()
    meters.print_table(
        f"All workloads at the defaults: {100 * output.whole / output.samples:.2f}% whole",
        ["span", "BPF % of CPU profiled", "user %", "together %", "memory MB, median", "peak",
         "PSS"], rows)
    print(f"\nA dump of the last minute, beside the workloads: {meters.summary(dumps)} ms")


def idle(options):
    with arena() as (folder, own, watched):
        smolder = Smolder(folder, own, watched, HZ)
        time.sleep(WINDOW + 1)
        before = meters.bpf_seconds(own) + meters.cpu_seconds(own)
        time.sleep(2 * WINDOW)
        used = meters.bpf_seconds(own) + meters.cpu_seconds(own) - before
        memory = meters.anonymous_mib(own) + meters.maps_mib(own)
        smolder.finish()
    meters.print_table("Idle", ["% of one core", "memory MB"],
                       [[f"{100 * used / (2 * WINDOW):.4f}", f"{memory:.1f}"]])


def start_up_ms():
    """The daemon says "started" once its timers run, so a sample is at most a period away."""
    with arena() as (folder, own, watched):
        began = time.monotonic()
        daemon = own.start(SMOLDER, "daemon", "-c", "/dev/null", "--cgroup", watched.path,
                           "--socket", folder / "sock", "--state-dir", folder,
                           stderr=subprocess.PIPE)
        assert b"started" in daemon.stderr.readline()
        return 1000 * (time.monotonic() - began + 1 / HZ)


def start_up(options):
    meters.print_table("Start", ["ms to the first sample"],
                       [[meters.summary(start_up_ms() for _ in range(3 * options.repeat))]])
