"""Who calls whom in tests/workloads/node/chains.js."""
import re

from nodejs import SCRIPTS, scripted
from runtime_tests import is_whole

SOURCE = (SCRIPTS / "chains.js").read_text()
# Each of these, and each beginning of one, follows `drive`.
CHAINS = {
    "small": ["small first leaf", "small second leaf", "small third leaf"],
    "nested": ["nested middle inner spin"],
    "deep": ["deep " + "recurse " * 60 + "spin"],
    "builtins": ["builtins compare spin", "builtins visit Cart spin",
                 "builtins visit get_size spin"],
    "regexp": ["regexp"],
    "native": ["native digest", "native toJSON spin"],
    "unwinds": ["unwinds produce spin", "unwinds refuse spin"],
    "garbage": ["garbage young allocate"],
    "worker": ["nested middle inner spin"],
}


def modes(version):
    """The flags of each. Before Node.js 24, the builds leave Maglev out."""
    has_maglev = version.isdigit() and int(version) >= 24
    baseline = ["--always-sparkplug", "--no-opt", *["--no-maglev"] * has_maglev]
    calls = ["--no-turbo-inlining", *["--no-maglev-inlining"] * has_maglev]
    maglev = {"maglev": ["--no-turbofan"]} if has_maglev else {}
    return {"int": ["--jitless"], "base": baseline, "calls": calls, "all": [], **maglev}


def own_chain(frames):
    """The functions of chains.js that `drive` has called, or None."""
    scripts = scripted(frames)
    names = [frame.name for frame in scripts]
    if "drive" not in names or "[javascript]" in names:
        return None
    return [frame.name.replace(" ", "_") for frame in scripts[names.index("drive"):]
            if frame.file.endswith("/chains.js")]


def is_right(case):
    def test(frames):
        chain = own_chain(frames)
        return is_whole(frames) and chain is not None and any(
            known.split()[:len(chain)] == chain for known in CHAINS[case])

    return test


def first_line(name):
    definition = {"Cart": "constructor", "get size": "get size", "toJSON": "toJSON"}.get(
        name, rf"function\*? {name}")
    return SOURCE.count("\n", 0, re.search(rf"{definition}\(", SOURCE).start()) + 1


def is_full(case):
    return lambda frames: " ".join(own_chain(frames) or ()) in CHAINS[case]


def assert_chains(samples, prefix, cases=CHAINS, has_leaves=True):
    """Returns the share of right stacks."""
    right = total = 0
    for case in cases:
        own = samples.of_thread(f"{prefix}-{case}")
        assert own.total() >= 50, (prefix, case)
        own.assert_mostly(is_right(case), 0.95)
        if has_leaves or case in ("nested", "deep"):
            own.assert_mostly(is_full(case), 0.01 if case == "small" else 0.2)
        right, total = right + own.where(is_right(case)).total(), total + own.total()
    assert right >= 0.99 * total, prefix
    return right / total
