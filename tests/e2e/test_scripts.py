"""The frames of PHP, Ruby and Perl."""
import os
import re
import struct
from pathlib import Path

import pytest

import harness
from harness import run, smolder, wait_for
from interpreters import BUILDS, DEBIAN, JIT_MODES, Build, command, each, library_of_ruby
from runtime_tests import is_whole, record
from script_chains import assert_chains, names
from test_sleepers import DIALECTS, record_asleep, start_asleep

NAPS = {"php": r"chain\.php;Shop\\nap;usleep;.*nanosleep", "ruby": "<main>;Shop.nap;Kernel#sleep;",
        "perl": r"chain\.pl;main::nap;.*nanosleep"}


def case(build, folder, *arguments):
    *program, script = command(build, folder, "cases")
    return [*program, *["-dextension=ffi"] * (build.language == "php"), script, *arguments]


def assert_mostly(samples, pattern, share=0.99):
    assert samples.total() >= 50
    samples.assert_mostly(lambda frames: re.search(pattern, names(frames)), share)


def assert_own_names(samples):
    """Each job's samples are under its function, and under no other job's."""
    jobs = {thread for thread, _ in samples if thread.startswith("job_")}
    assert len(jobs) >= 8
    right = 0
    for job in jobs:
        own = samples.of_thread(job)
        own.assert_mostly(lambda frames: set(re.findall(r"job_\d+", names(frames))) <= {job}, 1)
        right += own.where(lambda frames: is_whole(frames) and job in names(frames)).total()
    assert right >= 0.99 * sum(samples.of_thread(job).total() for job in jobs), samples.report()


@each(BUILDS)
def test_chains_with_files_and_lines(build, tmp_path):
    samples = record(tmp_path, command(build, tmp_path, "chain"))
    assert ("jit" in samples.result.stdout) == (build.mode in JIT_MODES)
    assert_chains(samples, build)
    # Only the interpreter's start has no script's frame.
    advised = re.findall(r"(\d+) with unnamed frames in \S*/(?:lib)?(?:php|ruby|perl)[^/]*:",
                         samples.result.stderr)
    assert all(int(count) < samples.total() / 2 for count in advised), samples.result.stderr


@each(DEBIAN)
def test_short_scripts_keep_their_names(build, tmp_path):
    """The first command lets smolder read the interpreter's file."""
    jobs = (case(build, tmp_path, "job", number) for number in range(8))
    assert_own_names(record(tmp_path, case(build, tmp_path, "dive", 0), *jobs))


@each([Build("ruby"), Build("perl")])
def test_reused_addresses_give_no_wrong_name(build, tmp_path):
    assert_own_names(record(tmp_path, case(build, tmp_path, "churn", 20)))


@each([Build("perl"), Build("perl", "5.32")])
def test_a_perl_module_that_is_being_compiled(build, tmp_path):
    samples = record(tmp_path, case(build, tmp_path, "load", 0)).of_thread("work")
    assert_mostly(samples, r"cases\.pl;main::load;Outer\.pm;main::BEGIN;Inner\.pm;main::work")
    samples.assert_mostly(lambda frames: [each.line for each in frames if each.name == "Outer.pm"]
                          == [2])


@pytest.mark.parametrize("language, name, chain", [
    ("perl", "last_in_sort", "main::last_in_sort;main::compare;main::work"),
    ("perl", "last_in_regexp", "main::last_in_regexp;(.*__ANON__.*;)?main::compare;main::work"),
    ("perl", "small_calls", r"main::small_calls(?!.*\[perl\])"),
    ("ruby", "loading", "Object#loading;.*;block in Object#loading;Object#work"),
    ("ruby", "rescuing", "<main>;Object#rescuing;Object#work"),
])
def test_calls_that_look_like_others(tmp_path, language, name, chain):
    samples = record(tmp_path, case(Build(language), tmp_path, name, 0)).of_thread("work")
    assert_mostly(samples, f"^_start;.*;{chain}")


@pytest.mark.parametrize("language, name, count", [("perl", "wrapped", 2), ("ruby", "rescuing", 1)])
def test_frames_at_the_line_that_bears_their_case(tmp_path, language, name, count):
    command = case(Build(language), tmp_path, name, 0)
    source = command[-3].read_text()
    line = source[:source.index(f"# {name}")].count("\n") + 1
    record(tmp_path, command).of_thread("work").assert_mostly(
        lambda frames: [each.line for each in frames if "cases" in each.file].count(line) == count)


def test_php_between_two_fibers(tmp_path):
    samples = record(tmp_path, case(Build("php"), tmp_path, "switch_often", 0)).of_thread("work")
    assert_mostly(samples.where(is_whole), r"^_start;.*;cases\.php;switch_often(;|$)", 1)


@each(DEBIAN)
def test_recursion(build, tmp_path):
    samples = record(tmp_path, *(case(build, tmp_path, "dive", n) for n in (300, 2000)), hz=499)
    deep = samples.of_thread("work").where(is_whole)
    too_deep = samples.of_thread("work") - deep
    assert deep.total() >= 10 and too_deep.total() >= 10
    deep.assert_mostly(lambda frames: names(frames).count("dive") == 301)
    assert all(frames[0].name == "[truncated]" and names(frames).count("dive") > 500
               for _, frames in too_deep)


@each(DEBIAN)
def test_off_cpu(build, tmp_path):
    waits = harness.record("env", "NAP=0.3", *command(build, tmp_path, "chain"),
                           flags=["--off-cpu"])
    assert waits.matching(rf"^_start;.*{NAPS[build.language]}.*schedule_\[k\]").total() >= 0.29e9


@DIALECTS
def test_asleep_before_the_capture(cgroup, tmp_path, without):
    for build in DEBIAN:
        process = start_asleep(cgroup, "env", "NAP=60", *command(build, tmp_path, "chain"))
        stacks = record_asleep(process, without).matching("^nap;")
        assert stacks.share(f"^nap;_start;.*;{NAPS[build.language]}") == 1, stacks


@pytest.mark.parametrize("language, part, rest", [
    ("php", "code", r"_start;.*;cases\.php;garbage;\[php\]"),
    ("php", "caller", r"\[incomplete\];_start;.*;zend_execute;victim"),
    ("php", "cycle", r"\[truncated\];_start;.*(;victim){500}"),
    ("ruby", "code", r"_start;.*;<main>;Object#garbage;\[ruby\]"),
    ("ruby", "file", "_start;.*;<main>;Object#garbage;Object#victim"),
    ("perl", "code", r"_start;.*;cases\.pl;main::garbage;\[perl\]"),
    ("perl", "package", r"_start;.*;cases\.pl;main::garbage;victim"),
])
def test_garbage_costs_only_its_frames(tmp_path, language, part, rest):
    samples = record(tmp_path, case(Build(language), tmp_path, "garbage", part))
    assert_mostly(samples.of_thread("work"), rf"^{rest};[\w:#]*spoil;[\w:#]*work")


def copy_with(path, folder, change):
    image = bytearray(Path(path).read_bytes())
    change(image)
    copy = folder / Path(path).name
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy


def set_variable(path, name, value):
    """A change for copy_with(). The variable is a constant, whose address is its offset."""
    [address] = re.findall(rf"^(\w+) R {name}\b", run("nm", "-D", path).stdout, re.M)
    return lambda image: struct.pack_into("B", image, int(address, 16), value)


def replace(pattern, new):
    return lambda image: image.__init__(re.sub(pattern, new, bytes(image)))


def test_other_builds_fall_back_and_say_so(tmp_path, cgroup, start_daemon):
    ruby, perl, php = "/usr/bin/ruby", "/usr/bin/perl", os.path.realpath("/usr/bin/php")
    library = library_of_ruby(ruby)
    (tmp_path / "other").mkdir()
    builds = {
        "PHP other than": copy_with(php, tmp_path, replace(rb"API\d{8},", b"API20990101,")),
        "thread-safe": copy_with(php, tmp_path / "other", replace(b",NTS\0", b",TS\0\0")),
        "Perl other than": copy_with(perl, tmp_path, set_variable(perl, "PL_version", 98)),
        "Ruby other than": copy_with(library, tmp_path,
                                     set_variable(library, "ruby_api_version", 9)),
    }
    daemon = start_daemon("-F", "499")
    cgroup.start(builds["PHP other than"], "-n", "-r", "while (1);")
    cgroup.start(builds["thread-safe"], "-n", "-r", "while (1);")
    cgroup.start(builds["Perl other than"], "-e", "1 while 1")
    # This one refuses its own built-in code, and so never gets far.
    cgroup.start("sh", "-c", f"while :; do LD_LIBRARY_PATH={tmp_path} {ruby} -e0 2>&-; done")

    for kind, path in builds.items():
        note = re.escape(str(path)) + f" is .*{kind}.*native frames only"
        wait_for(lambda: re.search(note, smolder("status", "--socket", daemon.socket).stdout), note)
    for loop in ("zend_execute;", "Perl_runops_standard", "ruby_setup"):
        wait_for(lambda: daemon.dump().matching(f"^_start;.*;{loop}"), loop)
    assert not daemon.dump().matching(r"<main>|;-e|Command line code|\[(php|ruby|perl)\]")
