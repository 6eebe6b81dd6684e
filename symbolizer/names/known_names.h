/* What has been worked out about one file's code: ranges of addresses and their frames. */
#pragma once

#include "symbolizer/batch.h"

typedef struct KnownNames KnownNames;

KnownNames *known_names_new(bool full_names);
void known_names_free(KnownNames *known);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownNames, known_names_free)

/* Copies `lines`, and demangles those whose `function` is NULL. The range must be new and shorter
 * than 2 GiB. Lookups see it after known_names_commit(). */
void known_names_add(KnownNames *known, uint64_t low, uint64_t high, const SymbolLine *lines,
                     size_t count);
/* Likewise for code that no symbol covers, in the unwind entry that starts at `entry`. */
void known_names_add_unnamed(KnownNames *known, uint64_t low, uint64_t high, uint64_t entry);
void known_names_commit(KnownNames *known);

/* Fills `answer`, whose `lines` then point to `room`. */
bool known_names_find(const KnownNames *known, uint64_t address, SymbolAnswer *answer,
                      SymbolLine room[BATCH_MAX_LINES]);
/* Shrinks [*low, *high) to the unknown stretch around `address`; false if that is known. */
bool known_names_find_gap(const KnownNames *known, uint64_t address, uint64_t *low, uint64_t *high);

/* For entries_find() to keep what it has worked out. */
GArray *known_names_functions(KnownNames *known);

/* 0 while nothing is known. */
size_t known_names_bytes(const KnownNames *known);
