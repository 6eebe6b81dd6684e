"""A stand-in for the write path of Grafana Pyroscope 2, with its statuses and default limits.

It serves Push and /ingest on loopback, shares no code with the client, and needs only the standard
library. `python3 pyroscope.py [PORT [CERTIFICATE-AND-KEY AUTHORIZATION]]` runs it alone and prints
what it stores.
"""
import json
import re
import socket
import ssl
import sys
import threading
import time
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from pprof_reader import Malformed, Pprof, fields

PUSH_PATH = "/push.v1.PusherService/Push"
INGEST_PATHS = ("/ingest", "/pyroscope/ingest")
CPU_TYPE = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
OFFCPU_TYPE = "offcpu:offcpu:nanoseconds::"
MEMORY_TYPE = "memory:alloc_space:bytes:space:bytes"
CODES = {400: "invalid_argument", 401: "unauthenticated", 403: "permission_denied",
         404: "not_found", 429: "resource_exhausted", 501: "unimplemented", 503: "unavailable"}


@dataclass
class Limits:
    older_than: float = 3600
    newer_than: float = 600
    rate: int = 4 << 20
    burst: int = 2 << 20
    profile_bytes: int = 4 << 20
    samples: int = 16000
    labels: int = 30
    body_bytes: int = 256 << 20


class Refusal(Exception):
    """An error reply. With `raw` it is sent as it is, as a proxy in front of the server would."""

    def __init__(self, status, message="", headers=None, raw=False):
        self.status, self.message, self.headers, self.raw = status, message, headers or {}, raw

    def through_ingest(self):
        if self.raw or self.status in (401, 429):
            return self
        code = CODES.get(self.status, "unknown")
        return Refusal(422, f"pushing IngestInput-pprof failed {code}: {self.message}")

    def body(self):
        code = CODES.get(self.status, "unknown")
        return self.message if self.raw else json.dumps({"code": code, "message": self.message})


class Silence(Exception):
    """The connection stays open, without a reply, until the client leaves or the server stops."""


@dataclass
class Request:
    path: str
    headers: object
    body: bytes
    time: float = field(default_factory=time.monotonic)
    status: int = None  # stays None if no reply was sent
    profiles: list = field(default_factory=list)


@dataclass
class Profile:
    labels: dict
    raw: bytes  # as uploaded
    pprof: Pprof

    @property
    def service(self):
        return self.labels["service_name"]

    @property
    def type_id(self):
        return ":".join((self.labels["__name__"], *self.pprof.types[0], *self.pprof.period_type))

    @property
    def identity(self):
        """The server keeps one profile for each."""
        return self.type_id, tuple(sorted(self.labels.items())), self.pprof.time_ns


def expand(data):
    try:
        return zlib.decompress(data, 31) if data[:2] == b"\x1f\x8b" else data
    except zlib.error as error:
        raise Malformed(error) from error


def parse_push(body):
    """The (labels, raw profile) pairs of a PushRequest."""
    uploads = []
    for series in map(fields, fields(body)[1]):
        pairs = [(b"".join(pair[1]), b"".join(pair[2])) for pair in map(fields, series[1])]
        labels = [(name.decode(), value.decode()) for name, value in pairs]
        uploads += [(labels, b"".join(fields(sample)[1])) for sample in series[2]]
    return uploads


def parse_ingest_name(query):
    match = re.fullmatch(r"([A-Za-z0-9_./-]+)(?:\{([^}]*)\}.*)?", query.get("name", [""])[0], re.S)
    pairs = [pair.partition("=") for pair in match[2].split(",")] if match and match[2] else []
    if not match or not all(re.fullmatch(r"[A-Za-z0-9_.]+", key.strip()) for key, _, _ in pairs):
        raise Refusal(400, "name: invalid application name or label")
    labels = {"service_name": match[1]}
    labels.update((key.strip(), value.strip()) for key, _, value in pairs if key[:2] != "__")
    spy = query.get("spyName", ["unknown"])[0]
    return [*labels.items(), ("pyroscope_spy", spy), ("__delta__", "false")]


def ingest_metric(pprof):
    names = ["cpu" if name == "samples" else name for name, _ in pprof.types]
    if any("alloc_" in name or "inuse_" in name for name in names):
        return "memory"
    return "process_cpu" if any("cpu" in name for name in names) else "".join(names[-1:])


def go_time(ms):
    moment = datetime.fromtimestamp(ms // 1000, timezone.utc)
    return f"{moment:%Y-%m-%d %H:%M:%S}{f'.{ms % 1000:03}'.rstrip('0').rstrip('.')} +0000 UTC"


class Pyroscope:
    """Tests set `before_store` and `after_store` to functions of the Request that may raise Refusal
    or Silence. `tls` is an ssl.SSLContext; `authorization` is the header that a proxy demands.
    `clock_offset` is added to its clock, in seconds."""

    def __init__(self, port=0, prefix="", tls=None, authorization=None, multitenant=False,
                 **limits):
        self.port, self.prefix, self.tls = port, prefix, tls
        self.authorization, self.multitenant = authorization, multitenant
        self.limits = Limits(**limits)
        self.before_store = self.after_store = lambda request: None
        self.clock_offset = 0
        self.requests = []
        self.profiles = []  # as written: repeats included
        self._lock = threading.Lock()
        self._tokens, self._refilled = self.limits.burst, time.monotonic()
        self._server = None
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}{self.prefix}"

    def start(self):
        """Listens again, on the same port."""
        self._server = Server(self)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.close()
        self._server = None

    def stored(self, service=None, type_id=CPU_TYPE):
        """What is left after compaction, which keeps one profile for each series and time."""
        kept = {profile.identity: profile for profile in list(self.profiles)}
        return [profile for profile in kept.values()
                if service in (None, profile.service) and type_id in (None, profile.type_id)]

    def stacks(self, service=None, type_id=CPU_TYPE):
        """The stored value of each "root;...;leaf"."""
        total = Counter()
        for profile in self.stored(service, type_id):
            total.update(profile.pprof.stacks())
        return total

    def repeats(self):
        """A list of copies for each profile that was written more than once."""
        copies = defaultdict(list)
        for profile in list(self.profiles):
            copies[profile.identity].append(profile)
        return [group for group in copies.values() if len(group) > 1]

    def serve(self, request):
        url = urlsplit(request.path)
        path = url.path[len(self.prefix):] if url.path.startswith(self.prefix) else None
        if path != PUSH_PATH and path not in INGEST_PATHS:
            raise Refusal(404, "404 page not found", raw=True)
        if self.authorization and request.headers["Authorization"] != self.authorization:
            raise Refusal(401, "authentication failed", raw=True)
        if self.multitenant and not request.headers["X-Scope-OrgID"]:
            raise Refusal(401, "no org id")
        if path == PUSH_PATH:
            self._push(request)
        else:
            self._ingest(request, parse_qs(url.query))

    def _push(self, request):
        if request.headers["Content-Type"] != "application/proto":
            raise Refusal(415, raw=True)
        if request.headers["Content-Encoding"] not in (None, "identity", "gzip"):
            raise Refusal(501, "unknown compression")
        if len(request.body) > self.limits.body_bytes:
            raise Refusal(429, "message size is larger than configured max")
        try:
            uploads = parse_push(expand(request.body))
        except (Malformed, UnicodeDecodeError) as error:
            raise Refusal(400, f"unmarshal message: {error}") from error
        if not uploads:
            raise Refusal(400, "no profiles received")
        self._store(request, [(labels, raw, self._decode(raw)) for labels, raw in uploads])

    def _ingest(self, request, query):
        labels = parse_ingest_name(query)
        if len(request.body) > self.limits.body_bytes:
            raise Refusal(413, "request body too large")
        if not request.body:
            return
        try:
            if query.get("format") != ["pprof"]:
                raise Refusal(400, "this stand-in reads only format=pprof")
            pprof = self._decode(request.body)
            labels.append(("__name__", ingest_metric(pprof)))
            self._store(request, [(labels, request.body, pprof)])
        except Refusal as refusal:
            raise refusal.through_ingest() from refusal

    @staticmethod
    def _decode(raw):
        try:
            return Pprof(expand(raw))
        except Malformed as error:
            raise Refusal(500, f"cannot decode the profile: {error}") from error

    def _store(self, request, uploads):
        for labels, raw, pprof in uploads:
            self._spend(pprof.size + sum(len(name) + len(value) for name, value in labels))
            self._check_time(labels, pprof)
            self._check_profile(pprof)
            request.profiles.append(Profile(self._check_labels(labels, pprof), raw, pprof))
        self.before_store(request)
        self.profiles.extend(request.profiles)
        self.after_store(request)

    def _spend(self, size):
        with self._lock:
            now = time.monotonic()
            earned = (now - self._refilled) * self.limits.rate
            self._tokens, self._refilled = min(self._tokens + earned, self.limits.burst), now
            if size > self._tokens:
                raise Refusal(429, f"push rate limit exceeded while adding {size} bytes")
            self._tokens -= size

    def _check_time(self, labels, pprof):
        """As on the real server, a limit of 0 is none."""
        now, stamp = int((time.time() + self.clock_offset) * 1000), pprof.time_ns // 10**6
        start = self.limits.older_than and now - int(self.limits.older_than * 1000)
        end = self.limits.newer_than and now + int(self.limits.newer_than * 1000)
        if stamp <= 0 or (stamp > start and (not end or stamp < end)):
            return
        bounds = " and ".join(f"{word} at {go_time(bound)}"
                              for word, bound in (("starts", start), ("ends", end)) if bound)
        pairs = ", ".join(f'{name}="{value}"' for name, value in labels)
        raise Refusal(400, f"profile with labels '{{{pairs}}}' is outside of ingestion window "
                           f"(profile timestamp: {go_time(stamp)}, the ingestion window {bounds})")

    def _check_profile(self, pprof):
        limits = self.limits
        if pprof.size > limits.profile_bytes:
            raise Refusal(400, "the profile exceeds the size limit (max_profile_size_byte)")
        if len(pprof.samples) > limits.samples:
            raise Refusal(400, "the profile exceeds the samples count limit "
                               "(max_profile_stacktrace_samples)")
        if problem := pprof.problem():
            raise Refusal(400, problem)

    def _check_labels(self, pairs, pprof):
        labels = {"service_name": "unknown_service", **dict(pairs)}
        scoped = {key for sample in pprof.samples for key in sample.labels}
        if len(dict(pairs)) < len(pairs):
            raise Refusal(400, "profile has duplicate label name")
        if not labels.get("__name__") or not labels["service_name"]:
            raise Refusal(400, "profile has an empty __name__ or service_name")
        if len(labels.keys() | scoped) > self.limits.labels:
            raise Refusal(400, "profile series has too many label names")
        assert labels["__name__"] != "memory" or labels.get("__delta__") == "false", \
            "Pyroscope 1 would take these for running totals"
        for name, value in labels.items():
            if not re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.A) or len(value.encode()) > 2048:
                raise Refusal(400, f"invalid label {name!r}")
        return {name: value for name, value in labels.items() if value and name != "__delta__"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"] or 0)
        request = Request(self.path, self.headers, self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionError("the client left")
        self.server.owner.requests.append(request)
        try:
            self.server.owner.serve(request)
            self.reply(request, 200, "", {})
        except Refusal as refusal:
            self.reply(request, refusal.status, refusal.body(), refusal.headers)
        except Silence:
            self.rfile.read()
            self.close_connection = True

    def reply(self, request, status, text, headers):
        request.status = status
        body = text.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, owner):
        super().__init__(("127.0.0.1", owner.port), Handler)
        self.owner = owner
        self.connections = set()

    def finish_request(self, request, client_address):
        try:
            if self.owner.tls:
                request = self.owner.tls.wrap_socket(request, server_side=True)
            self.connections.add(request)
            super().finish_request(request, client_address)
        except OSError:
            pass  # Clients are killed, and refuse certificates, on purpose.
        finally:
            self.connections.discard(request)
            request.close()

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            try:
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
            except OSError:
                pass  # It closed meanwhile.


def print_stored(request):
    for profile in request.profiles:
        print(profile.type_id, profile.labels, sum(profile.pprof.stacks().values()), flush=True)


def main(port=4040, pem=None, authorization=None):
    tls = pem and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if tls:
        tls.load_cert_chain(pem)
    with Pyroscope(int(port), tls=tls, authorization=authorization) as server:
        server.after_store = print_stored
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
