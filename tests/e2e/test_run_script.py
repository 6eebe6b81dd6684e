"""scripts/run.sh, which `make run` ends in."""
import os
import re
import signal
import subprocess

from harness import ROOT, SMOLDER, run, wait_for

SCRIPT = ROOT / "scripts/run.sh"


def test_it_shows_the_busiest_functions_and_leaves_nothing(tmp_path_factory, cgroup, build):
    # Short, for the socket's sake.
    scratch, output = tmp_path_factory.mktemp("a b"), tmp_path_factory.mktemp("run") / "output"
    cgroup.start(build("chain.c"), 600)
    with output.open("w") as out:
        script = subprocess.Popen([SCRIPT, SMOLDER, "--cgroup", cgroup.path], stdout=out,
                                  env={"PATH": os.environ["PATH"], "TMPDIR": scratch})
    try:
        wait_for(lambda: re.search(r"% +c$", output.read_text(), re.M), "the first report")
        printed = re.search(r"^  (.* dump --socket .*)$", output.read_text(), re.M)[1]
        assert "main;a;b;c" in run("bash", "-c", f"{printed} --format folded").stdout
    finally:
        script.send_signal(signal.SIGTERM)
        assert script.wait(timeout=60) == 0
    assert not list(scratch.iterdir())


def test_it_ends_as_the_daemon_does(tmp_path):
    result = run(SCRIPT, SMOLDER, "--frobnicate", status=2, env={**os.environ, "TMPDIR": tmp_path})
    assert "--frobnicate" in result.stderr and not result.stdout
    assert not list(tmp_path.iterdir())
