"""The pusher against the stand-in, with made-up windows, so that every total is known."""
import copy
import email.utils
import gzip
import shutil
import threading
import time

import pytest

from harness import ROOT, wait_for
from made_up_daemon import ENDPOINTS, PERIOD, refuse
from pprof_reader import Pprof
from pyroscope import CPU_TYPE, OFFCPU_TYPE, Pyroscope, Refusal, Silence


def accept(request):
    pass


@ENDPOINTS
def test_each_service_is_one_series(launch, pyroscope, endpoint):
    daemon = launch(pyroscope.url, "--endpoint", endpoint)
    daemon.window()
    assert daemon.settled()["sent"] == 2
    profile, = pyroscope.stored("service1")
    profile.labels.pop("pyroscope_spy", None)
    assert profile.labels == {"__name__": "process_cpu", "service_name": "service1",
                              "hostname": "testhost", "profiler": "smolder",
                              "unit": "service1.service"}
    assert (profile.pprof.types, profile.pprof.period) == ([("cpu", "nanoseconds")], PERIOD)
    assert ("/usr/bin/service1", "5eedc0de" * 5) in profile.pprof.mappings.values()
    assert not any(sample.labels for sample in profile.pprof.samples)
    assert pyroscope.stacks().total() == daemon.cpu


def test_scope_labels_are_pushed_on_request(launch, pyroscope):
    daemon = launch(pyroscope.url, "--scope-labels", "thread")
    daemon.window(services=1)
    daemon.settled()
    labels = {tuple(sample.labels.items()) for sample in pyroscope.profiles[0].pprof.samples}
    assert labels == {(("thread", "odd"),), (("thread", "even"),)}


def test_off_cpu_time_is_a_type_of_its_own(launch, pyroscope):
    daemon = launch(pyroscope.url, "--off-cpu")
    daemon.window(services=1, samples=20)
    daemon.settled()
    assert {profile.type_id for profile in pyroscope.profiles} == {CPU_TYPE, OFFCPU_TYPE}
    assert pyroscope.stacks().total() == daemon.cpu
    assert pyroscope.stacks(type_id=OFFCPU_TYPE).total() == 5 * 10**6
    assert all(sample.values[0] for profile in pyroscope.profiles
               for sample in profile.pprof.samples)


@ENDPOINTS
@pytest.mark.parametrize("prefix",
                         [b"cut\xe2\x82", b"\xff", b" a,b=c}{&#%", b"\x1b[2J", "é".encode() * 1500],
                         ids=["cut", "0xff", "punctuation", "escape", "long"])
def test_any_name_arrives_as_a_series_of_its_own(launch, pyroscope, endpoint, prefix):
    daemon = launch(pyroscope.url, "--endpoint", endpoint)
    daemon.window(prefix=prefix)
    assert daemon.settled()["sent"] == 2
    assert pyroscope.stacks().total() == daemon.cpu
    assert all(profile.labels["profiler"] == "smolder" and profile.service.isprintable()
               for profile in pyroscope.profiles)


@pytest.mark.parametrize("flags, message", [
    (["--label", "a-b=c"], '"a-b"'),
    (["--url", "ADDRESS"], "http://HOST:4040"),
    (["--url", "http://me:hunter2@ADDRESS"], "password file"),
    (["--tenant", "a b"], "not a tenant"),
    (["--header", "X-Key hunter2"], "Name: value"),
])
def test_a_bad_setting_is_refused_at_start(launch, pyroscope, flags, message):
    daemon = launch(None,
                    *(flag.replace("ADDRESS", f"127.0.0.1:{pyroscope.port}") for flag in flags))
    assert daemon.process.wait(30) == 2
    assert message in daemon.log() and "hunter2" not in daemon.log()


@ENDPOINTS
def test_an_outage_with_a_kill_loses_nothing(launch, pyroscope, endpoint):
    pyroscope.before_store = refuse(Refusal(503, "the storage is down"))
    first = launch(pyroscope.url, "--endpoint", endpoint)
    for _ in range(10):
        first.window()
    first.failed(3)
    first.kill()
    second = launch(pyroscope.url, "--endpoint", endpoint)
    for _ in range(10):
        second.window()
    assert second.failed()["pending"] == 40
    assert {request.status
            for request in pyroscope.requests} - {None} == {503 if endpoint == "push" else 422}

    pyroscope.before_store = accept
    status = second.settled()
    assert (status["sent"], status["rejected"], status["expired"]) == (40, 0, 0)
    assert len(pyroscope.profiles) == 40
    assert pyroscope.stacks().total() == first.cpu + second.cpu
    assert second.log().count("cannot push") == 2 and second.log().count("succeed again") == 1


@ENDPOINTS
def test_after_a_kill_only_the_part_in_flight_is_repeated(launch, pyroscope, endpoint):
    """The first copy comes from the window in memory, and the second from its file."""
    flags = ["--endpoint", endpoint, "--max-samples", 100, "--scope-labels", "thread",
             "--max-requests", 1]
    pyroscope.after_store = refuse(Silence(), lambda _: len(pyroscope.profiles) == 6)
    first = launch(pyroscope.url, *flags)
    first.window(services=3, samples=400)
    wait_for(lambda: len(pyroscope.profiles) == 6, "the request that hangs")
    first.kill()
    launch(pyroscope.url, *flags).settled()

    lost, = (request for request in pyroscope.requests if request.status is None)
    again = [r for r in pyroscope.requests if (r.path, r.body) == (lost.path, lost.body)]
    assert len(again) == 2 and len(pyroscope.repeats()) == 1
    assert pyroscope.stacks().total() == first.cpu


def test_profiles_go_side_by_side_to_a_server_that_answers_in_rounds(launch, pyroscope):
    """The first goes alone. The stand-in answers the rest only when it holds 32 of them."""
    flush = threading.Barrier(32)
    pyroscope.after_store = lambda _: len(pyroscope.profiles) == 1 or flush.wait(30)
    daemon = launch(pyroscope.url, "--timeout", "1m")
    daemon.window(services=65, samples=2)
    status = daemon.settled()
    assert (status["sent"], status["failures"], len(pyroscope.requests)) == (65, 0, 65)
    assert pyroscope.stacks().total() == daemon.cpu


def test_an_answer_is_noted_while_others_are_awaited(launch, pyroscope):
    pyroscope.after_store = refuse(Silence(), lambda r: r.profiles[0].service == "service4")
    first = launch(pyroscope.url, "--timeout", "10m")
    first.window(services=9)
    notes, = first.folder.glob("state/history/*.pending")
    wait_for(lambda: notes.read_text().count("sent") == 8 and pyroscope.stored("service4"),
             "the other answers")
    first.kill()
    pyroscope.after_store = accept
    assert launch(pyroscope.url).settled()["sent"] == 1
    assert pyroscope.stacks().total() == first.cpu


def test_a_server_that_never_answers_gets_the_same_bytes_again(launch, pyroscope):
    pyroscope.after_store = refuse(Silence())
    daemon = launch(pyroscope.url, "--timeout", "200ms")
    daemon.window(services=1)
    assert "no answer in time" in daemon.failed(2)["last_error"]
    pyroscope.after_store = accept
    assert daemon.settled()["sent"] == 1
    assert len({request.body for request in pyroscope.requests}) == 1


def test_exit_takes_an_answer_that_is_on_its_way(launch, pyroscope):
    def stop_daemon(_):
        daemon.process.stdin.close()
        time.sleep(0.3)

    pyroscope.after_store = stop_daemon
    daemon = launch(pyroscope.url)
    daemon.window(services=1)
    with daemon.process:
        assert daemon.process.wait(30) == 0
    assert not list(daemon.folder.glob("state/history/*.pending"))


def test_exit_does_not_wait_for_a_silent_server(launch, pyroscope):
    pyroscope.before_store = refuse(Silence())
    daemon = launch(pyroscope.url, "--timeout", "10m")
    daemon.window()
    wait_for(lambda: pyroscope.requests, "a request")
    daemon.process.communicate(timeout=60)
    assert daemon.process.returncode == 0


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(launch, pyroscope, as_date):
    def slow_down(request):
        if len(pyroscope.requests) == 1:
            when = email.utils.formatdate(time.time() + 3, usegmt=True) if as_date else "1"
            raise Refusal(429, "slow down", {"Retry-After": when})

    pyroscope.before_store = slow_down
    daemon = launch(pyroscope.url)
    daemon.window()
    assert daemon.settled()["sent"] == 2
    assert pyroscope.requests[1].time - pyroscope.requests[0].time >= 1


@pytest.mark.parametrize("fault", [Refusal(429, "never"), Refusal(500, "never"), Silence()],
                         ids=["429", "500", "silence"])
def test_one_profile_never_blocks_the_rest(launch, pyroscope, fault):
    pyroscope.before_store = refuse(fault,
                                    lambda request: request.profiles[0].service == "service1")
    daemon = launch(pyroscope.url, "--timeout", "200ms")
    for _ in range(4):
        daemon.window(services=3)
    status = daemon.until(lambda status: status["sent"] == 8)
    assert (status["pending"], status["rejected"]) == (4, 0)


def test_fresh_windows_go_ahead_of_a_paced_backlog(launch):
    with Pyroscope() as server:
        server.stop()
        first = launch(server.url)
        for _ in range(20):
            first.window(services=1, samples=200)
        first.kill()
        server.start()
        second = launch(server.url, "--rate", "1K", "--interval", "1m")
        second.until(lambda status: status["sent"])
        second.window(services=1, prefix=b"fresh")
        second.process.stdin.write(b"flush\n")
        second.process.stdin.flush()
        wait_for(lambda: server.stored("fresh0"), "the fresh window")
        assert len(server.stored("service0")) < 10


def test_a_replay_stays_under_the_rate(launch):
    with Pyroscope(rate=400_000, burst=60_000) as server:
        server.stop()
        first = launch(server.url)
        for _ in range(12):
            first.window(services=1, samples=100)
        first.kill()
        server.start()
        assert launch(server.url, "--rate", "256K").settled()["sent"] == 12
        assert sum(profile.pprof.size for profile in server.profiles) > 3 * server.limits.burst
        assert {request.status for request in server.requests} == {200}


@ENDPOINTS
def test_413_splits_and_is_never_resent_unchanged(launch, pyroscope, endpoint):
    limit = 256 << 10
    pyroscope.before_store = refuse(Refusal(413, "Request Entity Too Large", raw=True),
                                    lambda request: request.profiles[0].pprof.size > limit)
    daemon = launch(pyroscope.url, "--endpoint", endpoint)
    daemon.window(services=1, samples=6000)
    assert daemon.settled()["rejected"] == 0
    assert pyroscope.requests[0].status == 413
    assert len({request.body for request in pyroscope.requests}) == len(pyroscope.requests)
    times = sorted(profile.pprof.time_ns for profile in pyroscope.profiles)
    assert min(later - earlier for earlier, later in zip(times, times[1:])) >= 10**6
    assert pyroscope.stacks().total() == daemon.cpu


@ENDPOINTS
@pytest.mark.parametrize("limits", [{"samples": 50}, {"profile_bytes": 20_000}], ids=str)
def test_a_server_with_lower_limits_gets_smaller_parts(launch, endpoint, limits):
    with Pyroscope(**limits) as server:
        daemon = launch(server.url, "--endpoint", endpoint)
        daemon.window(services=1, samples=200)
        assert daemon.settled()["sent"] > 1
        assert server.stacks().total() == daemon.cpu


def test_413_for_everything_ends(launch, pyroscope):
    pyroscope.before_store = refuse(Refusal(413, raw=True))
    daemon = launch(pyroscope.url)
    daemon.window(services=1, samples=4)
    assert daemon.settled()["rejected"] == 4


@ENDPOINTS
def test_a_refusal_is_counted_logged_and_kept(launch, pyroscope, endpoint):
    pyroscope.before_store = refuse(Refusal(400, "not \x1b[2Jthis one"),
                                    lambda request: request.profiles[0].service == "service1")
    daemon = launch(pyroscope.url, "--endpoint", endpoint)
    daemon.window()
    status = daemon.settled()
    assert (status["sent"], status["rejected"], len(pyroscope.requests)) == (1, 1, 2)
    assert "service1" in daemon.log() and "not ?[2Jthis one" in daemon.log()
    assert history_cpu(daemon) == daemon.cpu


def history_cpu(daemon):
    return sum(Pprof(gzip.decompress(path.read_bytes())).stacks(column=1).total()
               for path in (daemon.folder / "state/history").glob("*.pb.gz"))


@ENDPOINTS
@pytest.mark.parametrize("max_age, requests", [("1h", 2), ("3h", 4)])
def test_what_is_too_old_expires_and_is_kept(launch, pyroscope, endpoint, max_age, requests):
    """Also a clock that steps by two hours. With a limit above the server's, the server decides."""
    daemon = launch(pyroscope.url, "--endpoint", endpoint, "--max-age", max_age)
    daemon.window(age=7200)
    daemon.window()
    status = daemon.settled()
    assert (status["sent"], status["expired"], status["rejected"]) == (2, 2, 0)
    assert len(pyroscope.requests) == requests
    assert history_cpu(daemon) == daemon.cpu


@ENDPOINTS
def test_what_is_too_new_waits_for_the_servers_clock(launch, pyroscope, endpoint):
    pyroscope.clock_offset = -7200
    daemon = launch(pyroscope.url, "--endpoint", endpoint)
    daemon.window()
    status = daemon.failed(3)
    assert (status["pending"], status["expired"], status["rejected"]) == (2, 0, 0)
    assert "this host's clock is ahead" in status["last_error"]
    assert daemon.log().count("clock is ahead of the server's by 1.83 h") == 1
    pyroscope.clock_offset = 0
    assert daemon.settled()["sent"] == 2
    assert pyroscope.stacks().total() == daemon.cpu


def test_waiting_for_the_servers_clock_is_not_age(launch, pyroscope):
    """By the host's clock, the window is past max-age at the second start."""
    pyroscope.clock_offset = -7200
    first = launch(pyroscope.url)
    first.window(age=1800)
    first.failed(2)
    first.kill()
    pyroscope.clock_offset = 0
    status = launch(pyroscope.url, "--max-age", "10m").settled()
    assert (status["sent"], status["expired"]) == (2, 0)


def test_windows_from_before_the_clock_was_set_hold_up_no_other(launch, pyroscope):
    daemon = launch(pyroscope.url, "--max-backoff", "1h")
    for failures in range(1, 4):
        daemon.window(age=-7200)
        daemon.failed(failures)
    daemon.window()
    status = daemon.until(lambda status: status["sent"] == 2)
    assert (status["pending"], len(pyroscope.requests)) == (6, 3 + 2)


def test_a_window_from_next_year_is_given_up(launch, pyroscope):
    daemon = launch(pyroscope.url)
    daemon.window(age=-365 * 86400)
    assert daemon.settled()["expired"] == 2
    assert "more than a day ahead" in daemon.log()


def test_a_start_without_a_url_keeps_the_backlog_until_max_age(launch, pyroscope):
    pyroscope.before_store = refuse(Refusal(503))
    first = launch(pyroscope.url)
    first.window(age=1800)
    first.window(prefix=b"young")
    first.kill()

    second = launch(None, "--max-age", "10m")
    status = second.until(lambda status: status["expired"])
    assert (status["expired"], status["pending"]) == (2, 2)
    assert second.ask(b"flush")["pending"] == 2
    second.kill()

    pyroscope.before_store = accept
    assert launch(pyroscope.url).settled()["sent"] == 2
    assert {profile.service for profile in pyroscope.profiles} == {"young0", "young1"}


@ENDPOINTS
def test_a_busy_service_that_comes_after_300_quiet_ones_has_a_name(launch, pyroscope, endpoint):
    daemon = launch(pyroscope.url, "--endpoint", endpoint, "--label", "env=test", "--off-cpu")
    daemon.window(services=300, samples=1, prefix=b"quiet")
    daemon.window(services=1, samples=200, prefix=b"busy")
    daemon.settled()
    assert pyroscope.stacks().total() == daemon.cpu == history_cpu(daemon)
    assert pyroscope.stacks("busy0").total() == 200 * PERIOD
    other, = pyroscope.stored("other")
    assert other.pprof.stacks().total() == (300 - 256) * PERIOD
    assert other.labels["env"] == "test" and "unit" not in other.labels
    waits = [profile for profile in pyroscope.profiles if profile.type_id != CPU_TYPE]
    assert len(waits) == 256 + 2
    assert sum(profile.pprof.stacks().total() for profile in waits) == (300 + 50) * 10**6


def test_other_is_the_same_after_a_restart_with_other_settings(launch, pyroscope):
    """The first window's services keep their places in the second, which alone would not tell."""
    first = launch(pyroscope.url, "--max-series", 2, "--label", "env=old", "--timeout", "10m")
    first.window(services=2, samples=50, prefix=b"early")
    first.settled()
    pyroscope.after_store = refuse(Silence())
    first.window(services=3, samples=20)
    wait_for(lambda: pyroscope.stored("other"), "the request that hangs")
    first.kill()

    pyroscope.after_store = accept
    assert launch(pyroscope.url, "--label", "env=new").settled()["sent"] == 1
    assert len(pyroscope.requests) == 4
    assert pyroscope.requests[-1].body == pyroscope.requests[-2].body
    assert pyroscope.stacks().total() == first.cpu


def test_format_1_of_the_delivery_notes_is_read(launch, tmp_path):
    """The fixture's last window was half delivered. The rest must come as it would have then."""
    fixture = ROOT / "tests/fixtures/state-1"
    shutil.copytree(fixture, tmp_path / "state")
    with Pyroscope(older_than=0, newer_than=0) as server:
        daemon = launch(server.url, "--max-age", "36500d")
        assert daemon.settled()["sent"] == len(server.profiles)

    notes, = fixture.glob("history/*.pending")
    window = Pprof(gzip.decompress(notes.with_suffix(".pb.gz").read_bytes()))
    window.samples = [s for s in window.samples if s.labels["service_name"] == "service0"]
    assert len(window.samples) == 12
    expected = {}
    for part, (begin, end) in {3: (6, 12), 4: (0, 3), 5: (3, 6)}.items():
        half = copy.copy(window)
        half.samples = window.samples[begin:end]
        expected["service0", window.time_ns + (part - 1) * 10**6] = half.stacks(column=1)
    assert {(profile.service, profile.pprof.time_ns): profile.pprof.stacks()
            for profile in server.profiles} == expected


def test_format_2_of_the_delivery_notes_is_read(launch, tmp_path):
    """Three of the fixture's five services are `other`, of which one half was left unanswered."""
    fixture = ROOT / "tests/fixtures/delivery-2"
    shutil.copytree(fixture / "history", tmp_path / "state/history")
    with Pyroscope(older_than=0, newer_than=0) as server:
        assert launch(server.url, "--max-age", "36500d").settled()["sent"] == 3

    other, = server.stored("other")
    unanswered = Pprof(gzip.decompress((fixture / "unanswered.pb.gz").read_bytes()))
    assert (other.pprof.time_ns, other.pprof.stacks()) == (unanswered.time_ns, unanswered.stacks())
    assert other.labels["zone"] == "north 1"
    assert server.stacks().total() == (2 * 6 + 3 * 6 // 2) * PERIOD
