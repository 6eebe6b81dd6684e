/* Gives each distinct string a number, in order of first appearance; "" and NULL are 0. Strings are
 * copied, repaired to valid UTF-8, and stay where they are until the table is cleared. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef uint32_t StringId;

typedef struct {
    GStringChunk *text;
    GHashTable *ids;
    GPtrArray *strings;
    size_t text_bytes;
} StringTable;

StringTable string_table_make(void);
void string_table_clear(StringTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StringTable, string_table_clear)

StringId string_table_intern(StringTable *table, const char *text);
size_t string_table_bytes(const StringTable *table);

static inline const char *string_table_at(const StringTable *table, StringId id)
{
    return table->strings->pdata[id];
}

/* The table's own copy of the text. */
static inline const char *string_table_keep(StringTable *table, const char *text)
{
    return string_table_at(table, string_table_intern(table, text));
}
