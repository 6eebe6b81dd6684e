"""How the pusher reaches its server: paths, headers, secrets, TLS and proxies."""
import base64
import socket
import ssl

import pytest

from harness import run
from made_up_daemon import ENDPOINTS, refuse
from pyroscope import Pyroscope, Refusal


@ENDPOINTS
@pytest.mark.parametrize("ending", ["", "/"])
def test_prefix_tenant_and_headers(launch, endpoint, ending):
    with Pyroscope(prefix="/team/pyroscope", multitenant=True) as server:
        daemon = launch(server.url + ending, "--endpoint", endpoint, "--tenant", "team-a",
                        "--header", "X-Zone: north")
        assert daemon.ask(b"probe")["probe_error"] is None and not server.profiles
        daemon.window()
        assert daemon.settled()["sent"] == 2
        headers = server.requests[-1].headers
        assert (headers["X-Scope-OrgID"], headers["X-Zone"]) == ("team-a", "north")


def test_a_wrong_path_keeps_the_profiles(launch, pyroscope):
    daemon = launch(pyroscope.url + "/wrong")
    daemon.window()
    assert daemon.failed(3)["pending"] == 2
    assert "404 (check the URL's path" in daemon.ask(b"probe")["probe_error"]


@pytest.mark.parametrize("status, text", [(200, "<html>Sign in</html>"), (400, "Bad Request")])
def test_another_kind_of_server_fails_the_probe(launch, pyroscope, status, text):
    pyroscope.serve = refuse(Refusal(status, text, raw=True))
    assert text in launch(pyroscope.url).ask(b"probe")["probe_error"]


@pytest.mark.parametrize("flags, header", [
    (["--token-file"], "Bearer hunter2"),
    (["--username", "me", "--password-file"], "Basic " + base64.b64encode(b"me:hunter2").decode()),
], ids=["bearer", "basic"])
def test_a_rotated_secret_is_picked_up(launch, tmp_path, flags, header):
    secret = tmp_path / "secret"
    secret.write_text("stale\n")
    with Pyroscope(authorization=header) as server:
        daemon = launch(server.url, *flags, secret)
        daemon.window()
        assert "401" in daemon.failed()["last_error"]
        secret.write_bytes(b"\xef\xbb\xbfhunter2 \r\n")
        assert daemon.settled()["sent"] == 2


def test_secrets_reach_no_log_and_no_redirect(launch, pyroscope, tmp_path):
    def redirect(request):
        echo = f"{request.headers['Authorization']} {request.headers['X-Key']} hunter2 sesame"
        raise Refusal(307, echo, {"Location": elsewhere.url + request.path}, raw=True)

    (tmp_path / "secret").write_text("hunter2")
    pyroscope.before_store = redirect
    with Pyroscope() as elsewhere:
        daemon = launch(pyroscope.url, "--username", "me", "--password-file", tmp_path / "secret",
                        "--header", "X-Key: Token sesame")
        daemon.window()
        message = daemon.failed()["last_error"]
        assert message.endswith("not followed: set the URL to the target): Basic *** *** *** ***")
        assert message in daemon.log() and not elsewhere.requests


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A private authority, and a certificate from it for the server and for the client."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ca", "server", "client"):
        signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
            *(signed if name != "ca" else []), cwd=folder)
    return folder


@pytest.mark.parametrize("files, error", [
    ({}, "cannot verify the server's TLS certificate"),
    ({"ca": "ca.pem"}, "the request failed"),
    ({"ca": "ca.key"}, "cannot load the TLS authorities"),
    ({"ca": "ca.pem", "cert": "client.pem", "key": "server.key"}, "cannot load the TLS client"),
    ({"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}, None),
])
def test_tls_with_a_private_authority(launch, keys, files, error):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys / "ca.pem")
    tls.load_cert_chain(keys / "server.pem", keys / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    with Pyroscope(tls=tls) as server:
        daemon = launch(server.url,
                        *(f"--{kind}-file={keys / name}" for kind, name in files.items()))
        daemon.window()
        if error:
            assert error in daemon.failed()["last_error"] and not server.requests
        else:
            assert daemon.settled()["sent"] == 2


def test_a_proxy_carries_the_requests(launch, pyroscope):
    """The stand-in is the proxy as well: it serves a request for a whole URL like any other."""
    with socket.socket() as unreachable:
        unreachable.bind(("127.0.0.1", 0))
        url = "http://127.0.0.1:%d" % unreachable.getsockname()[1]
        daemon = launch(url, "--proxy", pyroscope.url.replace("//", "//me:hunter2@"))
        daemon.window()
        assert daemon.settled()["sent"] == 2
        assert pyroscope.requests[0].path.startswith(url)
        assert pyroscope.requests[0].headers["Proxy-Authorization"]

        pyroscope.stop()
        daemon.window()
        daemon.until(lambda status: "cannot connect to the proxy" in status["last_error"])
        assert "hunter2" not in daemon.log()
