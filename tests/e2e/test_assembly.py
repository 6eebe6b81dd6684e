"""Whole stacks through hand-written assembly, and on stacks that are not the thread's own."""
import json
import re

import pytest

from harness import ROOT, WORKLOADS, record, run
from stack_shapes import MAIN, assert_shape, assert_whole, record_before_tables, user_frames
from symbolize import Symbolizer, offsets_of

SOURCE = WORKLOADS / "assembly.s"
FUNCTIONS = re.findall(r"^function (\w+)", SOURCE.read_text(), re.MULTILINE)
# They have a second part, which they call, and so is a frame of its own.
IN_TWO_PARTS = {"sp_in_r11", "sp_in_r12", "falls_into_helper"}
STRIPPED = r"no_entries\+\w+"
FAST = ("-F", 4999)


@pytest.fixture
def assembly(build):
    return build("assembly.c", SOURCE, "-fno-omit-frame-pointer")


@pytest.fixture
def stripped(assembly, tmp_path):
    run("strip", "-o", tmp_path / "stripped", assembly)
    return tmp_path / "stripped"


def test_every_instruction_unwinds_to_the_calls_under_way(build):
    program = build("assembly.c", SOURCE, "-fno-omit-frame-pointer", "-static", "-s")
    result = run(ROOT / "build/tests/tools/single_step", "--all", program, 3, 2, env={})
    counts = json.loads(result.stdout)
    assert counts["inferred"] > 700
    assert counts["wrong"] == 0, result.stderr
    # In each round: the instruction of distance_on_stack that has the distance in a register
    # alone, and the eight of sp_in_r12's call and its helper.
    assert counts["incomplete"] == 2 * (1 + 8), result.stderr


def test_each_kind_of_frame_is_whole(assembly):
    stacks = user_frames(record(assembly, 100000, 40, flags=FAST))
    assert_whole(stacks)
    for name in {*FUNCTIONS, "realigned_by_gcc"} - {"sp_in_r12"}:
        found = stacks.matching(f";{name}(;|$)")
        assert found and found.share(f"^{MAIN};run;{name}(;[^;]+)?$") == 1, (name, stacks)
    called_back = {stack.split(";")[-2] for stack in stacks.matching(";callback$")}
    assert called_back == {"sp_in_bx", "pops_sp", "sp_on_stack", "distance_on_stack", "empty_entry",
                           "marked_as_signal", "switches_upwards", "realigned_by_gcc"}


def test_c_without_unwind_entries_has_no_false_root_and_no_merged_function(build):
    program = build("no_entries.c", "-fno-asynchronous-unwind-tables", "-s", compiler="clang")
    recorded = record(program, flags=FAST)
    stacks = user_frames(recorded)
    found = stacks.matching(rf"__libc_start_call_main;{STRIPPED};{STRIPPED};exit;.*;{STRIPPED}$")
    assert found.total() > 0.8 * stacks.total(), stacks
    assert found.most_common(1)[0][0].endswith("+" + recorded.result.stdout.strip())


def instructions_of(program):
    """The offset of each instruction of FUNCTIONS but padding, with its function and its start."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout
    found = []
    for name in FUNCTIONS:
        start, body = re.search(rf"^(\w+) <{name}>:\n((.+\n)+)", listing, re.MULTILINE).group(1, 2)
        found += [(int(address, 16), name, int(start, 16))
                  for address, text in re.findall(r"(\w+):\t(.*)", body)
                  if not re.search("nop|xchg", text)]
    addresses, names, starts = zip(*found)
    return zip(offsets_of(program, addresses), names, offsets_of(program, starts))


def test_a_stripped_function_is_one_frame_and_not_its_neighbours(assembly, stripped):
    offsets, names, starts = zip(*instructions_of(assembly))
    with Symbolizer() as symbolizer:
        answers = symbolizer.ask("names", stripped, *offsets)["answers"]
    frames = {name: set() for name in FUNCTIONS}
    for name, start, answer in zip(names, starts, answers):
        frames[name].add(answer["entry"] - start)
    for name, found in frames.items():
        assert min(found) == 0 and len(found) == 1 + (name in IN_TWO_PARTS), (name, found)


def test_a_symbol_without_a_size_names_its_function(assembly):
    offsets, names, _ = zip(*(each for each in instructions_of(assembly)
                              if each[1] not in IN_TWO_PARTS))
    with Symbolizer() as symbolizer:
        assert symbolizer.functions(assembly, *offsets) == list(names)


def test_a_stripped_program_is_recorded_with_one_frame(stripped):
    stacks = user_frames(record(stripped, 2000000, 10, "pops_sp"))
    assert_whole(stacks)
    in_it = stacks.matching(r"__libc_start_call_main(;stripped\+\w+){3}$")
    assert len(in_it) == 1 and in_it.total() > 10, stacks


@pytest.mark.parametrize("recorder", [record, record_before_tables])
@pytest.mark.parametrize("kind, root", [("zero", ""), ("poison", ""), ("function", ""),
                                        ("called", "calls_bx;"), ("planted", "jumps_to_bx;")])
def test_a_coroutine_is_complete_where_it_began(build, recorder, kind, root):
    stacks = user_frames(recorder(build("coroutines.c"), 1000000, kind, flags=FAST))
    assert_whole(stacks)
    assert_shape(stacks, "count", f"{root}body", 0.02)
    assert stacks.matching("body$").keys() == {f"{root}body"}
    assert_shape(stacks, "switch_stacks", f"({root}body|{MAIN})", 0.01)


def test_a_wrong_rule_is_not_taken_for_a_coroutines_start(build):
    stacks = user_frames(record(build("coroutines.c"), 200000, "wrong_rule", flags=FAST))
    assert stacks.share(r"^\[incomplete\];spin_with_wrong_rule$") > 0.3
    assert stacks["[incomplete];spin_with_wrong_rule;count"]
    assert not stacks.matching("^(spin_with_wrong_rule|count)")
