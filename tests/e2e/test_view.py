"""`smolder view`: reading, converting and reporting, beside `go tool pprof` where it can tell."""
import gzip
import lzma
import os
import re
import shutil
import zlib

import pytest

from harness import ROOT, SMOLDER, Stacks, run, smolder
from pprof_writer import Writer, field, message

SAMPLES = ROOT.parent / "shared/samples"
CLEAN = "main;parse input;read_[k] 120\nmain;work 7\nmain;work;größe 1500\n"


def samples(pattern):
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"{SAMPLES} is absent"))
    return [pytest.param(path, id=path.name) for path in sorted(SAMPLES.glob(pattern))] or [absent]


def view(*arguments, **options):
    return smolder("view", *arguments, **options).stdout


def folded(*arguments, **options):
    return view("--format", "folded", *arguments, **options)


def refusal(*arguments, status=1):
    result = smolder("view", *arguments, status=status)
    assert result.stdout == ""
    return result.stderr


def table(text):
    """The rows of the last table, each as its columns."""
    return [re.split(" {2,}", line.strip()) for line in
            text.split("\n\n")[-1].splitlines()[1:]]


def go_top(path):
    """The total, and each function's self and total, in the default type's own unit."""
    raw = run("go", "tool", "pprof", "-symbolize=none", "-raw", path).stdout
    types = raw.split("Samples:\n")[1].splitlines()[0].split()
    unit = next((t for t in types if "[dflt]" in t), types[-1]).split("/")[1].removesuffix("[dflt]")
    text = run("go", "tool", "pprof", "-symbolize=none", "-top", "-nodefraction=0",
               f"-unit={unit}", path).stdout
    row = r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$"
    rows = re.findall(row, text, re.MULTILINE)
    total = int(re.search(r"% of (\d+)\S* total", text)[1])
    return total, {name: (int(flat), int(cum)) for flat, cum, name in rows}


@pytest.mark.parametrize("path", samples("*.pb.gz"))
def test_other_tools_profiles_read_as_in_go_tool_pprof(path):
    total, functions = go_top(path)
    assert Stacks.parse(folded(path)).total() == total
    rows = table(view(path, "--max-nodes", 10**6))
    assert len(rows) == len(functions)
    for _, self_share, _, total_share, name in rows:
        shares = [float(share.rstrip("%")) for share in (self_share, total_share)]
        assert shares == pytest.approx([100 * v / total for v in functions[name]], abs=0.0051), name
    assert [functions[row[-1]][0] for row in rows] == [flat for flat, _ in functions.values()]


@pytest.mark.parametrize("path", samples("*.pb.gz"))
def test_pprof_to_folded_to_pprof_keeps_every_stack(path, tmp_path):
    text, again = tmp_path / "a.folded", tmp_path / "b.pb.gz"
    view(path, "-o", text)
    view(text, "-o", again)
    assert folded(again) == text.read_text()


@pytest.mark.parametrize("path", samples("*.folded"))
def test_other_tools_folded_files_load_whole(path):
    lines = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
    text = "\n".join(lines).replace(";  ", ";[unknown] ")
    assert Stacks.parse(folded(path)) == Stacks.parse(text)


def test_go_tool_pprof_reads_what_view_writes(file, tmp_path):
    view(file(CLEAN + "main;work;main 3\n"), "-o", tmp_path / "out.pb.gz")
    total, functions = go_top(tmp_path / "out.pb.gz")
    assert total == 1630
    assert functions == {"größe": (1500, 1500), "read": (120, 120), "work": (7, 1510),
                         "main": (3, 1630), "parse input": (0, 120)}


@pytest.mark.parametrize("content", [
    CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.rstrip(), "\ufeff" + CLEAN,
    "# made by; a tool 1\n\n  \n" + CLEAN + "\n  # the end\n", CLEAN.replace(" 7", "\t 7.0  "),
    CLEAN.replace(";", " ; ").replace("1500", "1.5e3"), CLEAN.replace(" 7", "; 3\nmain;work 4"),
    CLEAN + "never;seen 0\n", CLEAN.encode("utf-16"), gzip.compress(CLEAN.encode(), mtime=0),
    gzip.compress(CLEAN[:9].encode(), mtime=0) + gzip.compress(CLEAN[9:].encode(), mtime=0),
], ids=range(12))
def test_folded_text_as_people_save_it(file, content):
    assert folded(file(content)) == CLEAN


def test_a_frame_without_a_name_keeps_its_place(file):
    assert folded(file("a;;b 1\na;  2\n 3\n")) == "[no stack] 3\na;[unknown] 2\na;[unknown];b 1\n"


def test_fractions_are_kept_and_merge_with_whole_counts(file):
    paths = file("a 2\n", "whole"), file("a 0.25\nb .000001\na;b 1.5\n", "fractions")
    assert folded(*paths) == "a 2.25\na;b 1.5\nb 0.000001\n"
    assert "3.750001 in total" in view(*paths)


@pytest.mark.parametrize("line", ["a;b", "12", "a 1,5", "a 12ms", "a nan", "a 0x10", "a 1.2.3"])
def test_a_bad_line_is_named_by_file_and_number(file, line):
    path = file(f"# comment\r\n\r\nmain 1\r\n{line}\r\n")
    assert f"{path}:4: expected a stack" in refusal(path)


def bomb():
    packer = zlib.compressobj(1, wbits=31)
    return (packer.compress(b"a" * 2**24) + packer.flush()) * 1000


def wide_pprof():
    """Small, but each of its samples names a location with thousands of inlined frames."""
    writer = Writer(types=[("samples", "count")])
    line = field(4, message(writer.define(5, writer.string("f"))))
    return writer.plain() + field(4, message(1) + line * 10000) + field(2, message(1, 1)) * 20000


@pytest.mark.parametrize("make, cause", [
    (bomb, "more than the limit of 256 MiB"),
    (lambda: b"f;" * 10**6 + b"g 1\n", "deeper than the limit of 16384"),
    (lambda: b"\0\0\1" + b"\1f\0\1" * 10**6, "deeper than the limit of 16384"),
    (lambda: Writer().add_cpu(["f"] * 20000, 1).plain(), "deeper than the limit of 16384"),
    (wide_pprof, "more than the limit of 134217728 frames"),
    (lambda: b"f" * 70000 + b" 1\n", "longer than the limit of 65535"),
    (lambda: b"a 4000000000000000000\nb 4000000000000000000\n", "limit of 2^62"),
    (lambda: b"a 1e999\n", "limit of 2^62"),
    (lambda: gzip.compress(CLEAN.encode())[:-12], "gzip data is damaged"),
    (lambda: Writer().add_cpu("a", 1).plain()[:-1], "not a pprof profile, or it is damaged"),
    (lambda: Writer().add("a", 1).plain(), "sample 1 has 1 values for 2 types"),
    (lambda: Writer().plain() + field(2, message(5, 1) + field(2, 1)), "names location 5"),
    (lambda: Writer().add_cpu("a", 1).plain() + field(6, b"") * 2**24, "limit of 16777216 strings"),
    (lambda: Writer().plain() + field(2, field(1, b"\x80")), "or it is damaged"),
    (lambda: b"PERFILE2\x68\0\0", "perf's own format"),
    (lambda: lzma.compress(CLEAN.encode()), "xzcat FILE"),
    (lambda: b"\x7fELF\2\1\1\0", "give it to --symbols"),
    (lambda: view("-", "--format", "html", input=CLEAN), "a page, for a browser"),
    (lambda: b"\0\0\2\1a\3\0", "Pyroscope tree, but is cut short"),
])
def test_input_past_a_limit_or_damaged_is_refused(file, make, cause):
    path = file(make())
    message = refusal(path)
    assert str(path) in message and cause in message


def test_the_size_that_damaged_gzip_states_is_not_allocated(file):
    path = file(gzip.compress(os.urandom(400_000))[:-1000] + b"\xff" * 4)
    result = run("prlimit", f"--data={64 << 20}", SMOLDER, "view", path, status=1)
    assert "gzip data is damaged" in result.stderr


def test_the_deepest_stack_goes_through_every_format(file, tmp_path):
    text = "f;" * 16383 + "g 1\n"
    for kind in "pprof", "pyroscope-tree":
        view(file(text), "--format", kind, "-o", tmp_path / "out")
        assert folded(tmp_path / "out") == text


def test_tree_bytes_are_those_of_pyroscope(file, tmp_path):
    example = bytes.fromhex("000001 01610001 01620300")
    view("-", "--format", "pyroscope-tree", "-o", tmp_path / "out", input="a;b 3\n")
    assert (tmp_path / "out").read_bytes() == example
    assert folded(file(example), "-", input="a;b 200\n") == "a;b 203\n"


def test_a_location_without_lines_is_named_by_its_offset(file):
    path = file(Writer().add_cpu("main;/lib/libz.so!0x2a40", 1).add_cpu([], 2).plain())
    assert folded(path, "--type", "samples") == "[no stack] 2\nmain;libz.so+0x2a40 1\n"


@pytest.mark.parametrize("kind", ["top", "tree", "folded", "timeline"])
def test_names_stay_text(tmp_path, kind):
    name = "#a;b\n\x1b[2J\udcff"
    path = Writer().add_cpu([name, "leaf"], 1, thread=name).save(tmp_path / "p")
    text = view(path, "--format", kind, "--by", "thread")
    assert "b??[2J\\xff" in text and "\x1b" not in text
    if kind == "folded":
        assert text == "?a:b??[2J\\xff;#a:b??[2J\\xff;leaf 10000000\n"


@pytest.fixture
def host(tmp_path):
    return (Writer().add_cpu("main;query;sort", 600, service_name="db", thread="worker-1")
            .add_cpu("main;query;query", 300, service_name="db", thread="worker-2")
            .add_cpu("main;serve", 100, service_name="web").save(tmp_path / "host.pb.gz"))


def test_top_lists_services_then_functions_and_counts_recursion_once(host):
    text = view(host, "--max-nodes", 3, env=dict(os.environ, TZ="CET-1"))
    assert "2023-11-14 23:13:20 CET to 2023-11-14 23:13:30 CET" in text and "1.000 cores" in text
    assert re.search(r"9.00 s +90.00% +db\n +1.00 s +10.00% +web\n", text)
    assert table(text)[:3] == [["6.00 s", "60.00%", "6.00 s", "60.00%", "db", "sort"],
                               ["3.00 s", "30.00%", "9.00 s", "90.00%", "db", "query"],
                               ["1.00 s", "10.00%", "1.00 s", "10.00%", "web", "serve"]]
    assert "and 2 more functions" in text


@pytest.mark.parametrize("flags, expected", [
    ("--service web", "main;serve 100"),
    ("--by thread --rename -\\d+= --max-nodes 4", "other 100|worker;main;other 900"),
    ("--by service,thread --focus serve", "web;[no thread];main;serve 100"),
    ("--where thread=worker-2 --rename ^main$= --rename (q)uery=\\1", "q;q 300"),
    ("--ignore sort --reverse", "db;query;query;main 300|web;serve;main 100"),
])
def test_operations_combine(host, flags, expected):
    assert folded(host, "--type", "samples", *flags.split()).splitlines() == expected.split("|")


def test_pprof_output_keeps_labels_and_every_type(host, tmp_path):
    view(host, "--service", "db", "-o", tmp_path / "db.pprof")
    assert (folded(tmp_path / "db.pprof", "--type", "samples", "--where", "thread=worker-1") ==
            "main;query;sort 600\n")


@pytest.mark.parametrize("flags, words", [
    ("--service dv", ['service "dv"', "db, web"]),
    ("--where thread=x", ['thread "x"', "worker-1, worker-2"]),
    ("--by pod", ['label "pod"', "service, thread"]),
    ("--type heap", ['type "heap"', "cpu, samples"]),
    ("--focus nothing", ["--focus", "10.00 s"]),
])
def test_what_is_unknown_is_answered_with_what_there_is(host, flags, words):
    message = refusal(host, *flags.split())
    assert all(word in message for word in words), message


@pytest.mark.parametrize("flags", ["--format png", "--focus (", "--rename x", "--rename a=\\",
                                   "--where x", "--by none,pid", "--max-nodes 0", "--max-nodes 1k"])
def test_wrong_usage_is_named_before_anything_is_read(flags):
    assert flags.split()[0] in refusal("absent", *flags.split(), status=2)


def test_profiles_of_different_types_are_not_added_up(host, file):
    assert "--type" in refusal(host, file("main 5\n"))
    assert Stacks.parse(folded(host, file("main 5\n"), "--type", "samples")).total() == 1005


def test_the_output_is_replaced_only_on_success(host, file, tmp_path):
    old = file("old", "out.folded")
    old.chmod(0o600)
    refusal(host, "--service", "none", "-o", old)
    assert old.read_text() == "old"
    view(host, "-o", old)
    assert old.read_text() == folded(host) and old.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["host.pb.gz", "out.folded"]
    assert "cannot write" in refusal("absent", "-o", tmp_path / "no/such.html")


def test_a_link_is_written_through(host, tmp_path):
    (tmp_path / "link.folded").symlink_to("target")
    view(host, "-o", tmp_path / "link.folded")
    assert (tmp_path / "target").read_text() == folded(host)


def test_the_timeline_gives_cores_by_service_in_order_of_time(tmp_path):
    paths = [Writer(start=1_700_000_000 + 10 * step).add_cpu("f", 100 * step, service_name="db")
             .add_cpu("f", 50, service_name="web").save(tmp_path / str(step))
             for step in (4, 1, 3, 2)]

    def cores(*flags):
        return [row[2:5] for row in table(view(*paths, "--format", "timeline", *flags))]

    assert cores() == [[f"0.{step}50", f"0.{step}00", "0.050"] for step in (1, 2, 3, 4)]
    assert cores("--max-nodes", 2) == [["0.200", "0.150", "0.050"], ["0.400", "0.350", "0.050"]]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_symbols_name_a_stripped_program_afterwards(build, tmp_path, linker):
    program = build("chain.c", "-g", "-Wl,--build-id", f"-fuse-ld={linker}")
    right, wrong = tmp_path / "right/deep", tmp_path / "wrong"
    right.mkdir(parents=True)
    wrong.mkdir()
    run("objcopy", "--only-keep-debug", program, right / "any name")
    run("strip", program, "-o", tmp_path / "chain")
    shutil.copy(build("chain.c"), wrong / "chain")
    profile = tmp_path / "p.pb.gz"
    smolder("record", "-o", profile, "--", tmp_path / "chain", 0.2)

    assert Stacks.parse(folded(profile, "--symbols", right.parent)).share("main;a;b;c") > 0.8
    result = smolder("view", profile, "--format", "folded", "--symbols", wrong)
    assert result.stdout == folded(profile) and "main;a" not in result.stdout
    assert "no file with the build ID" in result.stderr


def test_symbols_name_another_tools_offsets(build, file):
    program = build("chain.c", "-g", "-Wl,--build-id", "-fuse-ld=lld")
    about = run("objdump", "-F", "--disassemble=main", program).stdout
    offset = re.search(r"<main> \(File Offset: (0x\w+)\):", about)[1]
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    path = file(Writer().add_cpu(hex(int(offset, 16)), 1, build_id=build_id).plain())
    assert folded(path, "--symbols", program.parent) == "main 10000000\n"


def test_symbols_are_found_among_damaged_files(build, file, tmp_path):
    program = build("chain.c", "-g", "-Wl,--build-id", "-no-pie")
    (tmp_path / "all").mkdir()
    for size in 4, 100, 1000:
        file(program.read_bytes()[:size], f"all/cut{size}")
    os.mkfifo(tmp_path / "all/pipe")
    run("objcopy", "--only-keep-debug", program, tmp_path / "all/debug")
    run("strip", program, "-o", tmp_path / "all/chain")
    smolder("record", "-o", tmp_path / "p.pb.gz", "--", tmp_path / "all/chain", 0.1)
    assert "main;a;b;c" in folded(tmp_path / "p.pb.gz", "--symbols", tmp_path / "all")


def test_fields_that_are_unknown_are_skipped(file):
    unknown = field(15, 1) + field(16, b"x") + field(1002, 7) + b"\x3d1234" + b"\x4112345678"
    plain = Writer().add_cpu("a;b", 3).plain()
    assert view(file(unknown + plain + unknown, "more")) == view(file(plain))


def test_repeated_flags_add_up(file):
    assert folded(file("a 1\nb 2\nc 3\n"), "--ignore", "a", "--ignore", "b") == "c 3\n"
    assert folded(file("a 1\nb 2\nc 3\n"), "--focus", "a", "--focus", "c") == "a 1\nc 3\n"
    path = file(Writer().add_cpu("f", 1, x="1", y="2").plain())
    assert folded(path, "--by", "x", "--by", "y") == "1;2;f 10000000\n"


def test_a_report_names_its_selection_and_aligns_wide_names(file):
    writer = Writer().add_cpu("f", 2, service_name="web", thread="日本語")
    writer.add_cpu("g", 1, service_name="web", thread="worker1")
    path = file(writer.add_cpu("h", 1, service_name="db", thread="log").plain())
    text = view(path, "--service", "web", "--by", "thread")
    assert text.startswith("CPU: service web, ")
    assert "  日本語   f\n" in text and "  worker1  g\n" in text
    assert "has service web and thread log." in refusal(path, "--service", "web",
                                                        "--where", "thread=log")
