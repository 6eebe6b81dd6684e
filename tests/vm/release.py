"""The files of `make dist`, and what their tests need: guests and a TLS authority."""
from contextlib import contextmanager

from guest import AMD64, BUILD, Guest, with_old_glibc
from harness import run, smolder

VERSION = smolder("--version").stdout.split()[1]
MAIN_PID = "systemctl show -P MainPID smolder"
SERVER = "profiles.smolder.test"
DEBIAN_11 = with_old_glibc(AMD64, "amd64", "bullseye"), "5.10"
DEBIAN_13 = with_old_glibc(AMD64, "amd64", "trixie"), "6.12"


def released(arch, suffix):
    return BUILD / f"smolder-{VERSION}-linux-{arch}.{suffix}"


def make_keys(folder):
    """A new authority's certificate, and one from it for SERVER, with its key."""
    new = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes")
    run(*new, "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    both = run(*new, "-subj", "/CN=server", "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "-",
               "-addext", f"subjectAltName=DNS:{SERVER}", cwd=folder)
    (folder / "server.pem").write_text(both.stdout)
    return folder / "ca.pem", folder / "server.pem"


@contextmanager
def systemd_guest(machine, kernel, folder, files):
    with Guest(machine, kernel, folder, files, systemd=True) as guest:
        guest.run("until [ -S /run/systemd/private ]; do sleep 1; done; "
                  "systemctl start multi-user.target")
        yield guest
