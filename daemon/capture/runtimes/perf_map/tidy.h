/* Makes of a runtime's label for a piece of code one name for each function: the same at every tier
 * of compilation and in every run, without types. A label of an unknown shape stays as it is. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    char *function;
    char *file; /* or NULL */
    uint32_t line;
} TidyName;

TidyName tidy_name(const char *label);
void tidy_name_clear(TidyName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TidyName, tidy_name_clear)
