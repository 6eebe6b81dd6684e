"""Many JVMs at once, against the memory limit."""
import subprocess
import time

import meters
from defaults import HZ, WINDOW
from harness import WORKLOADS, run
from memory_meter import MemoryMeter
from peers import arena
from profilers import Smolder

JVMS = 20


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
