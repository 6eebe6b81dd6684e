/* A thread that has the unwind tables built which samples are waiting for, and puts them into the
 * row pool. */
#pragma once

#include "capture/files/files.h"
#include "capture/files/row_pool.h"

typedef struct TableLoader TableLoader;

TableLoader *table_loader_new(Files *files, RowPool *pool, const SymbolizerOptions *options);
void table_loader_free(TableLoader *loader);

SymbolizerStats table_loader_stats(TableLoader *loader);
