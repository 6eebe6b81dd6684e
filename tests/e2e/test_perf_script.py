"""`view` reads what the installed perf prints, and agrees with `perf report`."""
import re
from collections import Counter

import pytest

from harness import Stacks, run, smolder
from runtime_tests import Samples

POOL = "pool 1 [2] 3"
CLOCK = ("-e", "cpu-clock", "-F", 499)
RECORDINGS = {
    "flat": CLOCK,
    "chains": (*CLOCK, "-g"),
    "dwarf": (*CLOCK, "--call-graph", "dwarf,2048"),
    "events": ("-e", "page-faults/period=3/", "-e", "cpu-clock/freq=499/", "-e", "minor-faults",
               "--sample-cpu", "-g"),
    # Every fault: sampling may miss the few of the second thread.
    "addresses": ("-e", "page-faults", "-c", 1, "-d"),
}


@pytest.fixture(scope="module")
def recordings(build, tmp_path_factory):
    """recordings("flat") is a perf.data. The program's "work" has no symbol in "stripped"."""
    folder = tmp_path_factory.mktemp("perf")
    program = build("perf_subject.c", "-g", "-O1", "-fno-omit-frame-pointer", name="subject")
    run("strip", "-o", folder / "bare", program)

    def record(name):
        if not (folder / name).exists():
            run("perf", "record", "-N", "--no-bpf-event", "-o", folder / name,
                *RECORDINGS.get(name, CLOCK), folder / "bare" if name == "stripped" else program)
        return folder / name

    return record


def script(data, *flags):
    return run("perf", "script", "-i", data, *flags).stdout


def stacks(text, *flags):
    return Stacks.parse(smolder("view", "-", "--format", "folded", *flags, input=text).stdout)


def reported(data, key):
    """By event, the periods of each value of perf's sort key."""
    text = run("perf", "report", "-i", data, "--stdio", "--no-children", "--no-inline", "-g",
               "none", "-F", f"period,{key}", "-t", "\t").stdout
    events = {}
    for line in text.splitlines():
        if title := re.match(r"# Samples: .* of event '(.*)'", line):
            periods = events[title[1]] = Counter()
        elif line.strip() and not line.startswith("#"):
            period, name = (part.strip() for part in line.split("\t")[:2])
            periods[re.sub(r"^\[k\] (.*)", r"\1_[k]", name).removeprefix("[.] ")] += int(period)
    return events


def summed(folded, place):
    sums = Counter()
    for stack, value in folded.items():
        sums[stack.split(";")[place]] += value
    return sums


def named(periods):
    return {name: value for name, value in periods.items() if not re.match(r"\[|0x|0000", name)}


@pytest.mark.parametrize("name, flags", [
    ("flat", ""), ("flat", "--header"), ("flat", "--ns -F +pid,+misc"),
    ("flat", "--show-task-events --show-mmap-events"), ("chains", ""), ("chains", "--header -I"),
    ("chains", "-F comm,tid,time,period,event,ip,sym"), ("addresses", ""),
])
def test_functions_and_threads_have_the_periods_of_perf_report(recordings, name, flags):
    data = recordings(name)
    folded = stacks(script(data, *flags.split()), "--by", "thread")
    [functions], [threads] = reported(data, "sym").values(), reported(data, "comm").values()
    assert named(summed(folded, -1)) == named(functions)
    assert summed(folded, 0) == threads and POOL in threads


def test_a_call_chain_runs_from_the_root_into_the_kernel(recordings):
    folded = stacks(script(recordings("chains")), "--by", "thread")
    assert folded.matching(rf"^{re.escape(POOL)};").share(r"read;.*;vfs_read_\[k\]") > 0.5


def test_each_event_is_a_type_and_cpu_time_is_the_default(recordings):
    data = recordings("events")
    text = script(data)
    for event, threads in reported(data, "comm").items():
        flags = () if event.startswith("cpu-clock") else ("--type", event)
        assert summed(stacks(text, "--by", "thread", *flags), 0) == threads
    assert stacks(text, "--type", "samples").total() == text.count(" cpu-clock/")
    assert "minor-faults" in smolder("view", "-", "--type", "x", input=text, status=1).stderr


def test_without_periods_samples_are_counted(recordings):
    text = script(recordings("flat"), "-F", "-period")
    assert stacks(text).total() == len(text.splitlines())


def test_inlined_frames_and_source_lines(recordings, tmp_path):
    assert stacks(script(recordings("dwarf"))).share(";main;work;step$") > 0.2
    smolder("view", "-", "-o", tmp_path / "out.pb.gz",
            input=script(recordings("dwarf"), "--comms", "subject", "-F", "+srcline"))
    samples = Samples.parse((tmp_path / "out.pb.gz").read_bytes())
    places = {(frame.name, frame.file) for _, frames in samples for frame in frames if frame.line}
    assert places >= {("work", "perf_subject.c"), ("step", "perf_subject.c")}


def test_code_without_a_symbol_is_named_by_its_module(recordings):
    assert stacks(script(recordings("stripped"))).share(r"^\[bare\]$") > 0.2


def test_a_thread_belongs_to_its_process_where_the_text_has_pids(recordings):
    text = script(recordings("flat"), "--header", "-F", "+pid")
    folded = stacks(text, "--by", "hostname,process,thread,pid,tid")
    host, pid = run("hostname").stdout.strip(), re.search(r" (\d+)/\1 ", text)[1]
    assert folded.matching(re.escape(f"{host};subject;{POOL};{pid};"))
    assert folded.matching(re.escape(f"{host};subject;subject;{pid};{pid};work"))


def test_it_compares_with_smolders_own_profile(recordings, tmp_path):
    (tmp_path / "perf.txt").write_text(script(recordings("chains")))
    smolder("record", "-o", tmp_path / "own.pb.gz", "--", recordings("flat").parent / "bare")
    assert "read_zero" in smolder("diff", tmp_path / "perf.txt", tmp_path / "own.pb.gz").stdout


@pytest.mark.parametrize("name", ["flat", "chains"])
def test_text_that_lacks_fields_is_refused_with_those_to_give(recordings, name):
    text = script(recordings(name), "-F", "comm,ip,sym,dso")
    assert "give at least comm,tid,time" in smolder("view", "-", input=text, status=1).stderr


def test_perfs_own_file_is_refused_with_the_way_to_its_text(recordings):
    data = recordings("flat")
    assert "perf script -i FILE | smolder view -" in smolder("view", data, status=1).stderr


SAMPLE = "app 7 [001] 5.000100: 9 cycles:ppp: \n"


@pytest.mark.parametrize("text, expected", [
    (SAMPLE + "\t  11f0 f(int (*)(), char)+0xc (/opt/a (1)/b (deleted))\n", "f(int (*)(), char) 9"),
    (SAMPLE + "\t  11f0 Lb/C;::run+0xc (/tmp/perf-7.map)\n\t  0 [unknown] ([unknown])\n",
     "[unknown];Lb/C:::run 9"),
    (SAMPLE + "\tffffffffc0001000 ext4_map+0x1 (/lib/modules/ext4.ko)\n", "ext4_map_[k] 9"),
    (SAMPLE + "\t  7f0 [unknown] ([vdso])\n", "[vdso] 9"),
    ("#1 7 5.1: 9 cycles: \n\t  11f0 add+0x1 (/a)\n".join((SAMPLE, "")), "[no stack] 9\nadd 9"),
    ("  app 7 [000] 5.1: raw_syscalls:sys_exit: NR 0 = 12\n", "[no stack] 1"),
    ("  :-1 -1 [000] 5.1: sched:sched_switch: a=1 ffffffff81000010 f+0x1 ([kernel.kallsyms])\n",
     "f_[k] 1"),
    ("\ufeff" + (SAMPLE + "        11f0 f+0xc (/a)\n").replace("\n", "\r\n"), "f 9"),
], ids=["parentheses", "jit", "module", "vdso", "hash", "tracepoint", "exited", "edited"])
def test_lines_that_the_recordings_lack(text, expected):
    assert smolder("view", "-", "--format", "folded", input=text).stdout == expected + "\n"


@pytest.mark.parametrize("text, cause", [
    (SAMPLE + "Warning: lost 3 chunks\n", "input:2: expected a sample"),
    ("# ========\n# captured on : today\n# ========\n#\n", "has no samples"),
    (SAMPLE + "\t1 f\n" * 20000, "deeper than the limit of 16384"),
    ("".join(f"a 1 1.0: 1 e{n}:\n" for n in range(40)), "limit of 31 events"),
    ("a 1 1.0: 999999999999999999 e:\n" * 5, "limit of 2^62"),
], ids=["stray", "empty", "deep", "events", "total"])
def test_bad_text_is_refused(text, cause):
    assert cause in smolder("view", "-", input=text, status=1).stderr
