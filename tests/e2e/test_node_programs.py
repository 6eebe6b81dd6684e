"""Programs that others wrote, beside V8's own profiler. Only `make test-runtimes` has the time."""
import json
import os
import re
from collections import Counter

import pytest

from harness import ROOT
from nodejs import SCRIPTS, VERSIONS, node, scripted, warm_up
from runtime_tests import ALL_RUNTIMES, Samples, gaps, hottest, is_whole, record, shares

pytestmark = [pytest.mark.skipif(not ALL_RUNTIMES, reason='run "make test-runtimes"'),
              pytest.mark.alone]

MODULES = ROOT / "build/npm/node_modules"
PROGRAMS = {
    "tsc": (MODULES / "typescript/lib/tsc.js", "--noEmit", "--strict", "--lib", "esnext,dom",
            MODULES / "typescript/lib/typescript.d.ts"),
    "express": (SCRIPTS / "shop.js", MODULES, 45000),
}
RUNS = 2
# V8's profiler gives this one about half as much again as a clock around its system call shows.
OVERCHARGED = "writevGeneric"
UNSEEN = re.compile("Heap::CollectGarbage|node::CreateEnvironment|node::NewContext|"
                    "node::profiler::")


def key(name, file, line):
    return "" if name.startswith("(anonymous") else name, os.path.basename(file), line


def script_shares(stacks):
    """Of the samples with JavaScript. Native code counts for the function that has called it."""
    return shares({stack: n for stack, n in stacks.items()
                   if stack and stack[-1][0] != OVERCHARGED})


def stacks_of_smolder(samples):
    """V8's profiler gives the collector no callers, and misses the start and the end."""
    stacks = Counter()
    for (thread, frames), n in samples.items():
        if thread not in ("client", "warm-nested") and not UNSEEN.search(str(frames)):
            stacks[tuple(key(*frame[:3]) for frame in scripted(frames))] += n
    return stacks


def stacks_of_v8(path):
    """Its timer is often late, so each sample weighs the time since the last."""
    profile = json.loads(path.read_text())
    stacks = {profile["nodes"][0]["id"]: ()}
    nodes = {each["id"]: each for each in profile["nodes"]}
    for parent in profile["nodes"]:
        for child in parent.get("children", ()):
            call = nodes[child]["callFrame"]
            function = key(call["functionName"], call["url"], call["lineNumber"] + 1)
            stacks[child] = stacks[parent["id"]] + (function,) * (call["lineNumber"] >= 0)
    times = Counter()
    for sample, microseconds in zip(profile["samples"], profile["timeDeltas"]):
        times[stacks[sample]] += microseconds
    return times


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_are_whole_and_named(tmp_path, version, program):
    samples = record(tmp_path, warm_up(node(version)), (node(version), *PROGRAMS[program]), hz=997)
    samples = Samples(samples - samples.of_thread("warm-nested"))

    def is_good(frames):
        return is_whole(frames) and not {each.name for each in frames} & {"[javascript]", "[anon]"}

    print(version, program, f"whole and named: {samples.share(is_good):.2%} of {samples.total()}")
    assert samples.where(scripted).total() > 1000
    samples.assert_mostly(is_whole)
    samples.assert_mostly(is_good, 0.98)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("version", VERSIONS)
def test_shares_agree_with_v8s_profiler(tmp_path, version, program):
    """Both watch the same runs. V8 counts time on the clock, so no thread may preempt another."""
    # In this version V8's profiler does not see what Maglev has inlined.
    flags = ["--no-maglev-inlining"] * (version == "24")
    command = ("chrt", "--batch", 0, node(version), *flags, "--cpu-prof", "--cpu-prof-name=v8.json",
               *PROGRAMS[program])
    ours, theirs = Counter(), Counter()
    for _ in range(RUNS):
        ours += stacks_of_smolder(record(tmp_path, warm_up(node(version)), command, hz=997))
        theirs += stacks_of_v8(tmp_path / "v8.json")
    ours, theirs = script_shares(ours), script_shares(theirs)

    own, total = (gaps(kind, hottest(kind, ours, theirs), ours, theirs) for kind in ours)
    print(version, program, "widest gaps: self", own.most_common(1), "total", total.most_common(1))
    assert max(own.values()) <= 3
    # The gaps add up towards the root.
    assert max(total.values()) <= 7
