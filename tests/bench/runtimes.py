"""A deep stack of each runtime, beside the OpenTelemetry profiler; and many JVMs at once."""
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import layers
import meters
from defaults import HZ, WINDOW
from harness import WORKLOADS, Cgroup, run
from memory_meter import MemoryMeter
from peers import arena
from profilers import Smolder

JVMS = 20


def microseconds(own, watched):
    """BPF's and user space's for each tick of the load, in the median of three windows after the
    first. That leaves out what a profiler does only once."""
    def costs():
        return meters.bpf_seconds(own), meters.cpu_seconds(own), meters.cpu_seconds(watched)

    def window():
        before = costs()
        time.sleep(WINDOW)
        bpf, user, profiled = (after - earlier for after, earlier in zip(costs(), before))
        return [1e6 * cost / (HZ * profiled) for cost in (bpf, user, bpf + user)]

    time.sleep(WINDOW + 1)
    return sorted((window() for _ in range(3)), key=lambda each: each[-1])[1]


def with_smolder(service, _):
    with arena() as (folder, own, watched):
        command = service(folder)
        smolder = Smolder(folder, own, watched, HZ)
        watched.start(*command)
        costs = microseconds(own, watched)
        smolder.finish()
    return *costs, 100 * smolder.stacks.share(layers.FIRST)


def wait_until_confined(log):
    """It says that it keeps to its PID namespace before it starts its timers."""
    said = ""
    for line in log:
        said += line
        if "PID namespace translation enabled" in line:
            return
        if "eBPF tracer loaded" in line:
            break
    raise SystemExit(f"This profiler did not keep to its PID namespace, or did not start:\n{said}")


def with_opentelemetry(service, program):
    """It shares a PID namespace with the load and nothing else, and reports to otlp_sink.py."""
    with closing(Cgroup.create()) as aside, arena() as (folder, own, watched):
        sink = aside.start(sys.executable, Path(__file__).with_name("otlp_sink.py"), layers.LAST,
                           stdout=subprocess.PIPE, text=True)
        script = f"""
            mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
            (echo 0 >{watched.path}/cgroup.procs; exec {shlex.join(map(str, service(folder)))}) &
            exec {shlex.quote(str(program))} -samples-per-second {HZ} -disable-tls \
                -collection-agent 127.0.0.1:{int(sink.stdout.readline())}"""
        profiler = own.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                             script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        wait_until_confined(profiler.stdout)
        costs = microseconds(own, watched)
        sink.kill()
        reports = sink.stdout.read()
        assert profiler.poll() is None and reports, "it reported nothing"
    return *costs, None if "True" in reports else 0


def deep_stacks(options):
    contestants = {"smolder": with_smolder}
    if options.opentelemetry:
        contestants["OpenTelemetry"] = with_opentelemetry
    results = defaultdict(list)
    for _ in range(options.repeat):
        for stack in options.stacks:
            for name, measure in contestants.items():
                results[stack, name].append(measure(layers.ALL[stack], options.opentelemetry))
    meters.print_table(
        f"{layers.DEPTH} frames at {HZ} Hz",
        ["stack", "profiler", "BPF µs/sample", "user µs/sample", "together", "named %"],
        [[*key, *map(meters.summary, zip(*runs))] for key, runs in results.items()])


def many_jvms(options):
    """Each is a service of its own, and runs javac over and over."""
    with arena() as (folder, own, watched):
        run("javac", "-d", folder, WORKLOADS / "Recompile.java")
        smolder = Smolder(folder, own, watched, HZ)
        with MemoryMeter(smolder.daemon.process.pid) as memory:
            jvms = [watched.child(f"jvm{n}.service").start(
                "java", "-XX:-UsePerfData", "-Xmx128m", "-cp", folder, "Recompile", "-encoding",
                "UTF-8", "-d", folder / str(n), *WORKLOADS.glob("shop/*.java"),
                stderr=subprocess.DEVNULL) for n in range(JVMS)]
            time.sleep(options.windows * WINDOW + 1)
        assert all(jvm.poll() is None for jvm in jvms)
        limit = smolder.daemon.status()["cost"]["memory_limit_bytes"]
        smolder.finish()
    stacks = smolder.stacks
    shares = (stacks.whole_share(), stacks.share(r"com\.sun\.tools\.javac\."),
              1 - stacks.share(r"\[(java|anon|overflow)\]"), stacks.share(r"\[overflow\]"))
    meters.print_table(
        f"{JVMS} busy JVMs at the defaults",
        ["samples", "peak MiB", "limit", "whole %", "in javac %", "named %", "overflow %"],
        [[stacks.total(), f"{memory.peak / meters.MIB:.1f}", limit // meters.MIB,
          *(f"{100 * share:.2f}" for share in shares)]])
