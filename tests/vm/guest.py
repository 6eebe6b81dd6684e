"""A QEMU guest under software emulation, with no network, driven through a serial port."""
import base64
import gzip
import os
import shlex
import socket
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import ROOT, WORKLOADS, run

BUILD = Path(os.environ.get("GUEST_BUILD", ROOT / "build"))
TIMEOUT = 240
PROGRAMS = ("bpf_burner", "callback", "chain", "clock_loop", "generated_code", "hoard",
            "reused_code", "shapes", "udp_flood", "waits")


@dataclass
class Machine:
    disk: str
    qemu: tuple
    console: str
    port: str
    system: object  # the folder with the kernels
    smolder: object
    compiler: tuple


AMD64 = Machine("amd64", ("qemu-system-x86_64", "-device", "isa-serial,chardev=port,index=1"),
                "ttyS0", "ttyS1", BUILD / "vm/kernels", BUILD / "smolder", ("gcc",))
# Its programs sign their return addresses.
ARM64 = Machine("arm64", ("qemu-system-aarch64", "-machine", "virt", "-cpu",
                          "max,pauth-impdef=on,sve=off", "-device", "pci-serial,chardev=port"),
                "ttyAMA0", "ttyS0", BUILD / "arm64-root", BUILD / "arm64/smolder",
                ("clang", "--target=aarch64-linux-gnu", f"--sysroot={BUILD}/arm64-root",
                 "-fuse-ld=lld", "-mbranch-protection=standard"))


def with_old_glibc(machine, arch, disk):
    """The machine with another disk, and with workloads that Debian 11 can run."""
    cpu = machine.qemu[0].removeprefix("qemu-system-")
    return replace(machine, disk=disk, compiler=(
        "clang", f"--target={cpu}-linux-gnu", "-fuse-ld=lld",
        f"--sysroot={BUILD}/dist/{arch}/glibc"))


def make_disk(machine, version, folder, more):
    with tarfile.open(folder / "files.tar", "w") as archive:
        for name in PROGRAMS:
            run(*machine.compiler, "-D_GNU_SOURCE", "-O2", "-fomit-frame-pointer", "-pthread",
                "-fno-optimize-sibling-calls", "-o", folder / name, WORKLOADS / f"{name}.c")
            archive.add(folder / name, name)
        for path in [*machine.system.glob(f"**/modules/{version}.*/**/brd.ko*"),
                     WORKLOADS / "python_spin.py", WORKLOADS / "python_sleepers.py", *more]:
            archive.add(path, path.name)
    run("cp", "--sparse=always", BUILD / f"vm/{machine.disk}.ext4", folder / "disk")
    run("/usr/sbin/debugfs", "-w", "-R", "write files.tar files.tar", "disk", cwd=folder)
    return folder / "disk"


class Guest:
    def __init__(self, machine, version, folder, files=(), cpus=2, systemd=False,
                 kernel_arguments="", megabytes=1024):
        self.console = folder / "console.log"
        self.disk = make_disk(machine, version, folder, files)
        ours, theirs = socket.socketpair()
        ours.settimeout(TIMEOUT)
        self.port = ours.makefile("rw")
        arguments = (f"root=/dev/nvme0n1 rw rootwait init=/init console={machine.console} quiet "
                     f"panic=-1 mitigations=off cryptomgr.notests no_timer_check "
                     f"PORT={machine.port} {kernel_arguments}")
        self.process = subprocess.Popen([str(word) for word in (
            *machine.qemu, "-accel", "tcg", "-m", megabytes, "-smp", cpus, "-nodefaults",
            "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}",
            "-chardev", f"socket,id=port,fd={theirs.fileno()}",
            "-kernel", next(machine.system.glob(f"**/boot/vmlinuz-{version}.*")),
            "-append", arguments + (" SYSTEMD=1 systemd.mask=getty.target" if systemd else ""),
            "-drive", f"id=root,if=none,format=raw,cache=unsafe,file={self.disk}",
            "-device", "nvme,serial=1,drive=root")], pass_fds=[theirs.fileno()])
        theirs.close()

    def __enter__(self):
        try:
            assert "ready" in self._answer()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.disk.unlink()

    def _answer(self):
        line = self.port.readline()
        assert line, self.console.read_text(errors="replace")
        return line

    def run(self, script, status=0):
        """Runs a shell script with -e, and returns both of its output streams. The shell is
        BusyBox's, which prefers its own commands to those of the same name on the PATH."""
        print(base64.b64encode(script.encode()).decode(), file=self.port, flush=True)
        code, packed = self._answer().split()
        output = gzip.decompress(base64.b64decode(packed)).decode(errors="replace")
        assert status is None or int(code) == status, f"{script}\n{output}"
        return output

    @contextmanager
    def changed(self, change, undo):
        self.run(change)
        try:
            yield
        finally:
            self.run(undo)

    def running(self, *commands):
        """Runs the commands in the background, as one process group, until the block ends."""
        script = shlex.quote(" & ".join(commands))
        return self.changed(f"setsid nice sh -c {script} >/dev/null 2>&1 & echo $! >/tmp/group",
                            "kill -KILL -$(cat /tmp/group)")
