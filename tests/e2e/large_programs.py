"""Endless loads on programs whose unwind tables are large, each as a service of its own."""
import subprocess
import sysconfig
from pathlib import Path

from chromium import FLAGS
from harness import ROOT, WORKLOADS, wait_for

SCRIPT = """const text =
    JSON.stringify([...Array(2000).keys()].map((id) => ({id, name: `n${id}`})));
function work() { return JSON.parse(text).filter((one) => /1.*2/.test(one.name)).sort(); }"""
PAGE = f"""<body><script>{SCRIPT}
setInterval(() => {{
    document.body.innerHTML = work().map((one) => `<p>${{one.name}} ${{Math.random()}}`).join('');
    return document.body.offsetHeight;
}});</script>"""


def compile_for_ever(cgroup, compiler):
    loop = f"while {compiler} -O2 -S -o /dev/null {WORKLOADS / 'templates.cc'}; do :; done"
    cgroup.start("sh", "-c", loop)


def start_large_programs(cgroup, folder):
    """Returns the names of the services."""
    compile_for_ever(cgroup.child("clang.service"), "clang++")
    compile_for_ever(cgroup.child("gcc.service"), "g++")
    cgroup.child("node.service").start("node", "-e", f"{SCRIPT} for (;;) work();")
    (folder / "page.html").write_text(PAGE)
    # Chromium stays for as long as its pipe is open.
    cgroup.child("chromium.service").start(
        "sh", "-c", 'HOME=$0 exec chromium "$@" 3<&0 4>/dev/null </dev/null >/dev/null 2>&1',
        folder, *FLAGS, f"--user-data-dir={folder}/chromium", f"file://{folder}/page.html",
        stdin=subprocess.PIPE)
    return "clang", "gcc", "node", "chromium"


def stacks_by_service(daemon, services, least_samples, timeout):
    """Everything since the daemon's start, once each service has so many samples."""
    def collect():
        stacks = daemon.dump("--since", "1h", "--by", "service")
        each = {name: stacks.matching(f"^{name};") for name in services}
        return min(one.total() for one in each.values()) >= least_samples and each

    wait_for(lambda: daemon.status()["history"]["windows"], "the first window", timeout)
    return wait_for(collect, "samples of each service", timeout, pause=5)


def replayed_files():
    """For tests/bench/replay.h: libc, then the programs."""
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    paths = [f"/lib/{sysconfig.get_config_var('MULTIARCH')}/libc.so.6", "/usr/bin/redis-server",
             "/usr/sbin/nginx", "/usr/bin/python3", cc1, ROOT / "build/smolder"]
    return [Path(path).resolve() for path in paths]
