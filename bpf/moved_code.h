/* Where a file's code is, in memory that a process has copied it to. See core/origins.h. Compiles
 * for BPF and for user space. */
#pragma once

#include "bpf/shared.h"

/* Narrows a mapping that has an origin to the segment around the address, and makes it that file's.
 * Outside the segments it stays no file's, and is narrowed to what lies between them. */
static inline __attribute__((always_inline)) void
place_in_origin(struct mapping *mapping, const struct code_segment code[CODE_SEGMENTS],
                __u64 address)
{
    __u64 image = mapping->bias - (mapping->is_from_code ? code[0].place : 0);
    mapping->bias = mapping->start;
    mapping->table = TABLE_JIT;
#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < CODE_SEGMENTS && code[i].size; i++) {
        __u64 start = image + code[i].place, end = start + code[i].size;
        __u64 low = address >= end ? end : address >= start ? start : 0;
        __u64 high = address < start ? start : address < end ? end : ~0ULL;
        mapping->start = low > mapping->start ? low : mapping->start;
        mapping->end = high < mapping->end ? high : mapping->end;
        if (address >= start && address < end) {
            mapping->file = mapping->origin;
            mapping->bias = start - code[i].offset;
        }
    }
    mapping->origin = FILE_NONE;
}
