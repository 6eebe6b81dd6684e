/* A thread that has the unwind tables built which samples are waiting for, and puts them into the
 * row pool. */
#pragma once

#include "capture/files.h"
#include "capture/row_pool.h"

typedef struct RowLoader RowLoader;

RowLoader *row_loader_new(Files *files, RowPool *pool, const SymbolizerOptions *options);
void row_loader_free(RowLoader *loader);

SymbolizerStats row_loader_stats(RowLoader *loader);
