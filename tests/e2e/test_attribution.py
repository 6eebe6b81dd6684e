"""Each service is counted within sampling error of its cgroup's CPU time, whatever it waits for."""
import os

import pytest

from cpu_shares import Count, client_and_server, hasty_pipeline, jobs_on_the_clock, pipeline

# Set by `make test-attribution`.
IS_LONG = "LONG_ATTRIBUTION" in os.environ
# The working pipeline has a steady rhythm of its own, so its runs must span several changes of
# the timers' period.
LOADS = [client_and_server, hasty_pipeline] + [pipeline] * IS_LONG

pytestmark = pytest.mark.alone


def assert_within_error(counts):
    for name, count in counts.items():
        low, high = count.limits()
        print(f"{name}: {count}, allowed {low / count.used:.0%} to {high / count.used:.0%}")
        assert 0 < low <= count.counted <= high, (name, count)


@pytest.mark.parametrize("make_load", LOADS)
def test_parts_that_wait_for_each_other_at_each_start(make_load, cgroup, start_daemon):
    load = make_load(cgroup)
    count, seconds = (10, 8) if IS_LONG else (5, 2)
    starts = [load.measure(start_daemon(), seconds) for _ in range(count)]
    for counts in starts:
        assert_within_error(counts)
    assert_within_error({name: sum((counts[name] for counts in starts), Count())
                         for name in load.units})


def test_a_job_on_the_clock(cgroup, start_daemon, build):
    """5 ms at each full second and the default rate, all about twenty times as fast."""
    load = jobs_on_the_clock(cgroup, build("punctual.c"), job=(50, 0.25))
    assert_within_error(load.measure(start_daemon("-F", 1000), 0.06, hz=1000))


if IS_LONG:
    def test_jobs_on_the_clock_at_the_default_rate(cgroup, start_daemon, build):
        load = jobs_on_the_clock(cgroup, build("punctual.c"), each_second=(1000, 5),
                                 each_tenth=(100, 5), each_hundredth=(10, 1))
        assert_within_error(load.measure(start_daemon(), 3))
