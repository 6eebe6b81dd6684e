#!/bin/sh
# One answer with one line, laid out as in symbolizer/batch.c.
exec /usr/bin/python3 -c '
import struct
strings = b"00ff\0main\0a.c\0"
head, answer, line = (1, len(strings), 0, 5), (16, 16, 1), (5, 5, 10, 7, 3)
open("one", "wb").write(struct.pack("<4I3Q5I", *head, *answer, *line) + strings)'
