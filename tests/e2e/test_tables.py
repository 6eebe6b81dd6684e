"""The table of functions: its order, source lines, an interpreter's insides, and JSON."""
import json
import re

import pytest

from harness import smolder

CALLS = "main;serve;parse 30\nmain;serve;reply;write_[k] 50\nmain;serve 5\nmain;say \"\x1b[2J\" 1\n"
SCRIPT = """def add_up():
    total = 0
    for i in range(3_000_000):
        total += i * i % 7
    return total
def spell():
    for i in range(300_000):
        "%d and %r" % (i, [i, 1.5])
for _ in range(3):
    add_up()
    spell()
"""


def view(*arguments, **options):
    return smolder("view", *arguments, **options).stdout


def report(*arguments, **options):
    return json.loads(view(*arguments, "--format", "json", **options))


def names(*arguments, **options):
    return [row["function"] for row in report(*arguments, **options)["rows"]]


def test_sort():
    by_self = ["write_[k]", "parse", "serve"]
    assert names("-", input=CALLS)[:3] == names("-", "--sort", "self", input=CALLS)[:3] == by_self
    assert names("-", "--sort", "total", input=CALLS)[:4] == ["main", "serve", "write_[k]", "reply"]
    assert re.search(r"FUNCTION\n.*main\n.*serve\n", view("-", "--sort", "total", input=CALLS))
    assert "neither self nor total" in smolder("view", "-", "--sort", "name", status=2).stderr


def test_json_has_the_heading_and_the_rows_of_the_text():
    found = report("-", "--max-nodes", 3, input=CALLS)
    assert (found["unit"], found["total"], found["facts"]) == ("count", 86, ["86 in total"])
    assert found["rows"][2] == {"function": "serve", "scope": None, "self": 5, "total": 85}
    assert (len(found["rows"]), found["rows_left"]) == (3, 3)
    assert "\x1b" not in view("-", "--format", "json", input=CALLS)
    assert "say \"\x1b[2J\"" in names("-", input=CALLS)


@pytest.mark.parametrize("name, start", [
    ("x.svg", b"<"), ("x.JSON", b"{"), ("x.prof", b"\x1f\x8b"), ("default.pgo", b"\x1f\x8b"),
    ("x.collapsed", b"main;"), ("x.txt", b"samples:"), ("x", b"samples:"), ("x.png", b"samples:")])
def test_an_ending_chooses_the_format(tmp_path, name, start):
    result = smolder("view", "-", "-o", tmp_path / name, input=CALLS)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert ("gets a text table" in result.stderr) == (name == "x.png")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    (folder / "app.py").write_text(SCRIPT)
    smolder("record", "-o", folder / "p.pb.gz", "--", "/usr/bin/python3", folder / "app.py")
    return folder / "p.pb.gz"


def test_an_interpreters_unnamed_code_counts_as_the_script_above_it(python):
    """With the same totals, and the same self for every other function."""
    expected = {}
    for line in view(python, "--format", "folded", "--by", "none").splitlines():
        stack, samples = line.rsplit(" ", 1)
        script = re.fullmatch(r".*;(add_up|spell);(?:.*;)?python3[\d.]*\+0x\w+|.*;(add_up|spell)",
                              stack)
        if script:
            name = script[1] or script[2]
            expected[name] = expected.get(name, 0) + int(samples)

    flags = python, "--type", "samples", "--max-nodes", 9999, "--by", "none"
    charged, listed = ({row["function"]: row for row in report(*flags, *more)["rows"]}
                       for more in ([], ["--show-internals"]))
    assert {name: charged[name]["self"] for name in ("add_up", "spell")} == expected
    assert listed["spell"]["self"] < expected["spell"] / 2
    assert sum(row["self"] for row in charged.values()) == report(*flags)["total"]
    assert all(row["total"] == listed[name]["total"] for name, row in charged.items()
               if "+0x" not in name)
    assert "--show-internals lists it" in view(python)
    assert not re.search(r"FUNCTION\n(.*\n){0,2}.*\+0x", view(python))


def test_lines_of_a_script(python):
    path = str(python.parent / "app.py")
    hottest = {}
    for row in report(python, "--lines")["rows"]:
        hottest.setdefault(row["function"], (row.get("file"), row.get("line")))
    assert (hottest["add_up"], hottest["spell"]) == ((path, 4), (path, 8))
    assert f"  add_up ({path}:4)\n" in view(python, "--lines")
    stacks = view(python, "--lines", "--format", "folded")
    assert f"<module> ({path}:10);add_up ({path}:4)" in stacks


@pytest.mark.parametrize("flags", [["-g"], []])
def test_lines_of_native_code_need_debug_information(build, tmp_path, flags):
    smolder("record", "-o", tmp_path / "p.pb.gz", "--", build("chain.c", *flags), 0.2)
    found = report(tmp_path / "p.pb.gz", "--lines", "--sort", "total", "--focus", "^b$")
    caller = next(row for row in found["rows"] if row["function"] == "b")
    if flags:
        with open(caller["file"]) as source:
            assert re.search(r"\bc\(", source.readlines()[caller["line"] - 1])
    else:
        assert "line" not in caller
        assert any("has no source line" in note for note in found["notes"])
