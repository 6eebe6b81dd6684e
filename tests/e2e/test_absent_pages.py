"""Names are on pages that their process never reads, so the kernel takes those first."""
import ctypes
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import java
import nodejs
from harness import run, smolder, wait_for
from java_chains import assert_chains
from runtime_tests import Samples

SYS_PROCESS_MADVISE, MADV_PAGEOUT = 440, 21


def mappings(pid, path):
    """The start, end and resident KiB of each."""
    return [(int(start, 16), int(end, 16), int(resident)) for start, end, resident in re.findall(
        rf"^(\w+)-(\w+) .* {re.escape(str(path))}\n(?:.*\n)*?Rss: +(\d+)",
        Path(f"/proc/{pid}/smaps").read_text(), re.M)]


def page_out(pid, path):
    """The kernel does that only for a file that no other process has mapped."""
    before = mappings(pid, path)
    ranges = b"".join(struct.pack("QQ", start, end - start) for start, end, _ in before)
    with os.fdopen(os.pidfd_open(pid)) as process:
        assert ctypes.CDLL(None).syscall(SYS_PROCESS_MADVISE, process.fileno(), ranges, len(before),
                                         MADV_PAGEOUT, 0) > 0
    assert sum(each[2] for each in mappings(pid, path)) < sum(each[2] for each in before)


def test_names_in_a_jvms_shared_archive(cgroup, start_daemon, tmp_path):
    [archive] = java.home("debian").glob("lib/server/classes.jsa")
    archive = shutil.copy(archive, tmp_path)
    run("sync", archive)
    jvm = java.start_warm(cgroup, *java.command(
        "debian", "-Xshare:on", f"-XX:SharedArchiveFile={archive}", "-Xbatch", "shop.Phase",
        "Infinity", "Endless"))
    page_out(jvm.pid, archive)

    daemon = start_daemon()
    wait_for(lambda: daemon.dump().matching(r";shop\.Phase\.run;"), 'the name "run"')
    assert_chains(daemon.dump("-d", "500ms", "--by", "thread"), ["Endless"], least=50)


def test_lines_of_the_scripts_in_nodes_file(cgroup, start_daemon, tmp_path):
    program, library = nodejs.copy_of("22", tmp_path)
    run("sync", library)
    node = cgroup.start(program, "-e", """
        for (let i = 0; ; i++) {
            require('path').normalize('/a/b/../c');
            if (i === 1e6)
                require('fs').writeSync(1, 'warm\\n');
        }""", stdout=subprocess.PIPE)
    assert node.stdout.readline() == b"warm\n"
    page_out(node.pid, library)
    source = run(nodejs.node("22"), "-p", "process.binding('natives').path").stdout
    line = source[:source.index("function normalizeString(")].count("\n") + 1
    daemon = start_daemon()

    def lines():
        smolder("dump", "--socket", daemon.socket, "-d", "300ms", "-o", tmp_path / "out.pb.gz")
        frames = nodejs.script_frames(Samples.parse((tmp_path / "out.pb.gz").read_bytes()))
        return {frame.line for frame in frames if frame.name == "normalizeString"}

    assert wait_for(lambda: lines() - {0}, "a line") == {line}
