/* The files that `view` and `diff` are given. */
#pragma once

#include "cli/symbol_folder.h"
#include "report/view.h"

typedef struct {
    SymbolFolder *symbols; /* or NULL */
    int values;            /* of --values, or 0 */
} InputOptions;

/* The flag --values. */
GOptionEntry inputs_values_flag(InputOptions *options);

/* What folded files of "STACK BEFORE AFTER" add up to. */
typedef struct {
    Profile *before, *after;
} InputDifference;

void input_difference_clear(InputDifference *difference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InputDifference, input_difference_clear)

/* Reads one file at a time. If all are differences, they go to `difference` instead of the view;
 * where that is NULL, or only some are, it fails. */
bool inputs_add(View *view, char **paths, size_t count, const InputOptions *options,
                InputDifference *difference, GError **error);

/* Drops the "--" that GLib leaves among the operands where one after it starts with a dash. */
void inputs_drop_separator(int *argc, char **argv);
