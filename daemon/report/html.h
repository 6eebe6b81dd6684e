/* A flame graph as one self-contained page. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"
#include "report/report.h"

/* A tree with a baseline is coloured by growth. The caller checks `out` for errors. */
void html_write(const CallTree *tree, const Report *report, FILE *out);
