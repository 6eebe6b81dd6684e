#include "profile/string_table.h"

#include <stddef.h>
#include <string.h>

#include "base/text.h"

static StringId add(StringTable *table, uint64_t hash, const char *text, size_t length)
{
    StringId id = table_intern(&table->records, &hash);
    StringRecord *record = table_at(&table->records, id);
    record->text = g_string_chunk_insert_len(table->text, text, (gssize)length);
    table->text_bytes += text_cost(length);
    return id;
}

StringTable string_table_make(void)
{
    StringTable table = {
        .text = g_string_chunk_new(TEXT_CHUNK_BYTES),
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

Text text_make(const char *bytes, size_t length)
{
    return (Text){bytes, length, hash_bytes(bytes, length)};
}

static bool is_text(const char *kept, const Text *text)
{
    return strncmp(kept, text->bytes, text->length) == 0 && !kept[text->length];
}

/* Leaves in the text's `hash` the key that it has, or would get. */
static StringId find(const StringTable *table, Text *text)
{
    for (StringId id; table_find(&table->records, &text->hash, &id); text->hash++)
        if (is_text(string_table_at(table, id), text))
            return id;
    return 0;
}

/* Several times as fast as validating UTF-8. */
static bool is_ascii(const Text *text)
{
    uint64_t bits = 0, word;
    size_t at = 0;
    for (; at + sizeof(word) <= text->length; at += sizeof(word)) {
        memcpy(&word, text->bytes + at, sizeof(word));
        bits |= word;
    }
    for (; at < text->length; at++)
        bits |= (uint8_t)text->bytes[at];
    return !(bits & 0x8080808080808080);
}

static StringId intern(StringTable *table, Text text)
{
    StringId id = text.length ? find(table, &text) : 0;
    if (id || !text.length)
        return id;
    if (is_ascii(&text) || g_utf8_validate_len(text.bytes, text.length, NULL))
        return add(table, text.hash, text.bytes, text.length);
    g_autofree char *repaired = text_escape_invalid(text.bytes, text.length);
    return string_table_intern(table, repaired);
}

StringId string_table_intern(StringTable *table, const char *text)
{
    return text && *text ? intern(table, text_make(text, strlen(text))) : 0;
}

void string_table_intern_all(StringTable *table, const Text *texts, size_t count, StringId *ids)
{
    table_prefetch(&table->records, &texts->hash, count, sizeof(Text));
    for (size_t i = 0; i < count; i++)
        if (table_find(&table->records, &texts[i].hash, &ids[i]))
            __builtin_prefetch(string_table_at(table, ids[i]));
    for (size_t i = 0; i < count; i++)
        ids[i] = intern(table, texts[i]);
}

StringId string_table_find(const StringTable *table, const char *text)
{
    Text wanted = text_make(text, strlen(text));
    return find(table, &wanted);
}

size_t string_table_bytes(const StringTable *table)
{
    return table->text_bytes + table_bytes(&table->records);
}
