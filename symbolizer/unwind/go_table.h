/* Reads the table that Go's runtime keeps about its own functions (.gopclntab), for 64-bit programs
 * of Go 1.18 and later. Stripping does not remove it. Addresses are ELF virtual addresses.
 *
 * Nothing here allocates: tables and strings point into the Elf, and last as long as it does.
 *
 *     Image image;
 *     GoTable table;
 *     if (image_init(&image, elf) && go_table_init(&table, &image))
 *         count = go_table_lines(&table, address, lines); */
#pragma once

#include "symbolizer/batch.h"
#include "symbolizer/unwind/image.h"

typedef struct {
    uint32_t function_count;
    uint64_t text;   /* what the functions' offsets count from */
    uint8_t quantum; /* the unit of instruction addresses */
    bool since_1_20;
    Bytes names, units, files, values, functions;
    Bytes function_data; /* empty in a layout that is unknown, which then has no inlined calls */
} GoTable;

typedef struct {
    uint64_t start, end; /* with the padding that follows it */
    const char *name;
    bool is_top_frame;
    bool writes_sp; /* in ways that its frame sizes do not tell */
    bool is_assembly, is_wrapper;
    Bytes record;
} GoFunction;

/* A value that changes along a function: `value` holds from `start` up to `end`. */
typedef struct {
    uint64_t start, end;
    int32_t value;
    Bytes rest;
    uint8_t quantum;
} GoRun;

/* False if the file has no such table. */
bool go_table_init(GoTable *table, const Image *image);

/* Functions are numbered in the order of their addresses. False for a damaged one. */
bool go_table_function(const GoTable *table, uint32_t index, GoFunction *function);
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);

/* The physical function first, then what is inlined into it. Returns 0 outside Go's code. */
size_t go_table_lines(const GoTable *table, uint64_t address, SymbolLine lines[BATCH_MAX_LINES]);

/* How far SP is below its value at the function's entry. Call go_run_next() before each use. */
GoRun go_table_frame_sizes(const GoTable *table, const GoFunction *function);
bool go_run_next(GoRun *run);
