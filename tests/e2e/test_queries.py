"""dump, status and targets, against a running daemon and against its files."""
import json
import os
import re
from datetime import datetime, timedelta, timezone
from subprocess import PIPE

import pytest

from control_client import busy_daemon, busy_windows, inside
from harness import SMOLDER, Stacks, run, smolder, wait_for

CHAIN = r"main;a;b;c($|;)"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, build):
    with busy_daemon(tmp_path_factory.mktemp("queries"), build, "--label", "team=web") as running:
        yield running


def dump(daemon, *flags, **options):
    return smolder("dump", "--socket", daemon.socket, *flags, **options)


def folded(*flags):
    return Stacks.parse(smolder("dump", "--format", "folded", *flags).stdout)


def test_the_default_is_a_report_of_the_last_minute(daemon):
    report = dump(daemon, env={"TZ": "XYZ-3"}).stdout
    assert os.uname().nodename in report and "XYZ" in report and "199 Hz" in report
    assert re.search(r"\bc\b", report)
    stacks = Stacks.parse(dump(daemon, "--format", "folded").stdout)
    assert stacks.matching(f"^shop;.*{CHAIN}") and stacks.matching(f"^mail;.*{CHAIN}")


def test_a_small_dump_needs_little_address_space(daemon):
    result = run("prlimit", f"--data={64 << 20}", SMOLDER, "dump", "--socket", daemon.socket)
    assert "199 Hz" in result.stdout


def test_the_open_window_is_included(start_daemon, cgroup, build):
    fresh = start_daemon("--interval", "10m")
    cgroup.start(build("chain.c"), 600)
    wait_for(lambda: fresh.dump().matching(CHAIN), "a stack of the open window")
    assert fresh.status()["history"]["windows"] == 0


def test_a_span_is_the_sum_of_its_windows_from_the_socket_and_from_the_files(daemon):
    steps = busy_windows(daemon)
    flags = ("--by", "service", "--socket", daemon.socket)
    parts = [folded(*flags, *inside(step, step)) for step in steps]
    whole = folded(*flags, *inside(steps[0], steps[2]))
    assert all(parts) and whole == sum(parts, Stacks())
    assert whole == folded("--by", "service", "--state-dir", daemon.state,
                           *inside(steps[0], steps[2]))


def test_no_sample_is_lost_or_doubled_as_windows_close(daemon):
    first = daemon.status()["history"]["windows"]
    while (status := daemon.status())["history"]["windows"] < first + 3:
        total = daemon.dump("--since", "1h").total()
        assert status["samples"]["taken"] <= total <= daemon.status()["samples"]["taken"]


def test_a_time_in_any_zone_or_form_finds_the_same_window(daemon):
    step = busy_windows(daemon)[1]
    zone = timezone(timedelta(hours=5, minutes=30))
    since, until = (datetime.fromtimestamp(ms / 1000, zone) for ms in inside(step, step)[1::2])
    expected = dump(daemon, "--format", "folded", *inside(step, step)).stdout
    for form in ("%Y-%m-%dT%H:%M:%S.%f+05:30", "%Y-%m-%d %H:%M:%S.%f", "%H:%M:%S.%f"):
        assert expected == dump(daemon, "--format", "folded", "--since", since.strftime(form),
                                "--until", until.strftime(form), env={"TZ": "IST-5:30"}).stdout


def test_an_unknown_service_lists_the_known_ones(daemon):
    result = dump(daemon, "--service", "shpo", status=1)
    assert re.search("shpo.*mail.*shop|shpo.*shop.*mail", result.stderr) and not result.stdout


@pytest.mark.parametrize("source", ["socket", "state"])
def test_a_span_without_data_says_what_there_is(daemon, source, tmp_path):
    flags = ("--socket", daemon.socket) if source == "socket" else ("--state-dir", daemon.state)
    result = smolder("dump", *flags, "--since", "2020-01-01", "--until", "2020-01-02",
                     "-o", tmp_path / "none.html", status=1)
    oldest = datetime.fromtimestamp(daemon.status()["history"]["oldest_ms"] // 1000)
    assert "no data from 2020-01-01 00:00:00" in result.stderr
    assert f"The history runs from {oldest}" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags, named", [
    (["--since", "soon"], '"soon" is not a time'),
    (["--since", "90m", "--until", "2h"], "is not before its end"),
    (["--state-dir", "state"], "--socket or --state-dir"),
    (["-d", "1s", "--since", "1h"], "--since"),
    (["-d", "0"], "above zero"),
    (["-F", "20000"], "1 to 10000"),
    (["-p", "nginx"], '"nginx" is not a process ID'),
    (["-p", ""], "empty"),
    (["--min-wait", "1ms"], "needs --off-cpu"),
    (["--type", "self-memory", "-d", "1s"], "self-memory"),
    (["--frobnicate"], "--frobnicate"),
])
def test_wrong_usage_is_named_before_the_daemon_is_asked(tmp_path, flags, named):
    assert named in smolder("dump", "--socket", tmp_path / "none", *flags, status=2).stderr


@pytest.mark.parametrize("command", ["dump", "status", "targets"])
def test_a_missing_daemon_is_named(tmp_path, command):
    message = smolder(command, "--socket", tmp_path / "none", status=1).stderr
    assert f"no daemon listens on {tmp_path}/none: No such file" in message


def test_a_missing_state_folder_is_named_and_not_made(tmp_path):
    assert f"{tmp_path}/none" in smolder("dump", "--state-dir", tmp_path / "none", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_capture_has_its_own_rate_and_leaves_the_windows_alone(start_daemon, cgroup, build):
    fresh = start_daemon("--interval", "500ms", "-F", "199")
    cgroup.child("other.service").start(build("chain.c"), 600)
    gated = cgroup.child("shop.service").start(
        "sh", "-c", f"while read -r _; do {build('chain.c')} 0.5; echo; done", stdin=PIPE,
        stdout=PIPE, bufsize=0)
    spins = []

    def spin():
        gated.stdin.write(b"\n")
        spins.append(gated.stdout.readline())

    burst = Stacks.parse(fresh.capture_during(spin, "-F", "1990", "-p", gated.pid,
                                              "--by", "service", "--format", "folded"))
    continuous = fresh.dump("--service", "shop").matching(CHAIN).total() / len(spins)

    # Half a second of CPU is 100 samples in the windows, and 995 in the capture.
    assert 50 < continuous < 200 and burst.matching(CHAIN).total() > 500
    assert burst.share("^shop;") == 1
    assert f"capturing PID {gated.pid} for UID {os.getuid()} (PID " in fresh.log()


def test_a_capture_of_an_unknown_process_is_refused(daemon):
    assert "2147483647" in dump(daemon, "-d", "1s", "-p", 2**31 - 1, status=1).stderr


def test_a_capture_that_cannot_be_shown_is_kept_with_its_type(daemon, tmp_path):
    result = dump(daemon, "-d", "1s", "--off-cpu", "-p", daemon.mail.pid, "--service", "mial",
                  status=1, env={"TMPDIR": str(tmp_path)})
    [kept] = tmp_path.iterdir()
    assert '"mial"' in result.stderr and f"smolder view {kept}\n" in result.stderr
    waits = Stacks.parse(smolder("view", kept, "--format", "folded").stdout)
    assert waits.matching("nanosleep").total() > 0.2e9


def test_an_off_cpu_capture_needs_no_restart(daemon):
    flags = ("-d", "1s", "--off-cpu", "-p", daemon.mail.pid)
    assert 0.2e9 < daemon.dump(*flags).matching("nanosleep").total() < 10e9
    assert not daemon.dump(*flags, "--min-wait", "5s")


def test_off_cpu_time_is_read_from_the_history(start_daemon, cgroup, daemon):
    assert "offcpu" in dump(daemon, "--type", "offcpu", status=1).stderr
    waiting = start_daemon("--interval", "500ms", "--off-cpu")
    cgroup.start("sh", "-c", "while sleep 0.05; do :; done")
    wait_for(lambda: waiting.dump("--type", "offcpu").matching("nanosleep"), "a wait")


def bpf_map_bytes(pid):
    """What the kernel says of the process's maps, each counted once."""
    sizes = {}
    for name in os.listdir(f"/proc/{pid}/fdinfo"):
        try:
            fields = dict(re.findall(r"(\w+):\s*(\S+)", open(f"/proc/{pid}/fdinfo/{name}").read()))
        except FileNotFoundError:
            continue
        if "map_id" in fields:
            sizes[fields["map_id"]] = int(fields["memlock"])
    return sum(sizes.values())


def test_self_memory_accounts_for_anonymous_memory_and_bpf_maps(daemon):
    stacks = daemon.dump("--type", "self-memory")
    pid = daemon.process.pid
    anonymous = int(re.search(r"RssAnon:\s*(\d+)", open(f"/proc/{pid}/status").read())[1]) * 1024
    named = stacks.total() - stacks.matching("unattributed").total()
    assert named == pytest.approx(anonymous + bpf_map_bytes(pid), rel=0.2)
    assert stacks.matching("^capture;") and stacks.matching("^history;")


def test_status_has_an_exact_ledger(daemon):
    status = daemon.status()
    samples = status["samples"]
    assert samples.pop("taken") == sum(samples.values()) > 0
    assert set(samples) == {"complete", "truncated", "incomplete", "overflow"}
    assert [status["push"][key] for key in ("sent", "pending", "rejected", "expired")] == [0] * 4
    assert status["pid"] == daemon.process.pid and status["cost"]["descriptors"] > 3

    text = smolder("status", "--socket", daemon.socket).stdout
    assert re.search(r"Samples +\d+ taken", text) and "199 Hz" in text and "no URL is set" in text


def test_status_names_a_file_that_costs_names_as_text(start_daemon, cgroup, build):
    fresh = start_daemon("--interval", "500ms")
    cgroup.start(build("chain.c", "-s", name="red\x1b[31m\u202e"), 600)
    wait_for(lambda: any("/red" in file["path"] and file["unnamed"]
                         for file in fresh.status()["files"]), "the stripped file")
    for command in ("status", "targets"):
        assert "/red?[31m?" in smolder(command, "--socket", fresh.socket).stdout
        assert smolder(command, "--socket", fresh.socket, "--json").stdout.isascii()


def test_targets_lists_the_watched_cgroups(daemon, build):
    rows = json.loads(smolder("targets", "--socket", daemon.socket, "--json").stdout)["targets"]
    assert {row["service"] for row in rows} == {"mail", "shop"}
    shop, = (row for row in rows if row["service"] == "shop")
    assert shop["cgroup"].endswith("/shop.service") and shop["executable"] == str(build("chain.c"))
    assert shop["labels"] == {"team": "web", "unit": "shop.service"}
    assert shop["processes"] == 1 and not shop["excluded"]

    text = smolder("targets", "--socket", daemon.socket).stdout
    assert f"{shop['cgroup']}\n  shop\n    rule     {shop['rule']}\n" in text


def test_a_damaged_window_is_set_aside_and_the_rest_are_dumped(start_daemon, cgroup, build):
    fresh = start_daemon("--interval", "300ms", "-F", "199")
    cgroup.child("shop.service").start(build("chain.c"), 600)
    steps = wait_for(lambda: busy_windows(fresh), "three windows")
    span, second = inside(steps[0], steps[2]), fresh.dump(*inside(steps[1], steps[1]))
    whole = fresh.dump(*span)

    file, = fresh.state.glob(f"history/*-{steps[1]['start_ms']}??????-*.pb.gz")
    file.write_bytes(file.read_bytes()[:-9])
    assert second and fresh.dump(*span) == whole - second
    assert file.name in fresh.log() and fresh.status()["history"]["damaged"] == 1
