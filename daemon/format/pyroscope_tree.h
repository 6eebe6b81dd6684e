/* Pyroscope's tree bytes: depth first, each node as its name's length, its name, its self value and
 * its number of children, with numbers in unsigned LEB128. */
#pragma once

#include <stdio.h>

#include "format/bare_profile.h"
#include "profile/call_tree.h"

/* The format has neither signs nor fractions: a negative value is written as 0, a fraction rounded.
 */
void pyroscope_tree_write(const CallTree *tree, const char *unit, FILE *out);

bool pyroscope_tree_read(BareProfile *bare, const uint8_t *data, size_t size, GError **error);
