/* Gives each distinct string a number, in order of first appearance; "" and NULL are 0. Strings are
 * copied, escaped where they are not UTF-8, and stay where they are until the table is cleared. */
#pragma once

#include "profile/table.h"

typedef uint32_t StringId;

typedef struct {
    uint64_t hash; /* or the next number that no other string has */
    const char *text;
} StringRecord;

typedef struct {
    GStringChunk *text;
    Table records;
    size_t text_bytes;
} StringTable;

/* A string that need not end in a NUL, and holds none. */
typedef struct {
    const char *bytes;
    size_t length;
    uint64_t hash;
} Text;

Text text_make(const char *bytes, size_t length);

#define TEXT_CHUNK_BYTES 4096

/* With its share of the chunks' ends, which a long string leaves unused. */
static inline size_t text_cost(size_t length)
{
    return length + 1 + length * MIN(2 * length, TEXT_CHUNK_BYTES) / TEXT_CHUNK_BYTES;
}

StringTable string_table_make(void);
void string_table_clear(StringTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StringTable, string_table_clear)

StringId string_table_intern(StringTable *table, const char *text);
/* Faster than one by one. */
void string_table_intern_all(StringTable *table, const Text *texts, size_t count, StringId *ids);
/* 0 if it is not there. */
StringId string_table_find(const StringTable *table, const char *text);
size_t string_table_bytes(const StringTable *table);

static inline size_t string_table_count(const StringTable *table)
{
    return table->records.count;
}

static inline const char *string_table_at(const StringTable *table, StringId id)
{
    return ((const StringRecord *)table_at(&table->records, id))->text;
}

/* The table's own copy of the text. */
static inline const char *string_table_keep(StringTable *table, const char *text)
{
    return string_table_at(table, string_table_intern(table, text));
}
