/* One round through a window: its open parts, each taken once. Not thread-safe. */
#pragma once

#include "push/receipts.h"
#include "push/series.h"

typedef struct {
    const Series *series;
    unsigned number;
} Part;

typedef struct {
    Profile *window;
    PprofEncoder *encoder;
    GArray *series; /* Series */
    GArray *parts;  /* Part: those that remain; the next is the last */
} Batch;

/* Takes `window`; `receipts` outlives the batch. Series go in the order of `last_failures`, from a
 * series' key to a rising number, so that one that always fails comes last. */
Batch *batch_new(Profile *window, const Receipts *receipts, GHashTable *last_failures);
void batch_free(Batch *batch);

/* The batch must not be empty. */
Part batch_take(Batch *batch);
/* Puts the halves of a part that was taken at the front. */
void batch_split(Batch *batch, const Part *part);
