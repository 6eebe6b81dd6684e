"""Whole stacks from the real sampler: on programs made to be hard, and on Debian's own."""
import os
import struct
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, Stacks, record, run, stolen_seconds
from stack_shapes import MAIN, MOST, assert_shape, assert_whole, record_before_tables, user_frames

SECONDS = 0.25
THREAD = "[^;]*clone3?;start_thread"
HANDLER = "take_signal;interrupted;[^;]+;handler"


def shape(build, *arguments, flags=(), **options):
    return record(build("shapes.c", *flags, **options), SECONDS, *arguments)


def test_qsort_callback(build):
    assert_shape(shape(build, "sort"), "compare", f"{MAIN};sort;[^;]*qsort[^;]*(;msort[^;]*)+", 0.7)


def test_leaf_in_its_prologue(build):
    assert_shape(shape(build, "tiny"), "tiny", f"{MAIN};call_tiny", 0.3)


@pytest.mark.parametrize("flags", [
    ["-fuse-ld=bfd"], ["-fuse-ld=lld", "-no-pie"], ["-fuse-ld=mold"],
    ["-fcf-protection", "-Wl,-z,ibtplt"]], ids=" ".join)
def test_plt_stub(build, flags):
    stacks = shape(build, "plt", flags=flags)
    assert_shape(stacks, "[^;]*abs([@$]plt)?", f"{MAIN};call_plt", 0.05)
    assert_whole(stacks)


def test_vdso(build):
    stacks = user_frames(shape(build, "clock"))
    assert stacks.share(f"^{MAIN};read_clock;[^;]*clock_gettime[^;]*;.") > 0.5, stacks
    assert_whole(stacks)


def test_signal_handler_on_its_own_stack(build):
    assert_shape(shape(build, "signal"), "spinner", f"{MAIN};{HANDLER}")


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_signal_handler_on_its_own_stack_at_first_sight(build, compiler):
    stacks = record_before_tables(build("shapes.c", compiler=compiler), SECONDS, "signal")
    assert_shape(stacks, "spinner", f".*;main;{HANDLER}", 0.8)
    assert_whole(stacks)


def test_thread(build):
    assert_shape(shape(build, "thread"), "spinner", f"{THREAD};thread_main")


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_threads_that_are_just_starting(build, compiler):
    stacks = record(build("shapes.c", compiler=compiler), SECONDS, "churn", flags=("-F", 9973))
    assert stacks.matching("^[^;]+;ret_from_fork")
    assert not stacks.matching(r"^\[incomplete\];[^;]+$")
    # The joining thread may unmap a stack while its owner is still leaving the kernel.
    assert_whole(Stacks(stacks - stacks.matching(";do_exit_")))


def test_makecontext(build):
    assert_shape(shape(build, "fiber"), "spinner", r"[^;[]+")


@pytest.mark.parametrize("depth", [100, 200])
def test_deep_recursion_is_whole(build, depth):
    assert_shape(shape(build, "recurse", depth), "spinner", MAIN + ";recurse" * depth)


def test_deeper_recursion_is_truncated(build):
    assert_shape(shape(build, "recurse", 2000), "spinner", r"\[truncated\](;recurse){500,}")


def test_ever_new_stacks_add_up(build):
    stolen = stolen_seconds()
    stacks = record(build("shapes.c"), 1, "tree")
    stolen = stolen_seconds() - stolen
    assert len(stacks) > 0.7 * stacks.total() > 350
    assert 0.95 - stolen <= stacks.total() / 997 <= 1.07 + stolen
    assert stacks.share(f"^{MAIN};climb_tree(;left|;right){{17}}") > 0.7
    assert_whole(stacks)


@pytest.mark.parametrize("cipher", [["sha256"], ["-evp", "aes-128-gcm"]], ids=" ".join)
def test_openssl_assembly_is_whole_or_marked(cipher):
    stacks = record("openssl", "speed", "-seconds", 1, "-bytes", 8192, *cipher)
    in_library = stacks.matching(r"^[^[].*(libcrypto|SHA256|EVP_)")
    assert in_library.total() > MOST * stacks.total(), stacks.marked().most_common(10)
    assert in_library.share("^[^;]+;(__libc_start_main|_dl_)") == 1


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-static-pie", "-g", "-fno-asynchronous-unwind-tables"]),
    ("musl-gcc", []), ("musl-gcc", ["-static", "-fno-asynchronous-unwind-tables"]),
], ids=str)
def test_other_ways_to_build(build, compiler, flags):
    shapes = [("sort", "compare", ".*;main;sort;.*"),
              ("thread", "spinner", "[^;]*;[^;]*;thread_main")]
    if any(flag.startswith("-static") for flag in flags):
        shapes.append(("signal", "spinner", f".*;main;{HANDLER}"))
    for name, leaf, callers in shapes:
        stacks = shape(build, name, flags=flags, compiler=compiler)
        assert_shape(stacks, leaf, callers, 0.5)
        assert_whole(stacks)


def test_program_without_section_headers(build, tmp_path):
    contents = bytearray(build("shapes.c").read_bytes())
    struct.pack_into("<Q", contents, 40, 0)
    struct.pack_into("<HH", contents, 60, 0, 0)
    program = tmp_path / "bare"
    program.write_bytes(contents)
    program.chmod(0o755)
    stacks = record(program, SECONDS, "recurse", 5)
    assert stacks.share(r";__libc_start_call_main(;bare\+0x\w+){7}($|;)") > MOST, stacks
    assert_whole(stacks)


def test_entry_point_written_in_c(build):
    assert_shape(record(build("bare.c", "-nostdlib", "-static")), "spinner", "_start")


def test_32_bit_program_is_counted_and_marked(build):
    program = build("bare.c", "-m32", "-nostdlib", "-static", "-I/usr/include/x86_64-linux-gnu")
    assert_shape(record(program), "spinner", r"\[incomplete\]")


@pytest.fixture(params=["/usr/bin/go", ROOT / "build/go/1.27/bin/go"], ids=["debian", "1.27"])
def build_go(request, tmp_path):
    if not os.path.exists(request.param):
        pytest.skip(f'{request.param} is not installed: run "make newer-go"')
    # Go 1.27 keeps runtime.systemstack to itself, and 1.19 lacks the flag.
    leave = [] if request.param == "/usr/bin/go" else ["-ldflags=-checklinkname=0"]

    def compile_workload(source, *flags):
        run(request.param, "build", "-o", tmp_path / "program", *leave, *flags,
            WORKLOADS / source, env=dict(os.environ, CGO_ENABLED="1", CC="gcc"), timeout=300)
        return tmp_path / "program"

    return compile_workload


def test_go(build_go):
    stacks = record(build_go("gophers.go", "-ldflags=-s -w"), 1.5)
    main = "runtime.goexit;runtime.main;main.main"
    assert_shape(stacks, "main.inlined", f"{main};main.spin", 0.03)
    assert stacks.matching(f"^{main};main.readClock;.*runtime.nanotime1?;.*(vdso|clock_gettime)")
    # Work on the thread's stack stands under the very function that asked for it.
    switched = stacks.matching(r";runtime.systemstack;runtime.\(\*mheap\).alloc.func1")
    assert switched
    assert switched == switched.matching(r"^runtime.goexit;.*\).alloc;runtime.systemstack")
    assert_whole(stacks)


def test_go_reads_the_clock_on_the_threads_stack(build_go):
    stacks = record(build_go("gophers_clock.go"), 0.3)
    in_vdso = stacks.matching(";runtime.systemstack;main.readClock;.*clock_gettime")
    assert in_vdso.total() > 0.3 * stacks.total()
    assert in_vdso.share("^runtime.goexit;runtime.main;main.main;") > 0.99


def test_go_through_c_and_back(build_go):
    program = build_go("gophers_cgo.go")
    starts = "runtime.goexit;runtime.main;main.main", "runtime.goexit"
    into_c = (f"({'|'.join(starts)});main.keepCalling;main.callC;main._Cfunc_c_work;"
              "runtime.cgocall;runtime.asmcgocall(;_cgo_[^;]*)?;c_work")
    for stacks in record(program, 0.3), record_before_tables(program, 0.3):
        assert_shape(stacks, "c_spin", into_c, 0.03)
        assert_shape(stacks, "main.goSpin", f"{into_c};goSpin;crosscall2;runtime.cgocallback;.*",
                     0.03)
        assert all(stacks.matching(f"^{start};main.keepCalling;.*;c_spin$") for start in starts)
        assert_whole(stacks)


def assert_rustc_whole(stacks):
    """Its libraries are huge and its stacks deep, so many samples wait for their tables."""
    if stacks.marked() and int(run("/usr/bin/rustc", "-V").stdout.split(".")[1]) >= 85:
        pytest.xfail("this rustc has a frame of 238 KiB, and a copy of a stack ends at 128 KiB")
    assert_whole(stacks)


def test_rust(tmp_path):
    compiling = record("/usr/bin/rustc", "-O", "-o", tmp_path / "words", WORKLOADS / "words.rs")
    stacks = record(tmp_path / "words", 1)
    assert stacks.share(f"^{THREAD};.*;words::count_words") > MOST
    assert_whole(stacks)
    assert_rustc_whole(compiling)


def test_deep_stacks_outlast_a_slow_table(tmp_path):
    stacks = record_before_tables("/usr/bin/rustc", "-O", "--emit=obj", "-o", tmp_path / "words.o",
                                  WORKLOADS / "words.rs", seconds=0.5)
    assert stacks.share("rustc") > 0.5
    assert_rustc_whole(stacks)


def test_python():
    script = "import json, re, time\nwhile time.process_time() < 1:\n" \
             "    re.findall(r'\\d+', json.dumps(sorted(map(str, range(2000)))))"
    stacks = record("/usr/bin/python3", "-c", script)
    assert stacks.share("Py_BytesMain") > MOST
    assert_whole(stacks)


def test_gcc_build(tmp_path):
    stacks = record("sh", "-ec", "gcc -O2 -o $0/c shapes.c; g++ -O2 -o $0/cc templates.cc",
                    tmp_path, cwd=WORKLOADS)
    assert stacks.share("toplev::main") > 0.5
    assert_whole(stacks)


def serve(server, socket_path, client):
    """The stacks of a server and its client, from the start of the one to the end of both."""
    return record("sh", "-ec", f"{server} & until [ -S {socket_path} ]; do sleep 0.02; done; "
                  f"trap 'kill $!; wait' EXIT; {client}")


def test_redis(tmp_path):
    path = tmp_path / "sock"
    stacks = serve(f"redis-server --port 0 --save '' --dir {tmp_path} --unixsocket {path}", path,
                   f"redis-benchmark -q -s {path} -n 20000 -t set,get,lpush,zadd")
    assert stacks.matching(";main;aeMain;.*processCommand")
    assert_whole(stacks)


def test_nginx(tmp_path):
    path = tmp_path / "sock"
    temporary = "".join(f"{kind}_temp_path {tmp_path}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "page").write_text(Path(__file__).read_text())
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; user root; pid {tmp_path}/pid; events {{}} http {{ access_log off;"
        f"{temporary} gzip on; gzip_types *;"
        f"server {{ listen unix:{path}; root {tmp_path}; }} }}")
    urls = "'http://localhost/page?[1-2000]'"
    stacks = serve(f"/usr/sbin/nginx -e stderr -c {tmp_path}/nginx.conf", path,
                   f"curl -sf --compressed --unix-socket {path} {urls} >/dev/null")
    assert stacks.share("ngx_process_events_and_timers") > 0.2
    assert_whole(stacks)
