"""What reports say of the CPUs that a profile has left out. A guest shows that it has."""
import pytest

from harness import smolder
from pprof_writer import CPU, OFF_CPU, Writer, field, varint


def save(path, left_out):
    profile = Writer(CPU + OFF_CPU).add("main;f", 10, 10**8, 1, 10**9, 10**9)
    profile.body += field(1000, 1) + field(1002, b"".join(map(varint, left_out)))
    return profile.save(path)


def said(*arguments):
    result = smolder(*arguments)
    return result.stdout + result.stderr


@pytest.mark.parametrize("kind", ["top", "tree", "timeline", "html", "folded"])
def test_merged_profiles_name_those_of_each(tmp_path, kind):
    files = [save(tmp_path / str(cpus), cpus) for cpus in ([2, 3], [], [4, 200])]
    smolder("view", *files, "-o", tmp_path / "all.pb.gz")
    assert "Not sampled: isolated CPUs 2-4,200 (" in said("view", tmp_path / "all.pb.gz",
                                                          "--format", kind)


def test_a_diff_names_them_on_their_side(tmp_path):
    report = said("diff", save(tmp_path / "before", []), save(tmp_path / "after", [1]))
    assert "\nAfter: Not sampled: isolated CPU 1 (" in report and report.count("Not sampled") == 1


@pytest.mark.parametrize("kind, lacks", [("samples", True), ("offcpu", False), ("waits", False)])
def test_only_ticks_lack_them(tmp_path, kind, lacks):
    assert ("Not sampled" in said("view", save(tmp_path / "one", [1]), "--type", kind)) == lacks
