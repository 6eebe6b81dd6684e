"""Java programs that others wrote, beside async-profiler. Only in `make test-runtimes`."""
import platform
import re
import shlex
import zipfile
from collections import Counter

import pytest

import java
from harness import ROOT, Stacks, free_port
from java import ALL_RUNTIMES, VERSIONS, java_frames, report
from runtime_tests import gaps, hottest, shares

pytestmark = pytest.mark.skipif(not ALL_RUNTIMES, reason='run "make test-runtimes"')

JARS = ROOT / "build/jars"
AGENT = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
TABLES = """
CREATE TABLE item(id INT PRIMARY KEY, name VARCHAR, price DECIMAL(9, 2));
CREATE TABLE sale(id IDENTITY, item INT, amount INT, note VARCHAR);
CREATE INDEX ON sale(item);
INSERT INTO item SELECT x, 'item ' || x, x * 0.37 FROM SYSTEM_RANGE(1, 2000);
"""
ORDERS = """
INSERT INTO sale(item, amount, note)
  SELECT MOD(x * {n}, 2000) + 1, MOD(x, 7), 'order ' || x FROM SYSTEM_RANGE(1, 200);
SELECT name, SUM(amount * price) total FROM sale JOIN item ON item.id = sale.item
  WHERE note LIKE '%{digit}%' GROUP BY name ORDER BY total DESC LIMIT 5;
UPDATE item SET price = price + 1 WHERE MOD(id, 50) = {digit};
DELETE FROM sale WHERE id < {n} * 200 - 4000;
"""


def javac(home, launch, flags, folder):
    """Compiles Commons Math, which has 990 files, in one run."""
    zipfile.ZipFile(JARS / "commons-math3-sources.jar").extractall(folder / "source")
    (folder / "files").write_text("\n".join(map(str, folder.glob("source/**/*.java"))))
    return (f"{launch} {home}/bin/javac {' '.join(f'-J{flag}' for flag in flags)} "
            "-encoding UTF-8 -nowarn -d . @files")


def h2(home, launch, flags, folder):
    """The client is not profiled."""
    (folder / "load.sql").write_text(
        TABLES + "".join(ORDERS.format(n=n, digit=n % 10) for n in range(1, 700)))
    port, tools = free_port(), f"-cp {JARS}/h2.jar org.h2.tools"
    return f"""
        {launch} {home}/bin/java {' '.join(flags)} -Dh2.bindAddress=127.0.0.1 {tools}.Server \
            -tcp -tcpPort {port} -ifNotExists >server.log &
        until grep -qs running server.log; do kill -0 $!; sleep 0.1; done
        {home}/bin/java {tools}.RunScript -url jdbc:h2:tcp://127.0.0.1:{port}/mem:shop \
            -script load.sql
        kill $!; wait"""


def profile(program, version, flags, cgroup, folder):
    launch = shlex.join(("sh", "-ec", f'echo 0 >{cgroup.path}/cgroup.procs; exec "$@"', "sh"))
    script = program(java.home(version), launch, ("-XX:-UsePerfData", *flags), folder)
    return java.record(folder, "sh", "-ec", script, hz=997, flags=("--cgroup", cgroup.path),
                       timeout=600).stacks


def method_shares(stacks):
    methods = Counter()
    for stack, n in stacks.items():
        methods[tuple(filter(None, java_frames(stack).split(";")))] += n
    assert methods.total() - methods[()] > 1000
    return shares(methods)


@pytest.mark.parametrize("program", [javac, h2])
@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_are_whole_and_named(version, program, cgroup, tmp_path):
    stacks = profile(program, version, (), cgroup, tmp_path)
    lost = stacks.matching(r";\[(truncated|incomplete|overflow|java|anon)\]")
    print(f"whole and named: {1 - lost.total() / stacks.total():.2%} of {stacks.total()}")
    assert sum(n for stack, n in stacks.items() if java_frames(stack)) > 1000
    assert lost.total() <= 0.01 * stacks.total(), report(lost, 15)


@pytest.mark.parametrize("program", [javac, h2])
@pytest.mark.parametrize("version", VERSIONS)
def test_shares_agree_with_async_profiler(version, program, cgroup, tmp_path):
    """Both watch one run. Few methods have 3% of their own, so the callers are compared too."""
    agent = zipfile.ZipFile(JARS / "async-profiler.jar").extract(f"{AGENT}/libasyncProfiler.so",
                                                                 tmp_path)
    flag = f"-agentpath:{agent}=start,event=cpu,interval=1103us,dot,collapsed,file=theirs.folded"
    ours = method_shares(profile(program, version, [flag], cgroup, tmp_path))
    folded = re.sub(r"(\$\$Lambda|LambdaForm\$[A-Z]+)[$./\d]\w*([./](0x)?[\da-f]+(?=\.))?", r"\1",
                    (tmp_path / "theirs.folded").read_text())
    theirs = method_shares(Stacks.parse(re.sub("(?m)^(?=.)", "thread;", folded)))

    top = hottest("self", ours, theirs)
    own = gaps("self", top, ours, theirs)
    total = gaps("total", top | hottest("total", ours, theirs), ours, theirs)
    print("widest gaps: self", own.most_common(3), "total", total.most_common(3))
    assert max(*own.values(), *total.values()) <= 3
