import pytest

from guest import AMD64, ARM64, Guest

GUESTS = {"6.1": (AMD64, "6.1"), "6.12": (AMD64, "6.12"), "6.1-arm64": (ARM64, "6.1")}


@pytest.fixture(scope="module", params=GUESTS)
def guest(request, tmp_path_factory):
    """Four CPUs, cgroup v2, and neither systemd nor tracefs."""
    machine, version = GUESTS[request.param]
    with Guest(machine, version, tmp_path_factory.mktemp("guest"), [machine.smolder], cpus=4) as vm:
        vm.run("mount -t cgroup2 none /sys/fs/cgroup; mount -t securityfs none /sys/kernel/security")
        yield vm
