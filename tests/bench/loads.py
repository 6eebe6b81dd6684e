"""Loads that run until they are killed. Each gives a shell script for each of its services, and a
pattern for the functions that are the application's own."""
import shlex
from typing import NamedTuple

import layers
import workloads
from harness import WORKLOADS, free_port


class Load(NamedTuple):
    scripts: list
    own_names: str


def redis(folder):
    port = free_port()
    return Load([f"redis-server --bind 127.0.0.1 --port {port} --save '' & "
                 f"until redis-cli -p {port} ping; do sleep 0.02; done; "
                 f"redis-benchmark -p {port} -q -l -t set,get,incr,sadd,zadd"], r"\baeMain\b")


def gxx(folder):
    return Load([f"while :; do /usr/bin/g++ -std=c++20 -O2 -c -o /dev/null "
                 f"{WORKLOADS}/library_user.cc; done"], r"\btoplev::main\b")


def python(folder):
    return Load([workloads.python(folder, 10**9)], r"\b(un)?parse\b|\bdumps\b")


def mixed(folder):
    """With a stream of processes that each take about 20 ms."""
    loads = [load(folder) for load in (redis, gxx, python)]
    (folder / "text").write_text("".join(map(str, range(80_000))))
    return Load([*(script for load in loads for script in load.scripts),
                 f"while :; do gzip -c {folder}/text; done"],
                "|".join(load.own_names for load in loads))


def deep_stack(service):
    return lambda folder: Load([shlex.join(map(str, service(folder)))], r"layer\d\d")


ALL = {"redis": redis, "g++": gxx, "python": python, "mixed": mixed,
       **{name: deep_stack(service) for name, service in layers.ALL.items()}}
