"""The socket and the listener as HTTP servers: routes, permissions and limits."""
import grp
import http.client
import os
import re
import signal
import socket
import stat
import time
from contextlib import ExitStack, closing

import pytest

from control_client import busy_daemon, busy_windows, get, inside, port_of, send
from harness import ROOT, Stacks, run, smolder, wait_for
from pprof_writer import Writer, field

EVERYTHING = "[control]\nserve-page = yes\nserve-pprof = yes\nallowed-hosts = web1.example\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("control")
    with busy_daemon(folder, build, "--listen", ":0", config=EVERYTHING) as running:
        yield running


def start_capture(daemon):
    """A connection that waits for a long capture."""
    earlier = daemon.log().count("capturing")
    connection = send(daemon, "/v1/capture?duration=200s")
    wait_for(lambda: daemon.log().count("capturing") > earlier, "the capture's start")
    return closing(connection)


def second_daemon(folder, cgroup, *flags):
    (folder / "empty.conf").touch()
    return smolder("daemon", "-c", folder / "empty.conf", "--state-dir", folder / "second",
                   "--cgroup", cgroup.path, *flags, status=1).stderr


def test_curl_gets_a_pprof_file(daemon, tmp_path):
    run("curl", "-fsS", "--noproxy", "*", "--unix-socket", daemon.socket, "-o", tmp_path / "cpu",
        "http://localhost/v1/profile?since=1h&service=shop")
    assert re.search(r"% +c$", run("go", "tool", "pprof", "-top", tmp_path / "cpu").stdout, re.M)


@pytest.mark.parametrize("query, flags", [
    ("service=shop&service=mail&by=none", ["--service", "shop", "--service", "mail", "--by=none"]),
    ("where=unit%3Dshop.service&reverse", ["--where", "unit=shop.service", "--reverse"]),
    ("focus=^b$&rename=^[ab]$%3Dstep", ["--focus", "^b$", "--rename", "^[ab]$=step"]),
    ("ignore=clock&max-nodes=4&type=cpu", ["--ignore", "clock", "--max-nodes=4", "--type=cpu"]),
])
def test_parameters_do_what_the_flags_do(daemon, query, flags):
    until = inside(*busy_windows(daemon)[1:3])[-1]
    answer = get(daemon, f"/v1/profile?format=folded&since=1h&until={until}&{query}")
    assert answer.status == 200, answer.text
    assert answer.text == smolder("dump", "--socket", daemon.socket, "--format", "folded",
                                  "--since", "1h", "--until", until, *flags).stdout


def test_a_service_left_out_costs_the_chosen_one_no_detail(tmp_path, start_daemon):
    names = [f"function_{i:060}" for i in range(20000)]
    start = int(time.time()) - 60
    (tmp_path / "state/history").mkdir(parents=True)
    for n in (1, 2):
        window = Writer(start=start + n - 1, seconds=1)
        window.body = bytearray(window.body + field(13, window.string("smolder-history 1")))
        for i in range(0, len(names), 10):
            window.add_cpu(names[i:i + 10], 1, service_name="large")
        for i in range(1500):
            window.add_cpu(names[10 * i:10 * i + 60:10], 1, service_name="small")
        window.save(tmp_path / "state/history" /
                    f"{n:010}-{n:010}-0-{(start + n - 1) * 10**9}-{(start + n) * 10**9}.pb.gz")
    answer = get(start_daemon(), "/v1/profile?format=folded&since=1h&service=small&type=samples")
    assert list(Stacks.parse(answer.text).values()) == [2] * 1500


def test_the_timeline_agrees_with_the_profile(daemon):
    assert get(daemon, "/v1/timeline", tcp=True).json()["host"] == os.uname().nodename
    step = busy_windows(daemon)[1]
    samples = daemon.dump(*inside(step, step)).total()
    assert set(step["cores"]) <= {"shop", "mail"}
    cpu_seconds = sum(step["cores"].values()) * step["duration_ms"] / 1000
    assert cpu_seconds == pytest.approx(samples / 199, 0.02)


@pytest.mark.parametrize("route, status, message", [
    ("/v1/nothing", 404, "/v1/status"),
    ("/v1/profile?servce=shop", 400, '"servce" is not a parameter'),
    ("/v1/profile?output=file", 400, '"output" is not a parameter'),
    ("/v1/profile?format=png", 400, "folded"),
    ("/v1/profile?focus=(", 400, "("),
    ("/v1/profile?max-nodes=-1", 400, "max-nodes"),
    ("/v1/profile?reverse=maybe", 400, "neither yes nor no"),
    ("/v1/profile?since=%1b[31m%ff", 400, '"?[31m\ufffd" is not a time'),
    ("/v1/profile?service=<b>", 404, "shop"),
    ("/v1/timeline?since=2020-01-01&until=2020-01-02", 404, "The history runs from"),
    ("/v1/capture?duration=1h", 400, "limits a capture to 300 s"),
    ("/v1/capture?duration=200s&format=png", 400, "folded"),
    ("/v1/capture?pid=" + "1," * 300, 400, "at most 256"),
], ids=lambda value: str(value)[:32])
def test_a_refusal_is_text_that_names_the_cause(daemon, route, status, message):
    answer = get(daemon, route)
    assert (answer.status, answer.headers.get_content_type()) == (status, "text/plain")
    assert message in answer.text and answer.headers["X-Content-Type-Options"] == "nosniff"


def test_an_oversized_request_is_refused(daemon):
    assert get(daemon, "/v1/profile?focus=" + "x" * 40000).status == 414


def test_one_capture_runs_at_a_time_and_ends_with_its_client(daemon):
    with start_capture(daemon):
        assert get(daemon, "/v1/capture?duration=1s").status == 429
        assert daemon.dump()
    wait_for(lambda: "ended early: the client is gone" in daemon.log(), "the capture's end")
    wait_for(lambda: get(daemon, "/v1/capture?duration=300ms").status == 200, "another capture")


def test_stopping_ends_a_capture_and_removes_the_socket(start_daemon):
    fresh = start_daemon()
    with start_capture(fresh) as connection:
        assert fresh.stop() == 0
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            connection.getresponse()
    assert not fresh.socket.exists()


def test_a_client_too_many_is_told_why(start_daemon):
    fresh = start_daemon(config="[control]\nmax-clients = 1\n")
    with start_capture(fresh):
        assert "limit of 1 " in smolder("status", "--socket", fresh.socket, status=1).stderr
    wait_for(lambda: get(fresh, "/v1/status").status == 200, "room for a client")


def test_a_client_that_has_its_answer_takes_no_room(start_daemon):
    fresh = start_daemon(config="[control]\nmax-clients = 1\n")
    assert {get(fresh, "/v1/status").status for _ in range(300)} == {200}


def test_clients_that_stall_hold_up_neither_windows_nor_dumps(start_daemon, tmp_path):
    # Megabytes of answer, which no buffer on the way can hold.
    (tmp_path / "empty.conf").touch()
    run(ROOT / "build/tests/tools/made_up_daemon", "-c", tmp_path / "empty.conf", "--state-dir",
        tmp_path / "state",
        input="".join(f"window {time.time_ns() - ago * 10**9} 16 700\n" for ago in (45, 30)))
    fresh = start_daemon("--interval", "200ms")

    with ExitStack() as clients:
        stalled = [clients.enter_context(closing(send(fresh, route))).getresponse()
                   for route in ("/v1/windows", "/v1/profile?format=folded")]
        clients.enter_context(socket.socket(socket.AF_UNIX)).connect(str(fresh.socket))
        before = fresh.status()["history"]["windows"]
        wait_for(lambda: fresh.status()["history"]["windows"] > before + 1, "two more windows")
        assert fresh.dump().total() == 2 * 16 * 700

        assert len(stalled[0].read()) > 10**6
        assert Stacks.parse(stalled[1].read().decode()).total() == 2 * 16 * 700


def test_a_stalled_client_is_cut_off_while_its_answer_has_no_disk(start_daemon, cgroup, build):
    fresh = start_daemon("--interval", "10m")
    fresh.state.rename(fresh.state.with_name("gone"))
    spinner = cgroup.start(build("random_tree.c"), 60, 600)
    with closing(send(fresh, "/v1/capture?duration=3s&frequency=5000&format=folded")) as client:
        stalled = client.getresponse()
        spinner.kill()
        assert get(fresh, "/v1/capture?duration=1ms").status == 429
        # After 10 s, where any other client has 30.
        wait_for(lambda: get(fresh, "/v1/capture?duration=1ms").status != 429, "room", timeout=25)
        with pytest.raises(http.client.IncompleteRead):
            stalled.read()


def test_requests_leave_no_threads_behind(daemon):
    def threads():
        return len(os.listdir(f"/proc/{daemon.process.pid}/task"))

    before = threads()
    for route in ("/v1/profile", "/v1/status", "/v1/nothing", "/v1/windows?since=x") * 5:
        get(daemon, route)
        send(daemon, route).close()
    wait_for(lambda: threads() <= before, "the threads' end")


def test_the_socket_is_for_its_owner_and_group(start_daemon):
    fresh = start_daemon(config="[control]\nsocket-group = daemon\n", umask=0)
    file = fresh.socket.stat()
    assert (stat.S_IMODE(file.st_mode), file.st_gid) == (0o660, grp.getgrnam("daemon").gr_gid)


def test_a_stale_socket_is_replaced_and_a_live_one_is_not(start_daemon, tmp_path, cgroup):
    killed = start_daemon()
    killed.stop(signal.SIGKILL)
    assert "Connection refused" in smolder("status", "--socket", killed.socket, status=1).stderr
    live = start_daemon()
    assert "another daemon listens" in second_daemon(tmp_path, cgroup, "--socket", live.socket)
    assert live.status()["pid"] == live.process.pid


def test_a_file_in_the_sockets_place_is_kept(tmp_path, cgroup):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    assert "is not a socket" in second_daemon(tmp_path, cgroup, "--socket", notes)
    assert notes.read_text() == "mine"


def test_a_port_in_use_is_named(daemon, tmp_path, cgroup):
    address = f"127.0.0.1:{port_of(daemon)}"
    message = second_daemon(tmp_path, cgroup, "--socket", tmp_path / "sock", "--listen", address)
    assert f"cannot listen on {address}: Address already in use" in message


def test_the_listener_serves_only_metrics_unless_told(start_daemon):
    fresh = start_daemon("--listen", "0")
    assert "smolder_samples_taken_total" in get(fresh, "/metrics", tcp=True).text
    for route in ("/", "/v1/profile", "/v1/timeline", "/debug/pprof/profile"):
        assert "is not served here" in get(fresh, route, tcp=True).text


def test_the_listener_is_read_only(daemon):
    for route in ("/v1/capture", "/v1/status", "/v1/targets", "/v1/self-memory", "/v1/windows"):
        assert get(daemon, route, tcp=True).status == 404
    assert get(daemon, "/metrics", tcp=True, method="POST").status == 405


@pytest.mark.parametrize("host, status", [
    ("localhost:9460", 200), ("[::1]:9460", 200), ("192.0.2.7", 200), ("WEB1.example:80", 200),
    ("other.example", 403), ("localhost.example", 403), ("127.0.0.1.example", 403), ("", 403),
])
def test_the_listener_checks_host(daemon, host, status):
    assert get(daemon, "/metrics", tcp=True, Host=host).status == status


def test_the_listener_serves_the_page_and_its_flame_graphs(daemon):
    for route in ("/", "/v1/profile?format=html&service=shop"):
        answer = get(daemon, route, tcp=True)
        assert (answer.status, answer.headers.get_content_type()) == (200, "text/html")
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_go_tool_pprof_profiles_through_the_listener(daemon, tmp_path):
    url = f"http://127.0.0.1:{port_of(daemon)}/debug/pprof/profile?seconds=1"
    result = run("go", "tool", "pprof", "-top", url, env={**os.environ, "PPROF_TMPDIR": tmp_path})
    assert re.search(r"% +c$", result.stdout, re.M)
    assert "capturing every process for 127.0.0.1: 1 s at 99 Hz" in daemon.log()


@pytest.mark.parametrize("request_line, header, body", [
    ("GET /v1/status HTTP/1.1", "Transfer-Encoding: chunked", r"[0-9a-f]+\r\n\{.*\n\r\n0\r\n\r\n"),
    ("GET /v1/status HTTP/1.0", "Connection: close", r"\{.*\}\n"),
    ("POST /v1/status HTTP/1.1", "Content-Length: 20", r"only GET is served\.\n"),
    ("HEAD /v1/status HTTP/1.1", "Content-Length: 20", ""),
])
def test_an_answer_is_framed_as_its_request_allows(daemon, request_line, header, body):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.socket))
        client.sendall(f"{request_line}\r\nHost: localhost\r\n\r\n".encode())
        head, rest = client.makefile(newline="").read().split("\r\n\r\n", 1)
    assert {header, "Connection: close"} <= set(head.split("\r\n"))
    assert re.search(r"\r\nDate: \w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT\r\n", head)
    assert re.fullmatch(body, rest, re.S)
