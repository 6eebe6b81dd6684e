#include "capture/segment.h"

#define MAX_OVERFLOW_KEYS 1024

typedef struct {
    struct count_key key;
    Tally tally;
} Overflow;

static guint hash_overflow(const void *data)
{
    const struct count_key *key = data;
    return key->cgroup ^ key->executable;
}

static gboolean same_overflow(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct count_key)) == 0;
}

Segment *segment_new(const Budget *budget, const char *spill_dir)
{
    Segment *segment = g_new0(Segment, 1);
    segment->stacks = stack_store_new(budget->store);
    segment->counts = counter_new(
        &(CounterOptions){sizeof(struct count_key), budget->counter, budget->spill, spill_dir});
    segment->overflow = g_hash_table_new_full(hash_overflow, same_overflow, g_free, NULL);
    segment->epoch_stacks = budget->epoch_stacks;
    segment->spill_limit = budget->spill;
    return segment;
}

void segment_free(Segment *segment)
{
    if (!segment)
        return;
    stack_store_free(segment->stacks);
    counter_free(segment->counts);
    g_hash_table_unref(segment->overflow);
    g_free(segment);
}

static void count_overflow(Segment *segment, const struct count_key *full_key, Tally tally)
{
    Overflow fresh = {.key = {full_key->cgroup, full_key->executable, .user_stack = STACK_OVERFLOW,
                              .stream = full_key->stream, .kind = full_key->kind}};
    Overflow *entry = g_hash_table_lookup(segment->overflow, &fresh);
    if (!entry && g_hash_table_size(segment->overflow) < MAX_OVERFLOW_KEYS)
        g_hash_table_add(segment->overflow, entry = g_memdup2(&fresh, sizeof(fresh)));
    if (entry)
        tally_add(&entry->tally, tally);
}

void segment_count(Segment *segment, const struct count_key *key, Tally tally)
{
    tally_add(&segment->totals[key->stream][key->kind != SAMPLE_CPU], tally);
    g_autoptr(GError) error = NULL;
    if (counter_add(segment->counts, key, tally, &error))
        return;
    if (!segment->has_warned)
        g_warning("%s. Samples that find no room are counted under [overflow].", error->message);
    segment->has_warned = true;
    count_overflow(segment, key, tally);
}

/* The next epoch would inherit as much, so only the rest of the store counts. */
bool segment_is_crowded(const Segment *segment)
{
    size_t added = stack_store_bytes(segment->stacks) - segment->inherited_bytes;
    size_t possible = stack_store_capacity(segment->stacks) - segment->inherited_bytes;
    return added > MIN(segment->epoch_stacks, possible / 2) ||
           counter_use(segment->counts).spilled_bytes > segment->spill_limit / 2 ||
           g_hash_table_size(segment->overflow);
}

bool segment_has_counts(const Segment *segment, enum stream stream)
{
    return segment->totals[stream][0].weight || segment->totals[stream][1].weight;
}

typedef struct {
    enum stream stream;
    SegmentVisitor visit;
    void *context;
    Tally unseen[2];
} Visit;

static void visit_count(const void *data, Tally tally, void *context)
{
    const struct count_key *key = data;
    Visit *visit = context;
    if (key->stream != visit->stream)
        return;
    visit->unseen[key->kind != SAMPLE_CPU].samples -= tally.samples;
    visit->unseen[key->kind != SAMPLE_CPU].weight -= tally.weight;
    visit->visit(key, tally, visit->context);
}

static void visit_overflow(void *data, void *unused G_GNUC_UNUSED, void *visit)
{
    const Overflow *entry = data;
    visit_count(&entry->key, entry->tally, visit);
}

void segment_visit(Segment *segment, enum stream stream, SegmentVisitor visitor, void *context)
{
    Visit visit = {
        stream, visitor, context, {segment->totals[stream][0], segment->totals[stream][1]}};
    g_autoptr(GError) error = NULL;
    if (!counter_visit(segment->counts, visit_count, &visit, &error))
        g_warning("%s. Its samples are counted under [overflow].", error->message);
    g_hash_table_foreach(segment->overflow, visit_overflow, &visit);

    for (int off = 0; off < 2; off++) {
        struct count_key key = {.user_stack = STACK_OVERFLOW,
                                .stream = stream,
                                .kind = off ? SAMPLE_BLOCKED : SAMPLE_CPU};
        if (visit.unseen[off].weight)
            visitor(&key, (Tally){visit.unseen[off].samples, visit.unseen[off].weight, 0}, context);
    }
}

void segment_clear(Segment *segment)
{
    stack_store_clear(segment->stacks);
    segment->inherited_bytes = 0;
    counter_clear(segment->counts);
    g_hash_table_remove_all(segment->overflow);
    memset(segment->taken, 0, sizeof(segment->taken));
    memset(segment->totals, 0, sizeof(segment->totals));
}
