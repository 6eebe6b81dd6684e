/* The names of a file's addresses, and how they cross from the child to the parent: flat, with each
 * string sent once. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *function;    /* demangled */
    const char *system_name; /* raw */
    const char *file;        /* "" if unknown */
    uint32_t line;
    uint32_t start_line : 31; /* where the function is declared, or 0 */
    uint32_t is_wrapper : 1;  /* Go's compiler made it, only to pass a call on */
} SymbolLine;

typedef struct {
    uint64_t address; /* ELF virtual address of the offset asked for */
    uint64_t entry;   /* where no symbol covers it: the start of its unwind entry, else `address` */
    const SymbolLine *lines; /* the physical function first, then what is inlined into it */
    uint32_t line_count;     /* 0 where no symbol covers the address */
} SymbolAnswer;

typedef struct {
    const char *build_id; /* hex, or "" */
    /* Why names may be missing and what to do, or "": "no symbols: install its -dbgsym package" */
    const char *advice;
    const SymbolAnswer *answers; /* one for each offset, in order */
    size_t count;
} SymbolBatch;

void symbol_batch_free(SymbolBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolBatch, symbol_batch_free)

/* Longer names and paths are cut, and deeper inlining loses its innermost frames. */
#define BATCH_MAX_STRING 4096
#define BATCH_MAX_LINES 64

/* Strings are told apart by address, so they must live as long as the writer. */
typedef struct BatchWriter BatchWriter;

BatchWriter *batch_writer_new(void);
void batch_writer_free(BatchWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchWriter, batch_writer_free)

void batch_writer_add(BatchWriter *writer, const SymbolAnswer *answer);
GBytes *batch_writer_finish(BatchWriter *writer, const char *build_id, const char *advice);

/* Trusts nothing: NULL unless `data` is a well-formed batch of `count` answers. Its strings come
 * out as valid UTF-8 without control characters. */
SymbolBatch *batch_read(const void *data, size_t size, size_t count);

/* The answers of all `parts`, with the advice of the last. */
SymbolBatch *batch_join(SymbolBatch *const *parts, size_t count);

/* Overwrites with '?' each byte that is a control character or no UTF-8. */
void batch_repair_text(char *text);
