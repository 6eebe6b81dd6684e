/* Exact counts in fixed memory: entries that do not fit go to a spill file. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Counter Counter;

typedef struct {
    uint64_t samples;
    uint64_t weight;
    uint64_t longest; /* a maximum, where the others are sums */
} Tally;

void tally_add(Tally *tally, Tally more);

#define COUNTER_RANKS 4096

typedef struct {
    size_t key_bytes; /* a multiple of 8; keys are compared as bytes */
    size_t max_bytes;
    size_t max_spill_bytes;
    const char *spill_dir; /* the file has no name there, and is made when first needed */
    /* Below COUNTER_RANKS. What has not been spilled is visited in this order. May be NULL. */
    unsigned (*rank)(const void *key);
} CounterOptions;

Counter *counter_new(const CounterOptions *options);
void counter_free(Counter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counter, counter_free)

/* Never waits for the disk. Fails, having changed nothing, if the key needs room and the spill file
 * can take no more. */
bool counter_add(Counter *counter, const void *key, Tally tally, GError **error);

/* A key may be visited more than once; its tallies add up. */
typedef void (*CounterVisitor)(const void *key, Tally tally, void *context);
bool counter_visit(Counter *counter, CounterVisitor visit, void *context, GError **error);

void counter_clear(Counter *counter);

typedef struct {
    size_t used_bytes; /* of the table */
    size_t spilled_entries, spilled_bytes;
} CounterUse;
CounterUse counter_use(const Counter *counter);
