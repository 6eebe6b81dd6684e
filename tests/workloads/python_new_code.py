"""For ever, runs chains of functions that it has just compiled, with long names, and naps."""
import itertools
import time

DEPTH = 20

for number in itertools.count():
    names = [f"step_{number}_{level}_{'x' * 100}" for level in range(DEPTH)]
    source = "".join(f"def {caller}(): return {callee}()\n"
                     for caller, callee in zip(names, names[1:]))
    source += f"def {names[-1]}(): return sum(range(50000)), nap(0.0001)\n{names[0]}()"
    exec(compile(source, f"/srv/{'y' * 150}/{number}.py", "exec"), {"nap": time.sleep})
