/* A flame graph as one self-contained page. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"
#include "report/report.h"

/* The page works out every figure from the tree, which should therefore be whole. It draws at most
 * `max_boxes` of it at a time, if that is not 0. A tree with a baseline is coloured by growth. The
 * caller checks `out` for errors. */
void html_write(const CallTree *tree, const Report *report, size_t max_boxes, FILE *out);
