/* Tables for a terminal. Every name is made printable. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"
#include "report/function_index.h"

/* The scopes, where there are any, and the functions with the most self value in column 0. */
void function_table_write(FunctionIndex index, const char *unit, size_t max_rows, FILE *out);
/* A profile of wait sites, with the columns total, count and longest. */
void wait_table_write(const Profile *profile, const char *unit, size_t max_rows, FILE *out);
void tree_table_write(const CallTree *tree, const char *unit, FILE *out);

/* What the tables share. */
void write_name(const char *name, bool is_kernel, FILE *out);
/* The width of a column that holds this scope, and is at least `width` wide. */
int scope_column_width(int width, const char *scope);
/* The scope (NULL for the title), padded to `width`; nothing where `width` is 0. */
void write_scope(const char *scope, int width, FILE *out);
void write_rows_left(size_t count, size_t shown, const char *what, FILE *out);
