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
LEAST_WHOLE = 0.99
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


def print_ranking(broken: Counter) -> None:
    print("\n| Share | Program | File and reason |\n|---|---|---|")
    for (name, reason), share in broken.most_common():
        if share >= 0.002:
            path, text, *_ = *reason.split(": "), ""
            print(f"| {share:.1%} | {name} | `{Path(path).name}`: {text.split(';')[0]} |")


def survey(options: argparse.Namespace, folder: Path) -> list[str]:
    """Returns the programs that fall short."""
    shell(INPUTS, folder)
    broken: Counter = Counter()
    failed = []
    print("| Kind | Program | Samples | Whole | Steps | Inferred | Wrong |", "|---" * 7 + "|",
          sep="\n")
    for group, program in ((group, each) for group in GROUPS for each in GROUPS[group]):
        if not re.search(options.only, f"{group} {program.name}"):
            continue
        shell(program.preparation, folder)
        counts = profile(program, folder, options.smolder)
        steps = Counter() if options.no_steps else single_step(program, folder)
        total = counts.total()
        whole = counts.pop(None, 0) / total
        print(f"| {group} | {program.name} | {total:,} | {whole:.1%} | {steps['steps']:,} | "
              f"{steps['inferred']:,} | {steps['wrong']} |", flush=True)
        broken.update({(program.name, reason): n / total for reason, n in counts.items()})
        if (whole < LEAST_WHOLE or steps["wrong"]) and not program.may_fail:
            failed.append(program.name)
    print_ranking(broken)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for kinds and programs")
    parser.add_argument("--no-steps", action="store_true", help="leave out the single-stepping")
    parser.add_argument("--smolder", type=Path, default=SMOLDER, help="the build to profile with")
    parser.add_argument("--keep", type=Path, help="a folder to work in, and keep the profiles in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        failed = survey(options, options.keep or Path(folder))
    if failed:
        sys.exit(f"Too few whole stacks, or a wrong one: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
