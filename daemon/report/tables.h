/* The table of functions, and the call tree as text. */
#pragma once

#include "profile/call_tree.h"
#include "report/function_index.h"
#include "report/output.h"

/* The scopes, where there are any, and the functions with the most self or total in column 0. */
void function_table_write(FunctionIndex index, bool by_total, Output *output);
void tree_table_write(const CallTree *tree, const char *unit, FILE *out);
