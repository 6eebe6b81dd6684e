"""Debug files from a debuginfod server, played here by a small HTTP server."""
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import wait_for
from symbolize import Symbolizer, build_id_of, offset_of, split_debug


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.released.wait()
        body = self.server.files.get(self.path)
        self.send_response(200 if body else 404)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.released = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.released.set()
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def publish(build, server, tmp_path):
    """publish(NAME) gives the request that names a stripped program's function NAME."""
    def publish_program(name):
        program = build("neighbours.c", "-g", f"-DHOT={name}", name=name)
        stripped, debug = split_debug(program, tmp_path)
        server.files[f"/buildid/{build_id_of(program)}/debuginfo"] = debug.read_bytes()
        debug.unlink()
        return "names", stripped, offset_of(program, name)

    return publish_program


def client(urls, folder, cache_kb=10000):
    return Symbolizer("--debuginfod", urls, "--cache", folder / "cache", "--cache-kb", cache_kb)


def settled(symbolizer, request):
    def ask():
        batch = symbolizer.ask(*request)
        return "debuginfod" not in batch["advice"] and batch

    batch = wait_for(ask, "the download")
    functions = [line["function"] for line in batch["answers"][0]["lines"]]
    return functions, batch["advice"].split(":")[0]


def test_names_arrive_later_and_are_kept(server, publish, tmp_path):
    request = publish("hot")
    urls = f"{server.url}/empty  {server.url}/"
    server.released.clear()
    with client(urls, tmp_path) as symbolizer:
        for _ in range(3):
            assert symbolizer.ask(*request)["answers"][0]["lines"] == []
        server.released.set()
        assert settled(symbolizer, request) == (["hot"], "")
    with client(urls, tmp_path) as symbolizer:
        assert symbolizer.functions(*request[1:]) == ["hot"]
    assert server.requests == [f"/empty{next(iter(server.files))}", *server.files]


def test_silent_server_does_not_hold_up_the_exit(server, publish, tmp_path):
    server.released.clear()
    with client(server.url, tmp_path) as symbolizer:
        symbolizer.ask(*publish("hot"))
        wait_for(lambda: server.requests, "the request")
    assert list((tmp_path / "cache").iterdir()) == []


def test_wrong_missing_and_oversized_files(server, publish, tmp_path):
    requests = [publish(name) for name in ("hot", "cold", "warm")]
    wrong, missing, huge = server.files
    server.files = {wrong: server.files[missing], huge: server.files[huge] + bytes(1 << 17)}
    with client(server.url, tmp_path, cache_kb=100) as symbolizer:
        assert [settled(symbolizer, request) for request in requests] == [
            ([], "its debug file is from another build"), ([], "no symbols"), ([], "no symbols")]
    assert server.requests == [wrong, missing, huge]


def test_cache_keeps_the_newest_files_that_fit(server, publish, tmp_path):
    requests = {name: publish(name) for name in ("hot", "cold", "warm")}
    limit_kb = max(map(len, server.files.values())) * 5 // 2 // 1024
    with client(server.url, tmp_path, cache_kb=limit_kb) as symbolizer:
        for name, request in requests.items():
            assert settled(symbolizer, request) == ([name], "")
    assert {path.stem for path in (tmp_path / "cache").iterdir()} == {
        path.split("/")[2] for path in list(server.files)[1:]}
