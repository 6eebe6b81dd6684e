#!/bin/sh
# One small file in each format that `view` reads.
set -eu
printf '# note\r\nmain;parse input;read_[k] 12\r\n[truncated];work 1.5\r\n' >folded
gzip -k folded
printf 'main;parse 30 45\nmain;worker 1 0 2.5\n' >difference
printf '{"shared": {}, "profiles": []}' >speedscope
printf '%b\n' '# ========' '# captured on : today' '# hostname : h' '# ========' \
    'pool 1 7/8 [001] 5.000100: 250000 cpu-clock:ppp: ' \
    '\tffffffff81ee9324 read_zero+0x44 ([kernel.kallsyms])' \
    '\t            11f0 step+0xc (inlined)' '\t            11f0 f(int)+0xc (/a (deleted))' \
    '  a.c:6' '\t            2000 [unknown] (/lib/b.so)' '' \
    'app 7/7 [000] 5.000200: sched:sched_switch: prev_pid=7' >perf-chains
printf '%s\n' '     app 7 5.1: PERF_RECORD_COMM exec: app:7/7' \
    '     app 7 5.2:   9 cycles:u:      561f23005206 work+0xc (/tmp/perf-7.map)' >perf-flat
printf '\0\0\1\1a\0\2\1b\3\0\1c\4\0' >tree
PYTHONPATH="$(dirname "$0")/../../e2e" /usr/bin/python3 -B - <<'END'
from pprof_writer import OFF_CPU, Writer, field

cpu = Writer().add_cpu("main;a;0x1234", 3, service_name="db", thread="t").add_cpu("main;b_[k]", 1)
open("cpu", "wb").write(cpu.plain())
waits = Writer(OFF_CPU[:2]).add("main;libc.so.6!poll", 1, 5).add("main;read_[k];schedule_[k]", 2, 9)
open("waits", "wb").write(waits.plain() + field(1000, 1))
END
