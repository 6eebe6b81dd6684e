/* A report of tables on its way out, as text for a terminal or as JSON. Rows are written one at a
 * time, so their number costs no memory. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "format/quantity.h"
#include "report/report.h"

/* By default a table of waits or changes has no more rows than this that are noise, or tiny beside
 * its largest. */
#define FAINT_ROWS 3
#define TINY_SHARE 0.01

typedef struct {
    FILE *out;
    const char *unit;
    size_t max_rows;
    bool is_json;
    bool has_faint_rows; /* all of them, for whoever asks for an order or a number of rows */
    const char *table;   /* the one that is open, as JSON calls it */
    size_t row_count;
} Output;

/* Adds a fact or a note, made printable. */
void report_add(GPtrArray *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_write_text(const Report *report, FILE *out);

/* The heading. */
void output_begin(Output *output, const Report *report);
void output_end(Output *output);
/* The caller writes a text table's titles. */
void output_begin_table(Output *output, const char *key);
/* `what` names the rows that are left, if text should tell of them. */
void output_end_table(Output *output, size_t rows_left, const char *what);
/* Takes both objects, and writes them as one. */
void output_json_row(Output *output, json_t *names, const char *scope, json_t *values);

/* A name as text has it. */
json_t *name_json(const Profile *profile, FrameId frame);
json_t *names_json(const Profile *profile, const FrameId *frames, size_t count);
/* An object with `function`; under --lines also `file` and `line`. */
json_t *function_json(const Profile *profile, FrameId frame);
/* "FIRST < SECOND < ..." */
char *name_chain(const Profile *profile, const FrameId *frames, size_t count);

/* Makes it printable. */
void write_name(const char *name, bool is_kernel, FILE *out);
/* Two columns. */
void write_share(double value, double whole, const char *unit, FILE *out);
/* The width of a column that holds this scope, and is at least `width` wide. */
int scope_column_width(int width, const char *scope);
/* The scope (NULL for the title), padded to `width`; nothing where `width` is 0. */
void write_scope(const char *scope, int width, FILE *out);

/* Whatever their signs. */
int larger_first(double left, double right);
