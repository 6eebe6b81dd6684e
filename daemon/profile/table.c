#include "profile/table.h"

#include <string.h>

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

static uint64_t hash_key(const char *key, size_t bytes)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at < bytes; at += sizeof(word)) {
        memcpy(&word, key + at, sizeof(word));
        hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
        hash ^= hash >> 32;
    }
    return hash * 0xd6e8feb86659fd93ULL >> 32;
}

/* The slot that holds the key, or else the empty one where it belongs. */
static uint32_t *find_slot(const Table *table, const void *key)
{
    size_t mask = 2 * (size_t)table->capacity - 1;
    size_t at = hash_key(key, table->key_bytes) & mask;
    while (table->slots[at] &&
           memcmp(table_at(table, table->slots[at] - 1), key, table->key_bytes) != 0)
        at = (at + 1) & mask;
    return &table->slots[at];
}

static void grow(Table *table)
{
    table->capacity = MAX(16, 2 * table->capacity);
    table->records = g_realloc_n(table->records, table->capacity, table->record_bytes);
    g_free(table->slots);
    table->slots = g_new0(uint32_t, 2 * (size_t)table->capacity);
    for (uint32_t id = 0; id < table->count; id++)
        *find_slot(table, table_at(table, id)) = id + 1;
}

uint32_t table_intern(Table *table, const void *key)
{
    if (table->count == table->capacity)
        grow(table);
    uint32_t *slot = find_slot(table, key);
    if (!*slot) {
        char *record = table_at(table, table->count);
        memcpy(record, key, table->key_bytes);
        memset(record + table->key_bytes, 0, table->record_bytes - table->key_bytes);
        *slot = ++table->count;
    }
    return *slot - 1;
}

size_t table_bytes(const Table *table)
{
    return (size_t)table->count * table->record_bytes + table->capacity * 2 * sizeof(uint32_t);
}
