/* Builds a file's unwind table. Runs in the sandbox; errors are SYMBOLIZER_ERROR. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* The table, laid out as in unwind_row.h. */
GBytes *rows_build(Elf *elf, GError **error);

/* For each ELF virtual address, the start of the unwind entry around it, or the address itself. */
void rows_find_entries(Elf *elf, const uint64_t *addresses, size_t count, uint64_t *entries);
