"""The tarballs and the .rpm, on Debian 11."""
import re

import pytest

from guest import ARM64, Guest, with_old_glibc
from harness import Stacks
from release import DEBIAN_11, MAIN_PID, released, systemd_guest

TARBALL, RPM = released("amd64", "tar.gz"), released("amd64", "rpm")
UNPACKED = TARBALL.name.removesuffix(".tar.gz")
# How to install, to upgrade and to remove each, and where its program is.
FORMATS = {
    "tarball": (f"tar -xzf /test/{TARBALL.name} && {UNPACKED}/install.sh", f"{UNPACKED}/install.sh",
                "systemctl disable --now smolder; find /usr/local -name 'smolder*' | xargs rm -r",
                "/usr/local/bin/smolder"),
    "rpm": (f"/usr/bin/rpm --install --nodeps /test/{RPM.name}",
            f"/usr/bin/rpm --reinstall --nodeps /test/{RPM.name}", "/usr/bin/rpm --erase smolder",
            "/usr/bin/smolder"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_it_starts_unprivileged_and_an_upgrade_keeps_the_configuration(name, tmp_path):
    install, upgrade, remove, program = FORMATS[name]
    with systemd_guest(*DEBIAN_11, tmp_path, [TARBALL, RPM]) as guest:
        guest.run(f"{install}; systemctl is-active smolder; systemctl is-enabled smolder")
        pid = guest.run(MAIN_PID).strip()
        assert guest.run(f"readlink /proc/{pid}/exe") == f"{program}\n"
        assert guest.run(f"stat -c %U /proc/{pid}; stat -c %G /run/smolder/smolder.sock") \
            == "smolder\nsmolder\n"

        guest.run(f"echo '# mine' >/etc/smolder/smolder.conf; {upgrade}; {program} status")
        assert guest.run(MAIN_PID).strip() not in (pid, "0")
        assert guest.run("cat /etc/smolder/smolder.conf") == "# mine\n"

        guest.run(f"{remove}; test ! -e {program}; test -d /var/lib/smolder; ! pidof smolder")


def test_the_arm64_tarball_records_with_glibc_alone(tmp_path):
    tarball = released("arm64", "tar.gz")
    machine = with_old_glibc(ARM64, "arm64", "bullseye-arm64")
    with Guest(machine, "6.1", tmp_path, [tarball]) as guest:
        assert re.search(r"release version 2\.31", guest.run("/lib/aarch64-linux-gnu/libc.so.6"))
        guest.run(f"""tar -xzf /test/{tarball.name}
            smolder-*/bin/smolder record -F 99 -o /tmp/out.folded -- chain 5""")
        stacks = Stacks.parse(guest.run("cat /tmp/out.folded"))
    assert stacks.share(";__libc_start_main;main;a;b;c") > 0.8, stacks
    assert stacks.whole_share() > 0.8, stacks
