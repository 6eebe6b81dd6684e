#include "profile/string_table.h"

#include <stddef.h>
#include <string.h>

static StringId add(StringTable *table, uint64_t hash, const char *text, size_t length)
{
    StringId id = table_intern(&table->records, &hash);
    StringRecord *record = table_at(&table->records, id);
    record->text = g_string_chunk_insert_len(table->text, text, (gssize)length);
    table->text_bytes += length + 1;
    return id;
}

StringTable string_table_make(void)
{
    StringTable table = {
        .text = g_string_chunk_new(4096),
        .records = table_make(offsetof(StringRecord, text), sizeof(StringRecord)),
    };
    add(&table, 0, "", 0);
    return table;
}

void string_table_clear(StringTable *table)
{
    g_clear_pointer(&table->text, g_string_chunk_free);
    table_clear(&table->records);
}

/* Leaves in `hash` the key that the text has, or would get. */
static StringId find(const StringTable *table, const char *text, size_t length, uint64_t *hash)
{
    StringId id;
    for (*hash = hash_bytes(text, length); table_find(&table->records, hash, &id); ++*hash)
        if (strcmp(string_table_at(table, id), text) == 0)
            return id;
    return 0;
}

StringId string_table_intern(StringTable *table, const char *text)
{
    if (!text || !*text)
        return 0;
    size_t length = strlen(text);
    uint64_t hash;
    StringId id = find(table, text, length, &hash);
    if (id)
        return id;
    if (g_utf8_validate_len(text, length, NULL))
        return add(table, hash, text, length);
    g_autofree char *repaired = g_utf8_make_valid(text, -1);
    return string_table_intern(table, repaired);
}

StringId string_table_find(const StringTable *table, const char *text)
{
    uint64_t hash;
    return find(table, text, strlen(text), &hash);
}

size_t string_table_bytes(const StringTable *table)
{
    return table->text_bytes + table_bytes(&table->records);
}
