"""Every sample is accounted for, however small the tables are."""
import pytest

from harness import Stacks, assert_agrees_with_getrusage, smolder

KINDS = ("complete", "truncated", "incomplete", "overflow")


def profile_random_stacks(start_daemon, cgroup, build, limits, seconds, hz=5000):
    """Returns the stacks and the status, once the ledger has been found to add up."""
    daemon = start_daemon("-F", hz, "--interval", "5m", config=f"[limits]\n{limits}\n")
    unit = cgroup.child("tree.service")
    for worker in [unit.start(build("random_tree.c"), 24, seconds) for _ in range(2)]:
        worker.wait()
    unit.close()
    stacks = Stacks.parse(smolder("dump", "--socket", daemon.socket, "--since", "10m", "--by",
                                  "service", "--format", "folded").stdout)
    status = daemon.status()
    assert stacks.total() == status["samples"]["taken"] > seconds * hz
    assert stacks.total() == sum(status["samples"][kind] for kind in KINDS)
    assert stacks.matching(r"\[overflow\]").total() == status["samples"]["overflow"]
    return stacks, status


def test_over_100000_stacks_through_a_counter_that_spills(start_daemon, cgroup, build):
    stacks, status = profile_random_stacks(start_daemon, cgroup, build, "memory=2G\ncounter=16K",
                                           seconds=6, hz=10000)
    assert len(stacks) > 100_000
    assert status["capture"]["spilled"] > 90_000
    assert status["samples"]["overflow"] == 0


@pytest.mark.parametrize("limits",
                         ["kernel-counts=4", "ring=4K\nkernel-counts=1", "stack-store=2K"])
def test_what_finds_no_room_is_overflow_of_its_service(start_daemon, cgroup, build, limits):
    stacks, _ = profile_random_stacks(start_daemon, cgroup, build, limits, seconds=0.5)
    assert stacks.matching(r"^tree;\[overflow\]$")
    assert stacks.share("^tree;") > 0.98


def test_the_kernels_maps_are_drained_as_they_fill(start_daemon, cgroup, build):
    stacks, status = profile_random_stacks(start_daemon, cgroup, build, "kernel-counts=1024",
                                           seconds=2, hz=997)
    assert len(stacks) > 2048
    assert status["samples"]["overflow"] == 0


def test_at_the_memory_limit_the_profile_is_coarser_and_still_exact(start_daemon, cgroup, build):
    stacks, _ = profile_random_stacks(start_daemon, cgroup, build, "memory=32M", seconds=2.5)
    assert stacks.matching(";other$")
    assert stacks.share("main;left") > 0.9


def test_the_total_of_a_random_call_tree_agrees_with_getrusage(build):
    stacks = assert_agrees_with_getrusage(f"{build('random_tree.c')} 16 1.5")
    assert stacks.share("main(;left|;right){17}") > 0.95
