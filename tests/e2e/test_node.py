"""JavaScript frames, in the system's Node.js and in those of mk/conda.mk."""
import re
import struct

import pytest

from box import Box
from harness import WORKLOADS, run, smolder
from node_chains import CHAINS, assert_chains, first_line, modes
from nodejs import SCRIPTS, VERSIONS, copy_of, few, node, script_frames, scripted, warm_up
from runtime_tests import Samples, has, is_whole, record

CHAINS_JS, NAMES_JS = SCRIPTS / "chains.js", SCRIPTS / "names.js"


def names(frames):
    return ";".join(frame.name for frame in frames)


@pytest.mark.parametrize("version", VERSIONS)
def test_known_chains_in_each_mode(tmp_path, version):
    program = node(version)
    samples = record(tmp_path, warm_up(program), *[(program, *flags, CHAINS_JS, mode, 0.1)
                                                   for mode, flags in modes(version).items()])
    for mode in modes(version):
        # The Maglev of this version does not say what is inlined at a leaf.
        has_leaves = (version, mode) not in (("24", "maglev"), ("24", "all"))
        print(version, mode, assert_chains(samples, mode, has_leaves=has_leaves))

    own = {frame for frame in script_frames(samples) if frame.file == str(CHAINS_JS)}
    for name in {name.replace("_", " ") for chain in sum(CHAINS.values(), [])
                 for name in chain.split()}:
        assert {frame.line for frame in own if frame.name == name} == {first_line(name)}, name

    callbacks = samples.of_thread("int-builtins").where(has("visit"))
    callbacks.assert_mostly(lambda frames: re.search(
        r";builtins;(Builtins_ArrayMap|libnode[^;]+);visit", names(frames)))
    samples.of_thread("all-regexp").assert_mostly(has("[regexp]"), 0.3)


@pytest.mark.parametrize("version", few("22"))
def test_built_ins_that_jump_into_each_other(tmp_path, version):
    samples = record(tmp_path, warm_up(node(version)), (node(version), SCRIPTS / "tables.js", 0.6))
    samples.of_thread("tables").assert_mostly(is_whole, 0.995)


def test_a_stripped_library(tmp_path):
    program, library = copy_of("22", tmp_path)
    run("strip", library)
    samples = record(tmp_path, warm_up(program), (program, CHAINS_JS, "all", 0.1))
    assert_chains(samples, "all")
    assert not samples.where(has("Builtins_JSEntry"))


def test_built_ins_that_v8_has_copied(tmp_path):
    """It maps them a second time by the file's path, and else copies them."""
    program, library = copy_of("22", tmp_path)
    script = f'exec 3< {library}; rm {library}; export LD_PRELOAD=/proc/self/fd/3; exec "$@"'
    samples = record(tmp_path, ("sh", "-c", script, "sh", program, "-e", f"""
        process.argv = [0, 0, 'warm', 0.6, 'nested']; require('{CHAINS_JS}');
        delete require.cache['{CHAINS_JS}'];
        process.argv = [0, 0, 'all', 0.1, 'small', 'builtins', 'unwinds'];
        require('{CHAINS_JS}')"""))
    assert_chains(samples, "all", ["small", "builtins", "unwinds"])
    assert samples.of_thread("all-builtins").share(has("[built-in]")) > 0.3


@pytest.mark.parametrize("version", few("26"))
def test_stacks_during_a_collection(tmp_path, version):
    program = node(version)
    samples = record(tmp_path, warm_up(program), *[
        (program, "--single-threaded-gc", *flags, CHAINS_JS, "gc", 0.3, "garbage")
        for flags in (["--max-semi-space-size=1"], ["--stress-compaction", "--gc-global"])])
    collecting = samples.of_thread("gc-garbage").where(lambda frames: "Collect" in names(frames))
    assert collecting.total() > 200
    assert_chains(collecting, "gc", ["garbage"])


def called(samples):
    """The name, file and line of each function that names.js has run."""
    return {frame[:3] for _, frames in samples.of_thread("names") for frame in frames
            if not frame.file.startswith("node:") and frame.module in ("[javascript]", "[jit]")}


@pytest.mark.parametrize("version", few("system", "26"))
def test_names_and_first_lines(tmp_path, version):
    narrow, wide = tmp_path / "narrow.js", tmp_path / "wide.js"
    for path, text in ((narrow, "é"), (wide, "\u0a0a\u010a")):
        filler = "".join(f"// {text * (i % 90)}\r\n" for i in range(20000))
        path.write_text(f"module.exports = [{filler} function far(spin) {{ spin(); }}];")
    program = node(version)
    found = called(record(tmp_path, warm_up(program), (program, NAMES_JS, 0.3, narrow),
                          (program, "--jitless", NAMES_JS, 0.3, wide)))

    marked = {(match[1], str(NAMES_JS), number + 1)
              for number, line in enumerate(NAMES_JS.read_text().splitlines())
              if (match := re.search(r"\S // (.*)", line))}
    made = {(f"locals{n}", f"/made/up/locals{n}.js", n + 1) for n in (1, 20, 74, 75, 200)}
    far = {("far", str(path), 20001) for path in (narrow, wide)}
    unfiled = {("(anonymous eval:1)", "", 1)}
    assert marked | made | far | unfiled <= found, found
    assert {line for name, _, line in found if name == "far"} <= {0, 20001}


@pytest.mark.parametrize("version", few("22"))
def test_a_module_and_an_async_function(tmp_path, version):
    script = SCRIPTS / "awaits.mjs"
    samples = record(tmp_path, warm_up(node(version)), (node(version), script)).where(has("spin"))
    for thread, caller in (("top", ("(anonymous awaits.mjs:1)", 1)), ("resumed", ("resumed", 11))):
        samples.of_thread(thread).assert_mostly(lambda frames: is_whole(frames) and [
            (frame.name, frame.line) for frame in frames if frame.file.endswith(str(script))
        ] == [caller, ("spin", 4)])


@pytest.mark.parametrize("version", few("26"))
def test_an_inlined_function_that_does_not_run_gets_no_sample(tmp_path, version):
    samples = record(tmp_path, warm_up(node(version)), (node(version), SCRIPTS / "branches.js"))
    usual = samples.of_thread("usual")
    assert usual.where(has("sum")).total() > 300
    assert not usual.where(has("rare")), usual.report()


def claim_pointer_compression(library):
    symbol = re.search(r"(\w+) \w v8dbg_TaggedSize$", run("nm", "-D", library).stdout, re.M)
    address = int(symbol[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+)", run("readelf", "-lW", library).stdout)
    offset, start = [(int(a, 16), int(b, 16)) for a, b in segments if int(b, 16) <= address][-1]
    with open(library, "r+b") as file:
        file.seek(offset + address - start)
        file.write(struct.pack("<i", 4))


@pytest.mark.parametrize("version", [each for each in few("22") if each != "system"])
def test_a_refused_build_has_the_same_names_from_its_perf_map(tmp_path, version):
    box = Box(tmp_path / "tmp")
    claim_pointer_compression(copy_of(version, box.tmp)[1])
    arguments = " ".join(["--perf-basic-prof", *modes(version)["base"], str(NAMES_JS), "0.6"])
    both = record(tmp_path, warm_up(node(version)), box.command(f"exec bin/node {arguments}"),
                  box.command(f"exec {node(version)} {arguments}"))
    assert "is a build of V8 with pointer compression" in both.result.stderr
    walked = both.where(scripted).of_thread("names")
    common = {each for each in called(walked)
              if walked.share(lambda frames: any(frame[:3] == each for frame in frames)) > 0.02}
    assert len(common) > 12
    assert common <= called(both.where(lambda frames: not scripted(frames)))


@pytest.mark.parametrize("version", few("26"))
def test_no_wrong_name_under_churn(tmp_path, version):
    program = node(version)
    samples = record(tmp_path, warm_up(program), (
        program, "--expose-gc", "--stress-compaction", "--no-compilation-cache",
        "--no-concurrent-recompilation", SCRIPTS / "churn.js", 42))
    named = gapless = 0
    for (thread, frames), n in samples.items():
        own = [frame[:3] for frame in frames if re.match(r"p\d+_", frame.name)]
        if own:
            phase = int(thread[1:])
            right = [(f"{thread}_{name}", "phase.js", phase + 2 + i)
                     for i, name in enumerate(("outer", "inner", "leaf"))]
            assert own == [each for each in right if each in own], (thread, names(frames))
            # A collection can deoptimise its callers, which then lack what they have inlined.
            if not any("CollectGarbage" in frame.name for frame in frames):
                named += n
                gapless += n * (own == right[:len(own)])
    print(version, named, "samples with the phases' functions")
    assert gapless >= 0.99 * named > 300
    samples.where(has("lasting")).assert_mostly(lambda frames: not has("[javascript]")(frames))


@pytest.mark.parametrize("job", [(CHAINS_JS, "short", 0.9, "nested"), (SCRIPTS / "clock.js", 0.9)],
                         ids=["in JavaScript", "in C++"])
@pytest.mark.parametrize("version", few("26"))
def test_a_life_of_one_second_is_named_afterwards(tmp_path, cgroup, start_daemon, version, job):
    """The daemon has never met Node.js."""
    daemon = start_daemon("-F", 499)
    assert cgroup.start(node(version), *job).wait(timeout=60) == 0
    smolder("dump", "--socket", daemon.socket, "--by", "thread", "-o", tmp_path / "out.pb.gz")
    samples = Samples.parse((tmp_path / "out.pb.gz").read_bytes())
    samples = Samples(samples.of_thread("short-nested") + samples.of_thread("clock"))
    print(version, job, samples.share(has("drive")))
    assert samples.total() > 200
    samples.assert_mostly(has("drive"), 0.9)


def test_a_process_in_a_container_that_ran_before(tmp_path, cgroup):
    box = Box(tmp_path / "tmp")
    box.start_warm(cgroup, f"exec {node('22')} {WORKLOADS}/hot_chain.js")
    smolder("record", "--cgroup", cgroup.path, "-d", "2s", "-o", tmp_path / "out.pb.gz")
    samples = Samples.parse((tmp_path / "out.pb.gz").read_bytes()).where(scripted)
    assert samples.total() > 200
    samples.assert_mostly(lambda frames: is_whole(frames) and has("outer")(frames), 0.95)


@pytest.mark.parametrize("version", few("26"))
def test_webassembly_keeps_its_callers(tmp_path, version):
    script = f"timeout 1 {node(version)} {SCRIPTS}/wasm.js || true"
    samples = record(tmp_path, warm_up(node(version)), ("sh", "-c", script)).of_thread("wasm")
    samples.assert_mostly(lambda frames: is_whole(frames) and has("enter")(frames), 0.95)
    samples.assert_mostly(has("[anon]"), 0.8)


def test_a_wait(tmp_path):
    script = """const cell = new Int32Array(new SharedArrayBuffer(4));
                function nap() { Atomics.wait(cell, 0, 0, 20); }
                function rest() { for (let i = 0; i < 15; i++) nap(); }
                process.title = 'rest'; rest();"""
    result = smolder("record", "--off-cpu", "--by", "thread", "--format", "folded", "--",
                     "sh", "-c", f'{" ".join(map(str, warm_up(node("system"))))}; node -e "$0"',
                     script)
    waits = re.findall(r"^rest;_start;.*;rest;nap;.* (\d+)$", result.stdout, re.M)
    assert sum(map(int, waits)) > 0.2e9


@pytest.mark.parametrize("version", few("22"))
def test_a_vandal_costs_only_its_own_frames(tmp_path, build, version):
    program, addon = node(version), build("node/vandal.c", "-shared", "-fPIC", name="vandal.node")
    vandal = f"{program} --allow-natives-syntax --single-threaded {SCRIPTS}/vandal.js {addon} 1"
    honest = f"{program} {CHAINS_JS} all 0.3 nested deep builtins"
    samples = record(tmp_path, warm_up(program), ("sh", "-c", f"{vandal} & {honest} && wait $!"))
    assert_chains(samples, "all", ["nested", "deep", "builtins"])
    ruins = samples.of_thread("vandal").where(has("spin_in_ruins"))
    assert ruins.total() > 300
    ruins.assert_mostly(is_whole)
    ruins.assert_mostly(has("Module._compile"), 0.9)
    assert 0.05 < ruins.share(has("outer")) < 0.95


def test_an_unknown_version_is_refused(tmp_path):
    (tmp_path / "future.c").write_text("""
        int v8dbg_TaggedSize = 8, _ZN2v88internal7Version6major_E = 99;
        int main(void) { for (volatile int i = 0; i < 50000000; i++); }""")
    run("gcc", "-rdynamic", "-o", "future", "future.c", cwd=tmp_path)
    said = smolder("record", "--", tmp_path / "future").stderr
    assert "future is a V8 other than those of Node.js" in said
