/* The files that `view` and `diff` are given. */
#pragma once

#include "cli/symbol_folder.h"
#include "report/view.h"

/* Reads one file at a time. `symbols` may be NULL. */
bool inputs_add(View *view, char **paths, size_t count, SymbolFolder *symbols, GError **error);

/* Drops the "--" that GLib leaves among the operands where one after it starts with a dash. */
void inputs_drop_separator(int *argc, char **argv);
