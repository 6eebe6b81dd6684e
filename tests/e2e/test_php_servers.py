"""One worker of Debian's php-fpm, or of Apache, serves two scripts in turn."""
import re
import socket
import struct
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness import Stacks, free_port, wait_for
from interpreters import MODES
from runtime_tests import ALL_RUNTIMES

# Only the names differ, so each function takes the address of the other's.
SCRIPT = """<?php
class Page_@ {
    function render_@() { return array_map(function ($n) { return sum_@($n); }, [100000]); }
}
function sum_@($n) { for ($sum = 0; $n; $n--) $sum += $n % 7; return $sum; }
$comm = fopen('/proc/self/comm', 'w');
fwrite($comm, 'page_@');
for ($end = microtime(true) + 0.005; microtime(true) < $end;) (new Page_@())->render_@();
fwrite($comm, 'between');
echo 'served @';
"""
FPM_CONFIG = """
[global]
error_log = {folder}/fpm.log
[pages]
listen = {folder}/fpm.sock
pm = static
pm.max_children = 1
"""
APACHE_CONFIG = """
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule php_module {module}
ServerName localhost
Listen 127.0.0.1:{port}
PidFile {folder}/pid
ErrorLog {folder}/apache.log
DocumentRoot {folder}
SetHandler application/x-httpd-php
"""


def fastcgi(path, script):
    def record(kind, content=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(content)) + content

    begin, parameters, stdin = 1, 4, 5
    settings = {b"SCRIPT_FILENAME": bytes(script), b"REQUEST_METHOD": b"GET"}
    pairs = b"".join(struct.pack(">BI", len(name), len(value) | 1 << 31) + name + value
                     for name, value in settings.items())
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        server.sendall(record(begin, struct.pack(">H6x", 1)) + record(parameters, pairs)
                       + record(parameters) + record(stdin))
        return server.makefile("rb").read()


def start_fpm(cgroup, folder, mode):
    (folder / "fpm.conf").write_text(FPM_CONFIG.format(folder=folder))
    flags = MODES[mode] and ["-dzend_extension=opcache", *MODES[mode]]
    cgroup.start(max(Path("/usr/sbin").glob("php-fpm*")), "-n", *flags, "--nodaemonize",
                 "--allow-to-run-as-root", "-y", folder / "fpm.conf")
    wait_for((folder / "fpm.sock").exists, "php-fpm")
    return lambda name: fastcgi(folder / "fpm.sock", folder / name)


def start_apache(cgroup, folder, _):
    """As a user whom Apache takes for no root, and who still owns the files."""
    if not ALL_RUNTIMES:
        pytest.skip('run "make test-runtimes"')
    port, module = free_port(), max(Path("/usr/lib/apache2/modules").glob("libphp*.so"))
    (folder / "apache.conf").write_text(
        APACHE_CONFIG.format(folder=folder, port=port, module=module))
    cgroup.start("unshare", "--map-user=1", "--map-group=1", "/usr/sbin/apache2", "-X", "-f",
                 folder / "apache.conf")
    wait_for((folder / "pid").exists, "Apache")
    return lambda name: urlopen(f"http://127.0.0.1:{port}/{name}").read()


@pytest.mark.parametrize("start, mode", [(start_fpm, "plain"), (start_fpm, "tracing"),
                                         (start_apache, "opcache")])
def test_no_script_gets_a_name_of_the_other(start, mode, tmp_path, cgroup, start_daemon):
    for letter in "ab":
        (tmp_path / f"{letter}.php").write_text(SCRIPT.replace("@", letter))
    get = start(cgroup, tmp_path, mode)
    daemon = start_daemon("-F", 499)

    def serve():
        for letter in "ab" * 30:
            assert f"served {letter}".encode() in get(f"{letter}.php")

    wait_for(lambda: serve() or daemon.dump().matching(r"^[^[].*;sum_a"), "the server's file")
    stacks = Stacks.parse(daemon.capture_during(serve, "-F", 2999, "--format", "folded", "--by",
                                                "thread"))
    for own, other in ("ab", "ba"):
        page = stacks.matching(f"^page_{own};")
        assert page.total() >= 50
        assert not page.matching(rf"_{other}\b|\b{other}\.php")
        assert page.share(rf"^\w+;[^[].*;zend_execute;{own}\.php(;|$)") >= 0.99, page
        chain = re.escape(f"Page_{own}::render_{own};array_map;{{closure:{own}.php:3}};sum_{own}")
        assert page.share(chain) >= 0.8, page
