"""Profiles CPU-heavy programs, and ranks the reasons for their broken stacks.

Prints the table of docs/internals/survey.md. Each program is also single-stepped in bursts, and
every stack is compared with the calls under way.
"""
import argparse
import gzip
import json
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from subprocess import CompletedProcess

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import MARKERS, ROOT, SMOLDER, WORKLOADS, run  # noqa: E402
from pprof_reader import Pprof, fields, last  # noqa: E402
from programs import GROUPS, INPUTS, Program  # noqa: E402

SECONDS = 3
ENVIRONMENT = dict(os.environ, W=str(WORKLOADS), CONDA=str(ROOT / "build/survey"))


def shell(script: str, folder: Path, *wrapper: object) -> CompletedProcess:
    return run(*wrapper, "/bin/bash", "-e", "-o", "pipefail", "-c", script, cwd=folder,
               env=ENVIRONMENT, timeout=120)


def repeated(program: Program) -> str:
    return f"while ((SECONDS < {SECONDS})); do {{ {program.command}; }} >/dev/null; done"


def file_name(program: Program) -> str:
    return re.sub(r"\W+", "-", program.name)


def endings(packed: bytes) -> Counter:
    """The samples for each reason of a broken stack, and under None for whole ones."""
    data = gzip.decompress(packed)
    message = fields(data)
    texts = [text.decode() for text in message[6]]
    reasons = {last(function[1]): texts[last(function[3])] or texts[last(function[2])]
               for function in map(fields, message[5]) if texts[last(function[2])] in MARKERS}
    at = {last(place[1]): reasons.get(last(fields(place[4][-1])[1]))
          for place in map(fields, message[4])}
    counts: Counter = Counter()
    for sample in Pprof(data).samples:
        counts[at[sample.locations[-1]]] += sample.values[0]
    return counts


def profile(program: Program, folder: Path, smolder: Path) -> Counter:
    output = folder / f"{file_name(program)}.pb.gz"
    shell(repeated(program), folder, smolder, "record", "-o", output, "--")
    return endings(output.read_bytes())


def single_step(program: Program, folder: Path) -> dict[str, int]:
    """Leaves each stack that was not whole and true in a file."""
    result = shell(repeated(program), folder, ROOT / "build/tests/tools/single_step", "--bursts")
    (folder / f"{file_name(program)}.steps").write_text(result.stderr)
    return json.loads(result.stdout)


def survey(options: argparse.Namespace, folder: Path) -> None:
    shell(INPUTS, folder)
    ranking: Counter = Counter()
    print("| Kind | Program | Samples | Whole | Steps | Wrong |\n|---|---|---|---|---|---|")
    for group, programs in GROUPS.items():
        for program in programs:
            if not re.search(options.only, f"{group} {program.name}"):
                continue
            shell(program.preparation, folder)
            counts = profile(program, folder, options.smolder)
            steps = Counter() if options.no_steps else single_step(program, folder)
            total = counts.total()
            print(f"| {group} | {program.name} | {total} | {counts.pop(None, 0) / total:.1%} | "
                  f"{steps['steps']} | {steps['wrong']} |", flush=True)
            ranking.update({(program.name, reason): n / total for reason, n in counts.items()})

    print("\n| Share | Program | Reason |\n|---|---|---|")
    for (name, reason), share in ranking.most_common():
        if share >= 0.001:
            print(f"| {share:.1%} | {name} | {': '.join(reason.split(': ')[:2])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for kinds and programs")
    parser.add_argument("--no-steps", action="store_true", help="leave out the single-stepping")
    parser.add_argument("--smolder", type=Path, default=SMOLDER, help="the build to profile with")
    parser.add_argument("--keep", type=Path, help="a folder to work in, and keep the profiles in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        survey(options, options.keep or Path(folder))


if __name__ == "__main__":
    main()
