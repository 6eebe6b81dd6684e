#!/bin/sh
# One small file in each format that `view` reads.
set -eu
printf '# note\r\nmain;parse input;read_[k] 12\r\n[truncated];work 1.5\r\n' >folded
gzip -k folded
printf '\0\0\1\1a\0\2\1b\3\0\1c\4\0' >tree
PYTHONPATH="$(dirname "$0")/../../e2e" /usr/bin/python3 -B - <<'END'
from pprof_writer import OFF_CPU, Writer, field

cpu = Writer().add_cpu("main;a;0x1234", 3, service_name="db", thread="t").add_cpu("main;b_[k]", 1)
open("cpu", "wb").write(cpu.plain())
waits = Writer(OFF_CPU[:2]).add("main;libc.so.6!poll", 1, 5).add("main;read_[k];schedule_[k]", 2, 9)
open("waits", "wb").write(waits.plain() + field(1000, 1))
END
