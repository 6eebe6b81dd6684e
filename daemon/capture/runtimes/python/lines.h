/* Reads the line tables of CPython's code objects, in their three formats. Any bytes are safe. */
#pragma once

#include "symbolizer/unwind/bytes.h"

/* The line of the instruction with that index in Python 3.`minor`, or 0 if it has none. */
uint32_t python_line(unsigned minor, Bytes table, int32_t first_line, uint32_t instruction);
