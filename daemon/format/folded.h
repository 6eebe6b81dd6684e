/* Folded stacks: a line of "root;...;leaf VALUE" for each. */
#pragma once

#include <stdio.h>

#include "format/bare_profile.h"
#include "profile/call_tree.h"

/* Sorted by byte. In a name, ';' becomes ':' and a control character '?'. */
void folded_write(const CallTree *tree, const char *unit, FILE *out);

/* On failure, `line` is the number of the line at fault. */
bool folded_read(BareProfile *bare, const char *data, size_t size, size_t *line, GError **error);
