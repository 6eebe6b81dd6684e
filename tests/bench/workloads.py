"""Shell scripts that each do a fixed amount of work, of about two CPU seconds for a scale of 1."""
from harness import ROOT, WORKLOADS, free_port, run


def redis(folder, scale):
    port = free_port()
    return (f"redis-server --bind 127.0.0.1 --port {port} --save '' & "
            f"until redis-cli -p {port} ping; do sleep 0.02; done; redis-benchmark -p {port} -q "
            f"-n {int(25000 * scale)} -t set,get,incr,lpush,sadd,zadd,lrange_100; kill $!; wait")


def nginx(folder, scale):
    port = free_port()
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "page").write_text((ROOT / "LICENSE").read_text() * 4)
    (folder / "nginx.conf").write_text(
        f"daemon off; user root; pid {folder}/pid; events {{}} http {{ access_log off; {temporary}"
        f"gzip on; gzip_types *; gzip_http_version 1.0;"
        f"server {{ listen 127.0.0.1:{port}; root {folder}; }} }}")
    url = f"http://127.0.0.1:{port}/page"
    return (f"/usr/sbin/nginx -e stderr -c {folder}/nginx.conf & "
            f"until curl -sf {url}; do sleep 0.02; done; "
            f"ab -q -c 8 -n {int(15000 * scale)} -H 'Accept-Encoding: gzip' {url}; kill $!; wait")


def gcc(folder, scale):
    flags = run("pkg-config", "--cflags", "glib-2.0").stdout.strip()
    return (f"for i in $(seq {int(scale)}); do for file in {ROOT}/daemon/profile/*.c; do "
            f"gcc -O2 -c -D_GNU_SOURCE -I{ROOT} -I{ROOT}/daemon {flags} -o {folder}/out.o $file; "
            "done; done")


def python(folder, scale):
    return ("/usr/bin/python3 -c 'import ast, json, argparse\n"
            "text = open(argparse.__file__).read()\n"
            f"for _ in range({int(15 * scale)}): json.dumps(ast.unparse(ast.parse(text)))'")


def short_processes(folder, scale):
    return (f"for i in $(seq {int(250 * scale)}); do "
            f"sort {ROOT}/daemon/cli/*.c | gzip -1 | sha1sum; done")


def recursion(folder, scale):
    """36 frames, with frame pointers."""
    if not (folder / "recursion").exists():
        run("gcc", "-D_GNU_SOURCE", "-O2", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls",
            "-o", folder / "recursion", WORKLOADS / "recursion.c")
    return f"{folder}/recursion 32 {int(6000 * scale)}"


ALL = {workload.__name__: workload
       for workload in (redis, nginx, gcc, python, short_processes, recursion)}
