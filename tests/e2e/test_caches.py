"""The sampler's caches change no stack.

Two daemons take stacks at the same context switches. The reference keeps no mappings, rules,
blocks of memory or Java scopes, and leaves out no switch. The programs share one CPU, so each is
preempted at any instruction, and nothing moves between the two hooks. A thread has the name of the
job that it runs, so an earlier job's stack would be a new one."""
import os
import shlex
import subprocess

import java
from harness import WORKLOADS, Daemon, wait_for
from interpreters import Build
from nodejs import node
from test_scripts import case

LEAST_OWN_STACKS = 5


def programs(build, folder):
    """Each replaces its code as it runs, or is replaced by other processes. The values are the
    command, and a function of its own."""
    plugins = [build("plugins.c", "-shared", "-fPIC", f"-DPLUGIN=plugin_{size}",
                     f"-DFRAME_BYTES={size}") for size in (2000, 3000)]
    return {
        "plugins": ([build("plugins.c"), 60, *plugins], r"main;serve;plugin_\d+"),
        "gcc": (["gcc", "-D_GNU_SOURCE", "-O2", "-S", "-o-", WORKLOADS / "waits.c"],
                "toplev::main"),
        "python": (["/usr/bin/python3", "-B", WORKLOADS / "python_cases.py", "reuse"], "job_"),
        "php": (case(Build("php"), folder, "job", 1), "job_"),
        "ruby": (case(Build("ruby"), folder, "churn", 20), "job_"),
        "perl": (case(Build("perl"), folder, "churn", 20), "job_"),
        "node": ([node("system"), "--expose-gc", WORKLOADS / "node/churn.js", 9], r"p\d+_outer"),
        "java": (java.command("debian", "-XX:+UseSerialGC", "-Xmx16m", "shop.Churn", 30, 1500),
                 r"shop\.(Tenant|Churn)"),
    }


def start_all(cgroup, commands):
    for name, (command, _) in commands.items():
        cgroup.child(f"{name}.service").start(
            "taskset", "-c", max(os.sched_getaffinity(0)), "bash", "-ec",
            f"while :; do {shlex.join(map(str, command))}; done", stdout=subprocess.DEVNULL)


def waits(daemon):
    return daemon.dump("--type", "waits", "--lines", "--by", "service,thread", "--since", "1h")


def test_stacks_are_the_same_without_caches(start_daemon, cgroup, build, tmp_path):
    commands = programs(build, tmp_path)
    (tmp_path / "reference").mkdir()
    daemon = start_daemon("--off-cpu")
    reference = Daemon(tmp_path / "reference", cgroup, "--off-cpu",
                       env={**os.environ, "SMOLDER_REFERENCE": "1"})
    try:
        # Until a file has been read, a stack has what each daemon has so far.
        for prefix in "first-", "":
            start_all(group := cgroup.child(f"{prefix}round"),
                      {prefix + name: each for name, each in commands.items()})
            wait_for(lambda: all(
                stacks.matching(f"^{prefix}{name};.*(?:{own})").total() >= LEAST_OWN_STACKS
                for stacks in [waits(daemon)] for name, (_, own) in commands.items()),
                "each program's own code", timeout=90, pause=3)
            group.close()
            expected = waits(reference)
    finally:
        reference.stop()
    # A long wait that was not among the sampled has only its kernel stack.
    stacks = waits(daemon).matching(r"^(?!first-|[^;]*;[^;]*;\[incomplete\];[^;]*_\[k\])")
    assert {stack.split(";")[0] for stack in stacks} >= set(commands)
    assert set(stacks) - set(expected) == set()
