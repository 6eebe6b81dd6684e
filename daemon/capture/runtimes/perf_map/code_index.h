/* From an address to the place in a file where its code is named, in 24 bytes for each piece of
 * code. An entry pushes out the earlier ones that it overlaps, so the size follows the code that is
 * live, not the length of the file. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "capture/runtimes/perf_map/records.h"

typedef struct {
    uint64_t start : JIT_ADDRESS_BITS;
    uint64_t order : 64 - JIT_ADDRESS_BITS; /* among those not yet settled, from 1 */
    uint32_t size, offset;
    uint64_t name_hash; /* 0 if the file gives no name */
} CodeEntry;

static inline uint64_t code_entry_end(const CodeEntry *entry)
{
    return (uint64_t)entry->start + entry->size;
}

/* Starts as all zeros. */
typedef struct {
    CodeEntry *entries; /* sorted, and apart from each other */
    size_t count;
    GArray *unsettled;
    bool has_replaced; /* an entry has pushed out one of another name */
} CodeIndex;

void code_index_clear(CodeIndex *index);

/* Returns whether the index must be settled before the next. */
bool code_index_add(CodeIndex *index, CodeEntry entry);
/* The latest entry that starts there, or NULL. */
const CodeEntry *code_index_find_start(const CodeIndex *index, uint64_t start);
/* The functions below see only what was added before this. */
void code_index_settle(CodeIndex *index);

const CodeEntry *code_index_find(const CodeIndex *index, uint64_t address);
/* Drops the entries that `is_wanted` refuses. */
void code_index_keep_only(CodeIndex *index, bool (*is_wanted)(const CodeEntry *, const void *),
                          const void *context);
size_t code_index_bytes(const CodeIndex *index);
