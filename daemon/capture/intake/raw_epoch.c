#include "capture/intake/raw_epoch.h"

#define MAX_OVERFLOW_KEYS 1024
#define QUEUED_COUNTS 4

typedef struct {
    struct count_key key;
    Tally tally;
} Count;

static guint hash_overflow(const void *data)
{
    const struct count_key *key = data;
    return key->cgroup ^ key->executable;
}

static gboolean same_overflow(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct count_key)) == 0;
}

static unsigned top_bits(uint64_t word, unsigned bits)
{
    return word * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

/* By program, then by service and thread, so that naming finds the frames and the part of the tree
 * that it needs next in the CPU's cache. */
static unsigned rank_count(const void *data)
{
    G_STATIC_ASSERT(COUNTER_RANKS == 1 << 12);
    const struct count_key *key = data;
    uint64_t name[2];
    memcpy(name, key->thread_name, sizeof(name));
    return top_bits(key->executable, 6) << 6 | top_bits(key->cgroup, 3) << 3 |
           top_bits(name[0] ^ name[1], 3);
}

RawEpoch *raw_epoch_new(const Budget *budget, const char *spill_dir)
{
    RawEpoch *raw = g_new0(RawEpoch, 1);
    raw->stacks = stack_store_new(budget->store);
    raw->counts = counter_new(&(CounterOptions){sizeof(struct count_key), budget->counter,
                                                budget->spill, spill_dir, rank_count});
    raw->overflow = g_hash_table_new_full(hash_overflow, same_overflow, g_free, NULL);
    raw->epoch_stacks = budget->epoch_stacks;
    raw->spill_limit = budget->spill;
    return raw;
}

void raw_epoch_free(RawEpoch *raw)
{
    if (!raw)
        return;
    stack_store_free(raw->stacks);
    counter_free(raw->counts);
    g_hash_table_unref(raw->overflow);
    g_free(raw);
}

static void count_overflow(RawEpoch *raw, const struct count_key *full_key, Tally tally)
{
    Count fresh = {.key = {full_key->cgroup, full_key->executable, .user_stack = STACK_OVERFLOW,
                           .stream = full_key->stream, .kind = full_key->kind}};
    Count *entry = g_hash_table_lookup(raw->overflow, &fresh);
    if (!entry && g_hash_table_size(raw->overflow) < MAX_OVERFLOW_KEYS)
        g_hash_table_add(raw->overflow, entry = g_memdup2(&fresh, sizeof(fresh)));
    if (entry)
        tally_add(&entry->tally, tally);
}

void raw_epoch_count(RawEpoch *raw, const struct count_key *key, Tally tally)
{
    tally_add(&raw->totals[key->stream][key->kind], tally);
    g_autoptr(GError) error = NULL;
    if (counter_add(raw->counts, key, tally, &error))
        return;
    if (!raw->has_warned)
        g_warning("%s. Samples that find no room are counted under [overflow].", error->message);
    raw->has_warned = true;
    count_overflow(raw, key, tally);
}

/* The next epoch would inherit as much, so only the rest of the store counts. */
bool raw_epoch_is_crowded(const RawEpoch *raw)
{
    size_t added = stack_store_bytes(raw->stacks) - raw->inherited_bytes;
    size_t possible = stack_store_capacity(raw->stacks) - raw->inherited_bytes;
    return added > MIN(raw->epoch_stacks, possible / 2) ||
           counter_use(raw->counts).spilled_bytes > raw->spill_limit / 2 ||
           g_hash_table_size(raw->overflow);
}

bool raw_epoch_has_counts(const RawEpoch *raw, enum stream stream)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (raw->totals[stream][kind].samples || raw->totals[stream][kind].weight)
            return true;
    return false;
}

typedef struct {
    enum stream stream;
    CountVisitor visit;
    void *context;
    const StackStore *stacks;
    Tally unseen[KIND_COUNT];
    /* A count waits here while first the places of its stacks are fetched, and then the stacks. */
    Count queue[QUEUED_COUNTS];
    size_t queued, visited;
} Visit;

static void visit_oldest(Visit *visit)
{
    const Count *count = &visit->queue[visit->visited++ % QUEUED_COUNTS];
    visit->visit(&count->key, count->tally, visit->context);
}

static void visit_count(const void *data, Tally tally, void *context)
{
    const struct count_key *key = data;
    Visit *visit = context;
    if (key->stream != visit->stream)
        return;
    visit->unseen[key->kind].samples -= tally.samples;
    visit->unseen[key->kind].weight -= tally.weight;
    stack_store_fetch_place(visit->stacks, key->user_stack);
    stack_store_fetch_place(visit->stacks, key->kernel_stack);
    const Count *midway = &visit->queue[(visit->queued + QUEUED_COUNTS / 2) % QUEUED_COUNTS];
    stack_store_fetch(visit->stacks, midway->key.user_stack);
    stack_store_fetch(visit->stacks, midway->key.kernel_stack);
    if (visit->queued - visit->visited == QUEUED_COUNTS)
        visit_oldest(visit);
    visit->queue[visit->queued++ % QUEUED_COUNTS] = (Count){*key, tally};
}

static void visit_overflow(void *data, void *unused G_GNUC_UNUSED, void *visit)
{
    const Count *entry = data;
    visit_count(&entry->key, entry->tally, visit);
}

void raw_epoch_visit(RawEpoch *raw, enum stream stream, CountVisitor visitor, void *context)
{
    Visit visit = {stream, visitor, context, .stacks = raw->stacks};
    memcpy(visit.unseen, raw->totals[stream], sizeof(visit.unseen));
    g_autoptr(GError) error = NULL;
    if (!counter_visit(raw->counts, visit_count, &visit, &error))
        g_warning("%s. Its samples are counted under [overflow].", error->message);
    g_hash_table_foreach(raw->overflow, visit_overflow, &visit);
    while (visit.visited < visit.queued)
        visit_oldest(&visit);

    for (int kind = 0; kind < KIND_COUNT; kind++) {
        struct count_key key = {.user_stack = STACK_OVERFLOW, .stream = stream, .kind = kind};
        if (visit.unseen[kind].samples || visit.unseen[kind].weight)
            visitor(&key, (Tally){visit.unseen[kind].samples, visit.unseen[kind].weight, 0},
                    context);
    }
}

void raw_epoch_clear(RawEpoch *raw)
{
    stack_store_clear(raw->stacks);
    raw->inherited_bytes = 0;
    counter_clear(raw->counts);
    g_hash_table_remove_all(raw->overflow);
    memset(raw->taken, 0, sizeof(raw->taken));
    memset(raw->totals, 0, sizeof(raw->totals));
}
