"""Keeps the files that runtimes write in /tmp to one test."""
import subprocess


class Box:
    """A PID namespace whose /tmp is `tmp`. What its script executes has PID 1 there."""

    def __init__(self, tmp):
        self.tmp = tmp
        tmp.mkdir()
        tmp.chmod(0o1777)

    def command(self, script):
        return ("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                f"mount --bind {self.tmp} /tmp; cd /tmp; {script}")

    def start_warm(self, cgroup, script):
        process = cgroup.start(*self.command(script), stdout=subprocess.PIPE, text=True)
        assert process.stdout.readline() == "warm\n"
        return process
