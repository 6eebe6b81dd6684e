/* What has become of each part of one window: the notes that the history keeps for it, read and
 * written. docs/internals/delivery.md describes the format. Not thread-safe. */
#pragma once

#include "push/series.h"

typedef enum {
    PART_OPEN,
    PART_SENT,
    PART_REJECTED,
    PART_EXPIRED,
    PART_SPLIT, /* its two halves take its place */
} PartState;

typedef struct {
    GHashTable *states; /* "KEY PART" to PartState */
    int64_t open_count; /* by the notes alone, until the sender has counted the window's parts */
    Rest rest;
    int64_t clock_lead_ns; /* by how much the server has found the window too new, or 0 */
} Receipts;

/* The notes of a window of which nothing has been sent. */
char *receipts_first_notes(unsigned series_count, const Rest *rest);

/* A damaged line is skipped, which at worst repeats a part. NULL for a later format. */
Receipts *receipts_parse(const char *notes);
void receipts_free(Receipts *receipts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Receipts, receipts_free)

PartState receipts_state(const Receipts *receipts, uint64_t series_key, unsigned part);
/* Returns the line to add to the notes. */
char *receipts_record(Receipts *receipts, uint64_t series_key, unsigned part, PartState state);
/* Returns the line to add to the notes. */
char *receipts_record_clock_lead(Receipts *receipts, int64_t lead_ns);
