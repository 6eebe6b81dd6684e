/* A SymbolBatch as it crosses from the child to the parent: flat, with each string sent once. */
#pragma once

#include "symbolizer/symbolizer.h"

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
