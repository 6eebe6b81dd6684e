#include "profile/string_table.h"

#include <string.h>

StringTable string_table_make(void)
{
    StringTable table = {
        .text = g_string_chunk_new(4096),
        .ids = g_hash_table_new(g_str_hash, g_str_equal),
        .strings = g_ptr_array_new(),
    };
    g_ptr_array_add(table.strings, "");
    return table;
}

void string_table_clear(StringTable *table)
{
    g_clear_pointer(&table->text, g_string_chunk_free);
    g_clear_pointer(&table->ids, g_hash_table_unref);
    g_clear_pointer(&table->strings, g_ptr_array_unref);
}

StringId string_table_intern(StringTable *table, const char *text)
{
    if (!text || !*text)
        return 0;
    StringId id = GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, text));
    if (id)
        return id;
    if (!g_utf8_validate(text, -1, NULL)) {
        g_autofree char *repaired = g_utf8_make_valid(text, -1);
        return string_table_intern(table, repaired);
    }

    id = table->strings->len;
    char *copy = g_string_chunk_insert(table->text, text);
    g_ptr_array_add(table->strings, copy);
    g_hash_table_insert(table->ids, copy, GUINT_TO_POINTER(id));
    table->text_bytes += strlen(copy) + 1;
    return id;
}

size_t string_table_bytes(const StringTable *table)
{
    /* A pointer in the array, and a key, a value and a hash in a table that is half full. */
    size_t each = sizeof(char *) + 2 * (sizeof(char *) + 2 * sizeof(guint));
    return table->text_bytes + table->strings->len * each;
}
