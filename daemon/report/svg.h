/* A flame graph as a picture without scripts, for tickets, wikis and slides. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"
#include "report/report.h"

/* Each box has its name and figures in a <title>. Boxes too narrow to see are left out. A tree with
 * a baseline is coloured by growth. The caller checks `out` for errors. */
void svg_write(const CallTree *tree, const Report *report, FILE *out);
