"""`smolder daemon` in a guest without systemd."""
import json

from harness import Stacks

# Those of the unit, but for CAP_SYS_ADMIN.
NARROW = ("bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog")


def as_nobody(capabilities):
    listed = ",".join(f"+{name}" for name in capabilities)
    return f"/usr/bin/setpriv --reuid 65534 --inh-caps {listed} --ambient-caps {listed}"


class GuestDaemon:
    """No window ends by itself, so only queries drain the samples. It leaves out smolder itself,
    whose many libraries take long to read under emulation."""

    def __init__(self, guest, capabilities=(*NARROW, "sys_admin"), before="", flags=""):
        self.guest = guest
        self.pid = guest.run(f"""
            rm -rf /tmp/d; mkdir -m 777 /tmp/d
            ulimit -l unlimited; {before}
            {as_nobody(capabilities)} smolder daemon -F 99 --interval 10m --symbol-timeout 1m \
                --exclude-executable smolder --state-dir /tmp/d/state --socket /tmp/d/sock \
                {flags} >/tmp/d/log 2>&1 &
            until [ -S /tmp/d/sock ]; do kill -0 $! || {{ cat /tmp/d/log; false; }}; sleep 0.5; done
            echo $!""").strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.guest.run(f"kill -KILL {self.pid}")

    def dump(self, flags="--since 1h", by="service"):
        return Stacks.parse(self.guest.run(
            f"smolder dump --socket /tmp/d/sock --by {by} --format folded {flags} 2>/tmp/d/said "
            "|| grep -q 'there are no samples' /tmp/d/said || { cat /tmp/d/said; false; }"))

    def status(self):
        return json.loads(self.guest.run("smolder status --socket /tmp/d/sock --json"))

    def log(self):
        return self.guest.run("cat /tmp/d/log")

    def capture_until(self, *patterns, count):
        """Adds up live captures until each pattern has matched so many samples."""
        stacks = Stacks()
        for _ in range(20):
            stacks.update(self.dump("-d 1s -F 199"))
            missing = [each for each in patterns if stacks.matching(each).total() < count]
            if not missing:
                return stacks
        raise AssertionError(f"too few samples match {missing}:\n{stacks}\n{self.log()}")
