/* Finds the unwind entries around addresses: the only trace that a stripped function leaves. */
#pragma once

#include "symbolizer/names/elf_file.h"

/* All of [start, end) is in one entry, which begins at `start` but may go on past `end`. */
typedef struct {
    uint64_t start, end;
} Entry;

/* An address in no entry gets one of its own, a byte long. */
void entries_find(ElfFile *file, const uint64_t *addresses, size_t count, Entry *entries);
