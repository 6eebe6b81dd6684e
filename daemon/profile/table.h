/* Gives each distinct record of a fixed size a number, from 0, in order of first appearance. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *records;
    uint32_t *slots; /* twice the capacity: 0, or a tag and a record's number plus one */
    uint32_t count, capacity;
    uint32_t key_bytes, record_bytes;
} Table;

/* A record is its key, a multiple of 8 bytes with no padding, and then data that starts as zero. */
Table table_make(size_t key_bytes, size_t record_bytes);
void table_clear(Table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

uint32_t table_intern(Table *table, const void *key);
bool table_find(const Table *table, const void *key, uint32_t *id);
/* Makes room for `count` records in all, in one step. */
void table_reserve(Table *table, size_t count);

/* A large table's time goes to cache misses. These let the misses of several keys overlap. */
void table_prefetch(const Table *table, const void *keys, size_t count, size_t stride);
void table_intern_all(Table *table, const void *keys, size_t count, uint32_t *ids);
/* For keys of 8 bytes. Gives each one's record, or NULL. */
void table_find_all(const Table *table, const uint64_t *keys, size_t count, void **records);

size_t table_bytes(const Table *table);

/* Valid until the next table_intern. */
static inline void *table_at(const Table *table, uint32_t id)
{
    return table->records + (size_t)id * table->record_bytes;
}

/* Differs from run to run, so that a program cannot choose names that collide. */
uint64_t hash_bytes(const char *bytes, size_t length);
