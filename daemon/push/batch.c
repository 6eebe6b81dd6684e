#include "push/batch.h"

static void push_part(Batch *batch, const Series *series, unsigned number)
{
    Part part = {series, number};
    g_array_append_val(batch->parts, part);
}

static void push_open_parts(Batch *batch, const Receipts *receipts, const Series *series,
                            unsigned number)
{
    PartState state = receipts_state(receipts, series->key, number);
    if (state == PART_OPEN)
        push_part(batch, series, number);
    if (state == PART_SPLIT) {
        push_open_parts(batch, receipts, series, 2 * number + 1);
        push_open_parts(batch, receipts, series, 2 * number);
    }
}

static int latest_failure_first(const void *left, const void *right, void *last_failures)
{
    const Series *a = left, *b = right;
    size_t failed_a = GPOINTER_TO_SIZE(g_hash_table_lookup(last_failures, &a->key));
    size_t failed_b = GPOINTER_TO_SIZE(g_hash_table_lookup(last_failures, &b->key));
    return (failed_a < failed_b) - (failed_a > failed_b);
}

Batch *batch_new(Profile *window, const Receipts *receipts, GHashTable *last_failures)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){.window = window,
                     .encoder = pprof_encoder_new(window),
                     .series = series_list(window, &receipts->rest),
                     .parts = g_array_new(false, false, sizeof(Part))};
    g_array_sort_with_data(batch->series, latest_failure_first, last_failures);
    for (guint i = 0; i < batch->series->len; i++)
        push_open_parts(batch, receipts, &g_array_index(batch->series, Series, i), WHOLE_SERIES);
    return batch;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    g_array_unref(batch->parts);
    g_array_unref(batch->series);
    pprof_encoder_free(batch->encoder);
    profile_free(batch->window);
    g_free(batch);
}

Part batch_take(Batch *batch)
{
    Part part = g_array_index(batch->parts, Part, batch->parts->len - 1);
    g_array_set_size(batch->parts, batch->parts->len - 1);
    return part;
}

void batch_split(Batch *batch, const Part *part)
{
    push_part(batch, part->series, 2 * part->number + 1);
    push_part(batch, part->series, 2 * part->number);
}
