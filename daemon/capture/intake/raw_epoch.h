/* What the sampler sent in one epoch, not yet named: stacks by id, and counts by key. Whatever
 * happens to the counter's spill file, a visit adds up to what was counted. Not thread-safe. */
#pragma once

#include "bpf/shared.h"
#include "capture/intake/counter.h"
#include "capture/sampler/budget.h"
#include "capture/sampler/stack_store.h"

typedef struct {
    uint32_t epoch;
    StackStore *stacks;
    size_t inherited_bytes;       /* of `stacks`, for waits that began in an earlier epoch */
    uint64_t taken[STREAM_COUNT]; /* by the sampler's own count */

    Counter *counts;
    GHashTable *overflow; /* by service, what the counter had no room for */
    Tally totals[STREAM_COUNT][KIND_COUNT];
    size_t epoch_stacks, spill_limit;
    bool has_warned;
} RawEpoch;

RawEpoch *raw_epoch_new(const Budget *budget, const char *spill_dir);
void raw_epoch_free(RawEpoch *raw);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RawEpoch, raw_epoch_free)

void raw_epoch_count(RawEpoch *raw, const struct count_key *key, Tally tally);
/* Whether it is so full that the epoch should end early. */
bool raw_epoch_is_crowded(const RawEpoch *raw);
bool raw_epoch_has_counts(const RawEpoch *raw, enum stream stream);

typedef void (*CountVisitor)(const struct count_key *key, Tally tally, void *context);
void raw_epoch_visit(RawEpoch *raw, enum stream stream, CountVisitor visit, void *context);

void raw_epoch_clear(RawEpoch *raw);
