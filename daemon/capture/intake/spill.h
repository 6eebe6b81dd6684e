/* A list of equal blocks that goes to an unnamed file. Another thread opens, writes and closes it,
 * so adding never waits for a disk; until then, and if that fails, a block stays in memory on a
 * lease of ACCOUNT_STACKS. One thread at a time may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Spill Spill;

Spill *spill_new(const char *folder, size_t block_bytes);
void spill_free(Spill *spill);

/* Copies the block. Fails if too many before it are still in memory. */
bool spill_add(Spill *spill, const void *block, GError **error);
bool spill_read(Spill *spill, size_t index, void *block, GError **error);
