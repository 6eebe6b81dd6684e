/* From an address to the place in a file where its code is named, in 16 bytes for each piece of
 * code. An entry pushes out the earlier ones that it overlaps, so the size follows the code that is
 * live, not the length of the file. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "capture/jit/records.h"

typedef struct {
    uint64_t start : JIT_ADDRESS_BITS;
    uint64_t order : 64 - JIT_ADDRESS_BITS; /* among those not yet settled, from 1 */
    uint32_t size, offset;
} CodeEntry;

/* Starts as all zeros. */
typedef struct {
    CodeEntry *entries; /* sorted, and apart from each other */
    size_t count;
    GArray *unsettled;
} CodeIndex;

void code_index_clear(CodeIndex *index);

/* Takes a RECORD_CODE or a RECORD_MOVE. Returns whether the index must be settled before the next.
 */
bool code_index_add(CodeIndex *index, const JitRecord *record, uint32_t offset);
/* The functions below see only what was added before this. */
void code_index_settle(CodeIndex *index);

const CodeEntry *code_index_find(const CodeIndex *index, uint64_t address);
/* Drops the entries that hold none of the addresses, which are sorted. */
void code_index_keep_only(CodeIndex *index, const uint64_t *addresses, size_t count);
size_t code_index_bytes(const CodeIndex *index);
