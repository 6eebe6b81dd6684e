"""True names in whole recordings: the process's own file, whatever became of its path."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SMOLDER, WORKLOADS, Stacks, record, run, wait_for
from symbolize import LIBRARY, FuseMount, address_of, split_debug

SECONDS = 0.2


def spinner(build, name="hot"):
    return build("neighbours.c", f"-DHOT={name}")


def caller_of(build, library):
    return build("neighbours.c", "-DCALLER", str(library))


def script(text, *arguments, namespace=False):
    """The command that runs a shell script, in a mount namespace of its own if asked."""
    return [*(["unshare", "--mount"] if namespace else []), "sh", "-ec", text, "sh", *arguments]


def spun(stacks):
    """The functions that enter() called, without those that got only a stray sample."""
    names = Stacks()
    for stack, count in stacks.items():
        if found := re.search(r";enter;([^;]+)", stack):
            names[found[1]] += count
    return {name for name, count in names.items() if count > 20}


def test_neighbour_of_a_stripped_function_gets_no_time(build, tmp_path):
    library, stripped = build("neighbours.c", *LIBRARY), tmp_path / "libhot.so"
    run("strip", "-o", stripped, library)
    stacks = record(caller_of(build, stripped), SECONDS)
    assert spun(stacks) == {f"libhot.so+{address_of(library, 'hot'):#x}"}
    assert not stacks.matching(r";neighbour(;|$)")


def test_debug_link_then_that_of_another_build(build, tmp_path):
    library, debug = split_debug(build("neighbours.c", *LIBRARY), tmp_path)
    program = caller_of(build, library)
    assert spun(record(program, SECONDS)) == {"hot"}

    run("objcopy", "--only-keep-debug", build("neighbours.c", *LIBRARY, "-DHOT=other"), debug)
    [name] = spun(record(program, SECONDS))
    assert name.startswith("neighbours+0x")


def test_builds_that_replace_each_other(build, tmp_path):
    for name in "first", "second", "third":
        shutil.copy(spinner(build, name), tmp_path / name)
    stacks = record(*script("""
        start() {
            ./app $1 & sleep 0.1
            while [ /proc/$!/exe -ef /proc/$$/exe ]; do sleep 0.01; done
        }
        cp first app; start $1
        mv second app; ./app $1; wait
        mv third app; start $1; rm app; wait""", SECONDS), cwd=tmp_path)
    assert spun(stacks) == {"first", "second", "third"}


def test_bind_mount_shows_the_processs_file_not_the_hosts(build):
    stacks = record(*script('mount --bind "$1" "$2"; "$2" $3', spinner(build, "inside"),
                            spinner(build, "outside"), SECONDS, namespace=True))
    assert spun(stacks) == {"inside"}


def test_two_overlay_mounts(build, tmp_path):
    """Each layer is a new tmpfs, so both programs have the same inode number and path."""
    one = """mount -t tmpfs none layers; mkdir layers/a layers/b; cp "$1" layers/a/app
             mount -t overlay none -o lowerdir=layers/a:layers/b merged; merged/app $2"""
    for name in "layers", "merged":
        (tmp_path / name).mkdir()
    both = 'for app in "$2" "$3"; do unshare --mount sh -ec "$1" sh "$app" $4; done'
    stacks = record(*script(both, one, spinner(build, "first"), spinner(build, "second"), SECONDS),
                    cwd=tmp_path)
    assert spun(stacks) == {"first", "second"}


def test_debug_file_inside_a_container_that_has_exited(build, tmp_path):
    split_debug(build("neighbours.c", "-static"), tmp_path)
    stacks = record(*script('mount --bind "$1" "$1"; cd "$1"; pivot_root . .; exec /neighbours $2',
                            tmp_path, SECONDS, namespace=True))
    assert spun(stacks) == {"hot"}


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_linkers_and_layouts(build, linker):
    def link(name, *flags):
        return build("neighbours.c", f"-fuse-ld={linker}", f"-DHOT={name}", *flags)

    programs = [link("in_pie", "-pie"), link("in_fixed", "-no-pie"),
                caller_of(build, link("in_library", *LIBRARY))]
    stacks = record(*script('for program; do "$program" 0.1; done', *programs))
    assert spun(stacks.matching(";main;enter;")) == {"in_pie", "in_fixed", "in_library"}


def test_clock_loop_goes_through_the_vdso(build):
    stacks = record(build("clock_loop.c"), SECONDS)
    inside = stacks.matching(r"__vdso_clock_gettime|\[vdso\]\+0x")
    assert inside.total() > 20
    assert inside.share(r"^_start;.*;main;(read_clock;)?clock_gettime;") == 1
    assert inside.share(";read_clock;") > 0.9


@pytest.mark.parametrize("cgo", [False, True], ids=["pure", "cgo"])
def test_stripped_go(tmp_path, cgo):
    program = tmp_path / "program"
    sources = ["main.go", "with_c.go" if cgo else "without_c.go"]
    run("go", "build", "-ldflags=-s -w", "-o", program, *sources, cwd=WORKLOADS / "stripped_go",
        env=dict(os.environ, CGO_ENABLED=str(int(cgo))))
    stacks = record(program)
    inlined = "runtime.main;main.main;main.(*shelf).count;main.mix"
    assert stacks.matching(re.escape(inlined)).total() > 20
    if cgo:
        assert stacks.matching(r"spin_in_c").total() > 20


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_rust(build_rust, mangling):
    stacks = record(build_rust(mangling))
    hot = "tally::main;tally::shop::audit;<tally::shop::Shelf as tally::shop::Count>::count;"
    assert stacks.share(re.escape(hot)) > 0.8
    assert not stacks.matching(r";_ZN|;_R|[0-9a-f]{16}(?![^;]*_\[k\])|\.llvm\.")


def test_std_sort_over_nested_templates(build):
    stacks = record(build("templates.cc", "-g", compiler="g++"), SECONDS)
    assert stacks.share(r";main;shop::Shelf::shuffle_and_sort;.*std::__introsort_loop") > 0.3
    own = {name for stack in stacks for name in stack.split(";") if not name.endswith("_[k]")}
    assert not [name for name in own if re.search(r"^_Z|(?<!operator)<|\.isra|\.constprop", name)]


def damage(program, how):
    """A copy that the kernel still runs."""
    image = bytearray(program.read_bytes())
    sections_at = int.from_bytes(image[40:48], "little")
    if how == "truncated":
        del image[sections_at - 600:]
    else:
        image[sections_at:] = b"\xff" * (len(image) - sections_at)
    return image


@pytest.mark.parametrize("how", ["truncated", "corrupt"])
def test_damaged_program_loses_only_its_own_names(build, tmp_path, how):
    damaged = tmp_path / "damaged"
    damaged.write_bytes(damage(spinner(build, "lost"), how))
    damaged.chmod(0o755)
    stacks = record(*script('"$1" $3; "$2" $3', damaged, spinner(build), SECONDS))
    assert spun(stacks) == {"hot"}
    assert stacks.matching(r"__libc_start_call_main(;damaged\+0x\w+){3}").total() > 20


def test_unreadable_mappings_are_logged_once(build, cgroup, start_daemon, tmp_path):
    programs = build("mapped_code.c"), spinner(build)
    blobs = {tmp_path / "not-elf": b"", tmp_path / "corrupt": b"\x7fELF\2\1\1"}
    daemon = start_daemon("-F", "199", "--interval", "1s")
    for blob, head in blobs.items():
        blob.write_bytes(head.ljust(4096, b"\xff"))
        cgroup.start(programs[0], blob)
    cgroup.start(programs[1], 60)

    wait_for(lambda: len(list(daemon.state.rglob("*.pb.gz"))) >= 3, "three windows")
    wait_for(lambda: spun(daemon.dump()) == {"hot"}, "the healthy program's names")
    for blob in blobs:
        assert daemon.dump().matching(rf"{blob.name}\+0x1000")
        assert daemon.log().count(str(blob)) == 1, daemon.log()


def test_paused_fuse_server_holds_up_no_other_service(build, cgroup, start_daemon, tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    shutil.copy(spinner(build, "remote"), folder / "app")
    with FuseMount(folder) as mount:
        remote = cgroup.start(*mount.enter, mount.path / "app", 60)
        stat = Path(f"/proc/{remote.pid}/stat")
        wait_for(lambda: int(stat.read_text().split()[13]) > 5, "the spinner's user time")
        with mount.paused():
            daemon = start_daemon("-F", "199", "--interval", "1s",
                                  config="[symbols]\nsymbol-timeout = 1s\n")
            for name in "first", "second":
                local = cgroup.start(spinner(build, name), 60)
                wait_for(lambda: name in spun(daemon.dump()), f"samples in {name}")
                local.kill()
            assert daemon.stop() == 0
        remote.kill()


def test_recording_survives_the_symbolizers_death(build, cgroup, tmp_path):
    output = tmp_path / "out.folded"
    recorder = cgroup.start(SMOLDER, "record", "-o", output, "--",
                            *script('"$1" $3; read _; "$2" $3', spinner(build, "before"),
                                    spinner(build, "after"), SECONDS), stdin=subprocess.PIPE)

    def symbolizers():
        pids = (cgroup.path / "cgroup.procs").read_text().split()
        return [int(pid) for pid in pids
                if "smolder-symbol" in run("cat", f"/proc/{pid}/comm", status=None).stdout]

    for pid in wait_for(symbolizers, "a symbolizer"):
        os.kill(pid, signal.SIGKILL)
    recorder.communicate(b"\n")
    assert recorder.returncode == 0
    assert spun(Stacks.parse(output.read_text())) >= {"after"}
