"""What the tests of the runtimes share."""
import gzip
import os
import shlex
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import MARKERS, ROOT, SMOLDER, run
from pprof_reader import Pprof, fields, last

ALL_RUNTIMES = bool(os.environ.get("ALL_RUNTIMES"))

Frame = namedtuple("Frame", "name file line module")


def installed(target, version):
    """The prefix that this target of mk/conda.mk has filled."""
    prefix = ROOT / "build" / target / version
    if not (prefix / "installed").exists():
        log = Path(f"{prefix}.log")
        reason = log.read_text().strip()[-200:] if log.exists() else f'run "make {target}"'
        pytest.skip(f"{prefix} is not installed: {reason}")
    return prefix


def threads_and_frames(packed):
    """The value of each (thread, frames from the root) in a pprof file."""
    data = gzip.decompress(packed)
    profile, message = Pprof(data), fields(data)
    assert not profile.problem()
    texts = [text.decode() for text in message[6]]
    functions = {last(f[1]): (texts[last(f[2])], texts[last(f[4])])
                 for f in map(fields, message[5])}
    modules = {number: mapping.file for number, mapping in profile.mappings.items()}
    places = {last(place[1]): [Frame(*functions[last(line[1])], last(line[2]),
                                     modules.get(last(place[2])))
                               for line in map(fields, place[4])]
              for place in map(fields, message[4])}
    samples = Counter()
    for sample in profile.samples:
        frames = tuple(frame for place in sample.locations for frame in places[place])[::-1]
        samples[sample.labels.get("thread"), frames] += sample.values[0]
    return samples


class Samples(Counter):
    """The value of each (thread, frames from the root)."""

    @classmethod
    def parse(cls, packed):
        return cls(threads_and_frames(packed))

    def where(self, test):
        return Samples({key: n for key, n in self.items() if test(key[1])})

    def of_thread(self, name):
        return Samples({key: n for key, n in self.items() if key[0] == name})

    def share(self, test):
        return self.where(test).total() / self.total()

    def report(self, count=5):
        return "".join(f"\n{n:6} {thread} ...{';'.join(frame.name for frame in frames)[-250:]}"
                       for (thread, frames), n in self.most_common(count))

    def assert_mostly(self, test, share=0.99):
        assert self.share(test) >= share, \
            f"of {self.total()}:{Samples(self - self.where(test)).report()}"


def is_whole(frames):
    return frames[0].name not in MARKERS


def has(name):
    return lambda frames: any(frame.name == name for frame in frames)


def record(folder, *commands, hz=2999, flags=(), program=SMOLDER):
    """Runs the commands one after the other."""
    script = " && ".join(shlex.join(map(str, command)) for command in commands)
    result = run(program, "record", "-F", hz, *flags, "-o", folder / "out.pb.gz", "--", "sh", "-c",
                 script, cwd=folder, timeout=240)
    samples = Samples.parse((folder / "out.pb.gz").read_bytes())
    samples.result = result
    return samples


def shares(stacks):
    """Each function's "self" and "total" share, in percent, of the stacks that are not empty."""
    stacks = {stack: n for stack, n in stacks.items() if stack}
    own, total = Counter(), Counter()
    count = sum(stacks.values())
    for stack, n in stacks.items():
        own[stack[-1]] += 100 * n / count
        total.update(dict.fromkeys(stack, 100 * n / count))
    return {"self": own, "total": total}


def hottest(kind, *profiles):
    """The 20 functions with the largest share of this kind in each of these results of `shares`."""
    return {function for each in profiles for function, _ in each[kind].most_common(20)}


def gaps(kind, functions, ours, theirs):
    return Counter({each: abs(ours[kind][each] - theirs[kind][each]) for each in functions})
