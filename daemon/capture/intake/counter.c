#include "capture/intake/counter.h"

#include <string.h>

#include "base/error.h"
#include "base/pages.h"
#include "capture/intake/spill.h"

#define WAYS 8
#define BUFFER_ENTRIES 128
#define ENTRIES_AHEAD 4

typedef struct {
    Tally tally;
    uint64_t key[];
} Entry;

/* The sets only point at entries, which are packed so that a quiet window touches few pages. */
typedef struct {
    uint16_t tags[WAYS];
    uint32_t entries[WAYS]; /* index plus one, or 0 */
} Set;

struct Counter {
    size_t key_bytes, entry_bytes;
    Set *sets;
    size_t set_count;
    char *entries;
    size_t entry_count;
    unsigned (*rank)(const void *key);

    char *spill_dir;
    Spill *spill; /* or NULL */
    size_t spill_bytes, max_spill_bytes;
    char *buffer;
    size_t buffered;
};

void tally_add(Tally *tally, Tally more)
{
    tally->samples += more.samples;
    tally->weight += more.weight;
    tally->longest = MAX(tally->longest, more.longest);
}

static Entry *entry_at(const Counter *counter, char *array, size_t index)
{
    return (Entry *)(array + index * counter->entry_bytes);
}

static size_t table_bytes(const Counter *counter)
{
    return counter->set_count * WAYS * counter->entry_bytes;
}

Counter *counter_new(const CounterOptions *options)
{
    Counter *counter = g_new0(Counter, 1);
    counter->key_bytes = options->key_bytes;
    counter->entry_bytes = sizeof(Entry) + options->key_bytes;
    counter->set_count = MAX(1, options->max_bytes / (sizeof(Set) + WAYS * counter->entry_bytes));
    counter->sets = g_new0(Set, counter->set_count);
    counter->entries = pages_reserve(table_bytes(counter));
    counter->rank = options->rank;
    counter->spill_dir = g_strdup(options->spill_dir);
    counter->max_spill_bytes = options->max_spill_bytes;
    counter->buffer = g_malloc_n(BUFFER_ENTRIES, counter->entry_bytes);
    return counter;
}

void counter_free(Counter *counter)
{
    if (!counter)
        return;
    spill_free(counter->spill);
    pages_free(counter->entries, table_bytes(counter));
    g_free(counter->sets);
    g_free(counter->spill_dir);
    g_free(counter->buffer);
    g_free(counter);
}

static bool flush(Counter *counter, GError **error)
{
    size_t bytes = counter->buffered * counter->entry_bytes;
    if (counter->spill_bytes + bytes > counter->max_spill_bytes)
        return fail(error, "the spill file has reached its limit");
    counter->spill = counter->spill ?: spill_new(counter->spill_dir, bytes);
    if (!spill_add(counter->spill, counter->buffer, error))
        return false;
    counter->spill_bytes += bytes;
    counter->buffered = 0;
    return true;
}

static uint64_t hash_key(const Counter *counter, const char *key)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at < counter->key_bytes; at += sizeof(word)) {
        memcpy(&word, key + at, sizeof(word));
        hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 32;
    }
    return hash;
}

static Entry *set_entry(const Counter *counter, const Set *set, int way)
{
    return entry_at(counter, counter->entries, set->entries[way] - 1);
}

/* Returns the way that is free now, or -1. */
static int evict_smallest(Counter *counter, const Set *set, GError **error)
{
    if (counter->buffered == BUFFER_ENTRIES && !flush(counter, error))
        return -1;
    int smallest = 0;
    for (int way = 1; way < WAYS; way++)
        if (set_entry(counter, set, way)->tally.samples <
            set_entry(counter, set, smallest)->tally.samples)
            smallest = way;
    memcpy(entry_at(counter, counter->buffer, counter->buffered++),
           set_entry(counter, set, smallest), counter->entry_bytes);
    return smallest;
}

bool counter_add(Counter *counter, const void *key, Tally tally, GError **error)
{
    uint64_t hash = hash_key(counter, key);
    uint16_t tag = hash;
    Set *set = &counter->sets[(hash >> 32) * counter->set_count >> 32];

    int way = 0;
    for (; way < WAYS && set->entries[way]; way++) {
        Entry *entry = set_entry(counter, set, way);
        if (set->tags[way] == tag && memcmp(entry->key, key, counter->key_bytes) == 0) {
            tally_add(&entry->tally, tally);
            return true;
        }
    }
    if (way < WAYS)
        set->entries[way] = ++counter->entry_count;
    else if ((way = evict_smallest(counter, set, error)) < 0)
        return false;

    Entry *entry = set_entry(counter, set, way);
    set->tags[way] = tag;
    entry->tally = tally;
    memcpy(entry->key, key, counter->key_bytes);
    return true;
}

static void visit_array(const Counter *counter, char *array, size_t count, CounterVisitor visit,
                        void *context)
{
    for (size_t i = 0; i < count; i++)
        visit(entry_at(counter, array, i)->key, entry_at(counter, array, i)->tally, context);
}

static void visit_by_rank(const Counter *counter, CounterVisitor visit, void *context)
{
    size_t count = counter->entry_count;
    uint32_t starts[COUNTER_RANKS + 1] = {0};
    g_autofree uint16_t *ranks = g_new(uint16_t, count);
    for (size_t i = 0; i < count; i++) {
        ranks[i] = counter->rank ? counter->rank(entry_at(counter, counter->entries, i)->key) : 0;
        starts[ranks[i] + 1]++;
    }
    for (size_t rank = 1; rank < COUNTER_RANKS; rank++)
        starts[rank] += starts[rank - 1];
    g_autofree uint32_t *order = g_new0(uint32_t, count + ENTRIES_AHEAD);
    for (size_t i = 0; i < count; i++)
        order[starts[ranks[i]]++] = i;

    for (size_t i = 0; i < count; i++) {
        const char *ahead = (char *)entry_at(counter, counter->entries, order[i + ENTRIES_AHEAD]);
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + counter->entry_bytes - 1);
        const Entry *entry = entry_at(counter, counter->entries, order[i]);
        visit(entry->key, entry->tally, context);
    }
}

bool counter_visit(Counter *counter, CounterVisitor visit, void *context, GError **error)
{
    visit_by_rank(counter, visit, context);
    visit_array(counter, counter->buffer, counter->buffered, visit, context);

    size_t bytes = BUFFER_ENTRIES * counter->entry_bytes;
    g_autofree char *block = g_malloc(bytes);
    for (size_t i = 0; i < counter->spill_bytes / bytes; i++) {
        if (!spill_read(counter->spill, i, block, error))
            return false;
        visit_array(counter, block, BUFFER_ENTRIES, visit, context);
    }
    return true;
}

void counter_clear(Counter *counter)
{
    if (counter->entry_count)
        memset(counter->sets, 0, counter->set_count * sizeof(Set));
    pages_release(counter->entries, counter->entry_count * counter->entry_bytes);
    g_clear_pointer(&counter->spill, spill_free);
    counter->entry_count = counter->buffered = counter->spill_bytes = 0;
}

CounterUse counter_use(const Counter *counter)
{
    return (CounterUse){
        .used_bytes =
            counter->set_count * sizeof(Set) + counter->entry_count * counter->entry_bytes,
        .spilled_entries = counter->spill_bytes / counter->entry_bytes + counter->buffered,
        .spilled_bytes = counter->spill_bytes,
    };
}
