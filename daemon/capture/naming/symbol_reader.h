/* Has the symbolizer name the frames of files, within the memory limit and an epoch's time. While
 * it reads a file it gets what the limit can spare; in between, its cache gives way to whatever
 * needs the memory. One thread at a time may call these, and any may ask for the stats. */
#pragma once

#include "capture/files/files.h"

typedef struct SymbolReader SymbolReader;

SymbolReader *symbol_reader_new(Files *files, const SymbolizerOptions *options);
void symbol_reader_free(SymbolReader *reader);

/* Files that have not been read by `deadline_ns`, on the monotonic clock, get no names this time.
 */
void symbol_reader_begin_epoch(SymbolReader *reader, int64_t deadline_ns);
/* On failure, leaves the reason in the loan. */
SymbolBatch *symbol_reader_ask(SymbolReader *reader, FileLoan *loan, const uint64_t *offsets,
                               size_t count);

SymbolizerStats symbol_reader_stats(SymbolReader *reader);
