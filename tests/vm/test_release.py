"""What the files of `make dist` hold, as far as that shows without a guest."""
import hashlib
import re
import ssl

import pytest

from guest import BUILD
from harness import ROOT, SMOLDER, run
from pyroscope import Pyroscope
from release import SERVER, VERSION, make_keys, released

ARCHES = pytest.mark.parametrize("arch", ["amd64", "arm64"])


def unpack(arch, folder):
    run("tar", "-xf", released(arch, "tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def rpm(arch, *query):
    return run("rpm", "--query", *query, "--package", released(arch, "rpm")).stdout


def digests(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in folder.rglob("*") if path.is_file()}


@ARCHES
def test_the_three_formats_hold_the_same_program_and_licences(arch, tmp_path):
    run("dpkg-deb", "--extract", released(arch, "deb"), tmp_path / "deb")
    (tmp_path / "tar").mkdir()
    tar = unpack(arch, tmp_path / "tar")
    wanted = digests(tar / "bin").items() | digests(tar / "share/doc/smolder/licenses").items()
    run("gunzip", "--recursive", tmp_path / "deb/usr/share/doc")
    assert wanted <= digests(tmp_path / "deb/usr/bin").items() | \
        digests(tmp_path / "deb/usr/share/doc").items()
    listed = rpm(arch, "--queryformat", "[%{BASENAMES} %{FILEDIGESTS}\n]")
    assert wanted <= {tuple(line.split()) for line in listed.splitlines()}


@ARCHES
def test_the_rpm_suits_rpm_4_11(arch):
    run("rpm", "--checksig", released(arch, "rpm"))
    cpu, sha256 = {"amd64": "x86_64", "arm64": "aarch64"}[arch], 8
    assert rpm(arch, "--queryformat", "%{VERSION} %{ARCH} %{PAYLOADCOMPRESSOR} %{FILEDIGESTALGO}") \
        == f"{VERSION} {cpu} gzip {sha256}"
    assert {line.split()[0] for line in rpm(arch, "--requires").splitlines()} == {
        "/bin/sh", "/usr/sbin/groupadd", "/usr/sbin/useradd", "glibc", "rpmlib(FileDigests)",
        "rpmlib(CompressedFileNames)", "rpmlib(PayloadFilesHavePrefix)"}
    assert rpm(arch, "--configfiles") == "/etc/smolder/smolder.conf\n"


@ARCHES
def test_the_licences_are_those_of_the_versions_inside(arch, tmp_path):
    folder = unpack(arch, tmp_path) / "share/doc/smolder/licenses"
    listed = dict(re.findall(r"^ +(\S+) +(\d\S+)$", (folder / "README").read_text(), re.M))
    assert {path.stem for path in folder.glob("*.copyright")} == listed.keys()
    assert {"glib2.0", "elfutils", "libmicrohttpd", "curl", "zydis"} < listed.keys()
    assert (folder / "LGPL-2.1").exists() and (folder / "LGPL-3").exists()
    openssl = re.match(r"[\d.]+", listed["openssl"])[0]
    assert f"OpenSSL {openssl} ".encode() in (tmp_path / "bin/smolder").read_bytes()


@pytest.mark.parametrize("program, glibc, fault", [
    (SMOLDER, "9", "libcurl.so.4"), (BUILD / "dist/amd64/smolder", "2.13", "memcpy@GLIBC_2.14")],
    ids=["library", "version"])
def test_the_build_refuses_a_program_that_needs_more(program, glibc, fault):
    assert fault in run(ROOT / "portable/check-needs.sh", program, glibc, status=1).stderr


@pytest.mark.parametrize("bundle, is_trusted", [
    ("etc/ssl/certs/ca-certificates.crt", True), ("etc/pki/tls/certs/ca-bundle.crt", True),
    ("etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", True), ("etc/ssl/ca-bundle.pem", True),
    ("etc/elsewhere.pem", False)])
def test_with_glibc_alone_it_finds_the_server_and_the_authorities(tmp_path, bundle, is_trusted):
    root = tmp_path / "root"
    (root / bundle).parent.mkdir(parents=True)
    unpack("amd64", root)
    run("cp", "-a", BUILD / "dist/amd64/glibc/lib", BUILD / "dist/amd64/glibc/lib64", root)
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    (root / "etc/hosts").write_text(f"127.0.0.1 {SERVER}\n")
    authority, certificate = make_keys(tmp_path)
    authority.rename(root / bundle)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Pyroscope(tls=tls) as server:
        said = run("/usr/sbin/chroot", root, "/bin/smolder", "check", "--url",
                   f"https://{SERVER}:{server.port}", env={}, status=None).stdout
    assert bool(server.requests) == is_trusted, said
    assert ("cannot verify the server's TLS" in said) != is_trusted, said
