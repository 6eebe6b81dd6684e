#include "profile/table.h"

#include <string.h>
#include <unistd.h>

#define MIN_CAPACITY 16
#define PLACED_TOGETHER 32

Table table_make(size_t key_bytes, size_t record_bytes)
{
    g_assert(key_bytes % sizeof(uint64_t) == 0);
    return (Table){.key_bytes = key_bytes, .record_bytes = record_bytes};
}

void table_clear(Table *table)
{
    g_free(table->records);
    g_free(table->slots);
    *table = table_make(table->key_bytes, table->record_bytes);
}

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    seed = (uint64_t)g_get_monotonic_time() * getpid() ^ (uintptr_t)&seed;
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0xd6e8feb86659fd93ULL;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const char *bytes, size_t length)
{
    uint64_t hash = mix(seed, length), tail = 0;
    for (; length >= sizeof(hash); bytes += sizeof(hash), length -= sizeof(hash))
        hash = mix(hash, word_at(bytes));
    while (length > 0)
        tail = tail << 8 | (uint8_t)bytes[--length];
    return mix(hash, tail);
}

static inline uint64_t hash_key(const char *key, size_t key_bytes)
{
    uint64_t hash = seed;
    for (size_t at = 0; at < key_bytes; at += sizeof(uint64_t))
        hash = mix(hash, word_at(key + at));
    return hash;
}

/* Keys are a few words, for which a call of memcmp takes longer than the comparison. */
static inline bool same_key(const char *a, const char *b, size_t key_bytes)
{
    uint64_t difference = 0;
    for (size_t at = 0; at < key_bytes; at += sizeof(uint64_t))
        difference |= word_at(a + at) ^ word_at(b + at);
    return !difference;
}

/* The slot that holds the key, or else the empty one where it belongs. A slot's bits above the
 * record's number hold more of the hash, which spares most visits to other keys' records. */
static inline uint32_t *find_slot(const Table *table, const void *key, uint32_t *tag)
{
    uint64_t hash = hash_key(key, table->key_bytes);
    uint32_t mask = 2 * table->capacity - 1;
    *tag = hash & ~mask;
    for (uint32_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t slot = table->slots[at];
        if (!slot || ((slot & ~mask) == *tag &&
                      same_key(table_at(table, (slot & mask) - 1), key, table->key_bytes)))
            return &table->slots[at];
    }
}

/* Slots are far apart, so several are asked for before the first is needed. */
static void place(Table *table, uint32_t first, uint32_t count)
{
    uint32_t mask = 2 * table->capacity - 1, hashes[PLACED_TOGETHER];
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = hash_key(table_at(table, first + i), table->key_bytes);
        __builtin_prefetch(&table->slots[hashes[i] & mask], 1);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = hashes[i] & mask;
        while (table->slots[at])
            at = (at + 1) & mask;
        table->slots[at] = (hashes[i] & ~mask) | (first + i + 1);
    }
}

void table_reserve(Table *table, size_t count)
{
    if (count <= table->capacity)
        return;
    table->capacity = 1U << g_bit_storage(MAX(count, MIN_CAPACITY) - 1);
    table->records = g_realloc_n(table->records, table->capacity, table->record_bytes);
    g_free(table->slots);
    /* Written at once, since a fresh page that is read first takes two faults. */
    size_t bytes = 2 * sizeof(uint32_t) * table->capacity;
    table->slots = memset(g_malloc(bytes), 0, bytes);
    for (uint32_t first = 0; first < table->count; first += PLACED_TOGETHER)
        place(table, first, MIN(PLACED_TOGETHER, table->count - first));
}

uint32_t table_intern(Table *table, const void *key)
{
    if (table->count == table->capacity)
        table_reserve(table, table->count + 1);
    uint32_t tag, *slot = find_slot(table, key, &tag);
    if (!*slot) {
        char *record = table_at(table, table->count);
        memcpy(record, key, table->key_bytes);
        if (table->record_bytes > table->key_bytes)
            memset(record + table->key_bytes, 0, table->record_bytes - table->key_bytes);
        *slot = tag | ++table->count;
    }
    return (*slot ^ tag) - 1;
}

bool table_find(const Table *table, const void *key, uint32_t *id)
{
    uint32_t tag = 0, slot = table->count ? *find_slot(table, key, &tag) : 0;
    *id = (slot ^ tag) - 1;
    return slot != 0;
}

void table_prefetch(const Table *table, const void *keys, size_t count, size_t stride)
{
    uint32_t mask = 2 * table->capacity - 1, hashes[PLACED_TOGETHER];
    count = table->count ? MIN(count, PLACED_TOGETHER) : 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_key((const char *)keys + i * stride, table->key_bytes);
        __builtin_prefetch(&table->slots[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = table->slots[hashes[i] & mask];
        if (slot && (slot & ~mask) == (hashes[i] & ~mask))
            __builtin_prefetch(table_at(table, (slot & mask) - 1));
    }
    /* Or gcc takes the function for one without effect, and drops calls of it. */
    __asm__ volatile("");
}

void table_intern_all(Table *table, const void *keys, size_t count, uint32_t *ids)
{
    table_prefetch(table, keys, count, table->key_bytes);
    for (size_t i = 0; i < count; i++)
        ids[i] = table_intern(table, (const char *)keys + i * table->key_bytes);
}

void table_find_all(const Table *table, const uint64_t *keys, size_t count, void **records)
{
    g_assert(table->key_bytes == sizeof *keys);
    if (!table->count) {
        memset(records, 0, count * sizeof *records);
        return;
    }
    uint32_t mask = 2 * table->capacity - 1;
    for (size_t i = 0; i < count; i++) {
        records[i] = &table->slots[hash_key((const char *)&keys[i], sizeof *keys) & mask];
        __builtin_prefetch(records[i]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t number = *(uint32_t *)records[i] & mask;
        records[i] = number ? table_at(table, number - 1) : NULL;
        __builtin_prefetch(records[i]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t id;
        if (records[i] && word_at(records[i]) != keys[i])
            records[i] = table_find(table, &keys[i], &id) ? table_at(table, id) : NULL;
    }
}

size_t table_bytes(const Table *table)
{
    return (size_t)table->count * table->record_bytes + table->capacity * 2 * sizeof(uint32_t);
}
