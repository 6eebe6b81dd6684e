/* Folded stacks: a line of "root;...;leaf VALUE" for each. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"

/* Sorted by byte. In a name, ';' becomes ':' and a control character '?'. */
void folded_write(const CallTree *tree, const char *unit, FILE *out);
