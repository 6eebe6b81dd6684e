/* Builds a file's unwind table. Runs in the sandbox; errors are SYMBOLIZER_ERROR. */
#pragma once

#include <glib.h>
#include <libelf.h>

/* The table, laid out as in unwind_row.h. */
GBytes *rows_build(Elf *elf, GError **error);
