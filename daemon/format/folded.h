/* Folded stacks: a line of "root;...;leaf VALUE" for each, or in a difference, of
 * "root;...;leaf BEFORE AFTER". */
#pragma once

#include <stdio.h>

#include "format/bare_profile.h"
#include "format/slice.h"
#include "profile/call_tree.h"

/* Sorted by byte. In a name, ';' becomes ':' and a control character '?'. */
void folded_write(const CallTree *tree, const char *unit, FILE *out);

/* A name may end in a number too, so only the text as a whole tells. */
typedef enum {
    FOLDED_ONE_VALUE,
    FOLDED_NUMBERED_NAMES, /* lines end in two numbers, but no whole difference looks like this */
    FOLDED_TWO_VALUES,
} FoldedShape;

FoldedShape folded_shape(Slice text);

/* With `before`, lines have two values, and the first goes there. On failure, `line` is the number
 * of the line at fault. */
bool folded_read(BareProfile *bare, BareProfile *before, Slice text, size_t *line, GError **error);
