"""What the tests of native stacks share."""
import re
import shlex

from harness import Stacks, record

# What a run costs before main() and after it is a few samples of 250.
MOST = 0.9
MAIN = "_start;__libc_start_main[^;]*;__libc_start_call_main;main"


def user_frames(stacks):
    """Interrupts land on any stack, and are no part of its shape."""
    result = Stacks()
    for stack, count in stacks.items():
        result[re.sub(r";[^;]*_\[k\]", "", stack)] += count
    return result


def assert_whole(stacks, share=0.995):
    """A short run may lose one sample, however few it has."""
    lost = stacks.marked()
    assert lost.total() <= max(1, (1 - share) * stacks.total()), lost.most_common(10)


def assert_shape(stacks, leaves, callers, share=MOST):
    """Most samples are in `leaves`, and every one that is has exactly these callers."""
    found = user_frames(stacks).matching(f"(^|;)({leaves})$")
    assert found.total() > share * stacks.total(), stacks.most_common(10)
    assert found == found.matching(f"^{callers};({leaves})$")


def record_before_tables(*command, seconds=0.3, **options):
    """The recording's other children, which build the tables, stand still as the command begins."""
    return record("sh", "-c", f"""helpers=$(pgrep -P $PPID | grep -vx $$) || exit 1
        kill -STOP $helpers
        {shlex.join(map(str, command))} &
        sleep {seconds}; kill -CONT $helpers; wait $!""", **options)
