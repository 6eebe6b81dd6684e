"""Folded differences, names that are not UTF-8, and formats that `view` refuses."""
import gzip
import json
import shlex

import pytest

from harness import SMOLDER, Stacks, run, smolder
from pprof_writer import Writer


def folded(*arguments, **options):
    return smolder("view", "--format", "folded", *arguments, **options)


@pytest.fixture
def sides(file):
    return (file("main;parse 30\nmain;worker 1 5\nmain;worker 2 6\nmain;gone 2.5\n", "old"),
            file("main;parse 450\nmain;worker 1 7\nmain;worker 2 6\nmain;new 1\n", "new"))


@pytest.mark.parametrize("flags", ["", "--format tree --reverse", "--format folded",
                                   "--format html", "--focus parse"])
def test_view_shows_a_folded_difference_as_diff_does(file, sides, flags):
    difference = file(smolder("diff", *sides, "--format", "folded").stdout)
    result = smolder("view", difference, *flags.split())
    assert result.stdout == smolder("diff", *sides, *flags.split()).stdout
    assert "taken as BEFORE and AFTER" in result.stderr and "--values 1" in result.stderr


def test_differences_add_up_and_a_side_may_be_empty(file):
    assert folded(file("a 1 2\n"), "-", input="a 3 4\nb 0 1\n").stdout == "a 4 6\nb 0 1\n"
    assert folded(file("a 0 2\n")).stdout == "a 0 2\n"


@pytest.mark.parametrize("text, is_in_doubt", [
    ("main 2\nmain;worker 1 30\n", False), ("main;404 30\n", False), ("a;utf8 30\n", False),
    ("main;worker 1 30\nmain;worker 2 40\n", True), ("phase 1 30\nphase 1;step 2 40\n", True),
    ("a 1 30\nb 2", True),
])
def test_names_that_end_in_a_number_stay_names(file, text, is_in_doubt):
    result = folded(file(text), "--rename", " =_")
    assert Stacks.parse(result.stdout) == {stack.replace(" ", "_"): value
                                           for stack, value in Stacks.parse(text).items()}
    assert ("--values 2" in result.stderr) == is_in_doubt


def test_the_flag_settles_it_without_a_note(file):
    result = folded(file("main;worker 1 30\n"), "--values", 1, "--rename", " =_")
    assert (result.stdout, result.stderr) == ("main;worker_1 30\n", "")
    result = folded(file("a 1 2\na 3 4\n"), "--values", 2)
    assert (result.stdout, result.stderr) == ("a 4 6\n", "")
    one = file("worker 1 30\n")
    assert smolder("diff", one, one, "--values", 1, "--format", "folded").stdout == \
        "worker 1 30 30\n"


def test_what_cannot_be_done_with_a_difference(file):
    difference, plain = file("a 1 2\n", "difference"), file("a 1\n", "plain")
    assert "cannot be merged with the profile" in folded(plain, difference, status=1).stderr
    assert "a difference already" in smolder("diff", plain, difference, status=1).stderr
    refusal = smolder("view", difference, "--format", "pprof", status=2).stderr
    assert "top, tree, json, html, svg or folded" in refusal
    assert "plain:1: expected a stack and two" in folded(plain, "--values", 2, status=1).stderr
    assert "give 1, or 2" in folded(plain, "--values", 3, status=2).stderr


@pytest.mark.parametrize("content", [
    b"gr\xf6\xc3\xa9e 1\ngr\xfc\xc3\xa9e 2\n",
    b"\0\0\2\6gr\xf6\xc3\xa9e\1\0\6gr\xfc\xc3\xa9e\2\0",
    Writer([("samples", "count")]).add(["gr\udcf6ée"], 1).add(["gr\udcfcée"], 2).plain(),
    b"a 1 1.0: 1 e:\n\t1 gr\xf6\xc3\xa9e (/a)\n\na 1 2.0: 2 e:\n\t1 gr\xfc\xc3\xa9e (/a)\n",
], ids=["folded", "tree", "pprof", "perf"])
def test_names_that_differ_in_bytes_that_are_not_utf8_stay_apart(file, tmp_path, content):
    expected = "gr\\xf6ée 1\ngr\\xfcée 2\n"
    assert folded(file(content)).stdout == expected
    smolder("view", file(content), "-o", tmp_path / "again.pb.gz")
    assert folded(tmp_path / "again.pb.gz").stdout == expected


def test_so_do_labels(file):
    profile = Writer().add_cpu("f", 1, thread="\udcf6").add_cpu("f", 2, thread="\udcfc").plain()
    assert folded(file(profile), "--type", "samples", "--where", "thread=\\xfc").stdout == "f 2\n"


def converted(path, name):
    """By the command that the refusal gives."""
    refusal = smolder("view", path, status=1).stderr
    assert name in refusal
    command = refusal.split("Convert it: ")[1].strip().replace("FILE", shlex.quote(str(path)))
    command = command.replace("smolder view -", f"{SMOLDER} view - --format folded")
    return Stacks.parse(run("bash", "-o", "pipefail", "-c", command).stdout)


def test_a_cpuprofile_is_converted_as_told(tmp_path):
    run("node", "--cpu-prof", "--cpu-prof-name=a.cpuprofile", "-e",
        "function spin() { while (process.cpuUsage().user < end); }"
        "const end = process.cpuUsage().user + 1e5; spin()", cwd=tmp_path)
    stacks = converted(tmp_path / "a.cpuprofile", ".cpuprofile of Node.js")
    assert stacks.total() == len(json.loads((tmp_path / "a.cpuprofile").read_text())["samples"])
    assert stacks.matching(r"^\(root\);.*;spin")


def test_a_flight_recording_is_converted_as_told(tmp_path):
    (tmp_path / "Spin.java").write_text("""class Spin {
        static volatile long turns;
        static void spin() { while (turns < 60_000_000) turns++; }
        public static void main(String[] arguments) { spin(); } }""")
    (tmp_path / "fast.jfc").write_text("""<configuration version="2.0">
        <event name="jdk.ExecutionSample"><setting name="enabled">true</setting>
        <setting name="period">10 ms</setting></event></configuration>""")
    run("javac", "Spin.java", cwd=tmp_path)
    run("java", "-XX:StartFlightRecording=filename=a.jfr,settings=fast.jfc", "Spin", cwd=tmp_path)
    assert converted(tmp_path / "a.jfr", "Java Flight Recorder")["Spin.main;Spin.spin"]


@pytest.mark.parametrize("profile", [
    {"type": "sampled", "samples": [[0], [0, 1], [0]], "weights": [1, 2.0, 4]},
    {"type": "evented", "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in
                                   [("O", 0, 9), ("O", 1, 10), ("C", 1, 12), ("C", 0, 16)]]},
], ids=["sampled", "evented"])
def test_speedscopes_json_is_converted_as_told(file, profile):
    text = json.dumps({"$schema": "https://www.speedscope.app/file-format-schema.json",
                       "shared": {"frames": [{"name": "main"}, {"name": "parse input"}]},
                       "profiles": [profile]}, indent=1)
    assert converted(file(text), "speedscope") == {"main": 5, "main;parse input": 2}


@pytest.mark.parametrize("content, verdict", [
    ("Attaching 1 probe...\n\n\n@[\n    work+12\n    main+44\n]: 9\n", "stackcollapse-bpftrace.pl"),
    ("\n@stacks[app, \n    work+12\n]: 9\n", "bpftrace's output"),
    ("@[app]: 12\n", "bpftrace's output"),
    ('{"type": "attached_probes", "data": {"probes": 1}}\n', "bpftrace's JSON"),
    ('[{"name": "a", "ph": "B"}]', "it is JSON. Only pprof"),
    (gzip.compress(b"FLR\0\0\2\0\1"), "Java Flight Recorder"),
    ('{"shared": {}, "profiles": []}'.encode("utf-16"), "speedscope"),
], ids=range(7))
def test_a_refusal_names_the_format(file, content, verdict):
    assert verdict in smolder("view", file(content), status=1).stderr


def test_a_file_past_the_limit_is_still_named(file):
    with open(file(b"PERFILE2"), "ab") as large:
        large.truncate(300 << 20)
    assert "perf script -i FILE" in smolder("view", large.name, status=1).stderr


@pytest.mark.parametrize("text", ["{main};run 3\n", "[unknown];f 3\n", "@objc f;g[1] 3\n"])
def test_folded_text_that_starts_like_them_is_read(file, text):
    assert folded(file(text)).stdout == text
