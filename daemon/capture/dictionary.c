#include "capture/dictionary.h"

#include <string.h>

/* An exiting task is counted under an executable that was sent a moment earlier. */
#define EPOCHS_KEPT 2
#define TABLE_BYTES_PER_ENTRY 32

typedef struct {
    uint64_t id;
    uint32_t epoch;
    uint32_t size;
    char text[];
} Entry;

struct Dictionary {
    GMutex lock;
    GHashTable *entries;
    size_t max_bytes, bytes, added_bytes;
};

#define LOCK(dictionary) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(dictionary)->lock)

static size_t entry_bytes(size_t size)
{
    return sizeof(Entry) + size + TABLE_BYTES_PER_ENTRY;
}

Dictionary *dictionary_new(size_t max_bytes)
{
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    dictionary->max_bytes = max_bytes;
    return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
    if (!dictionary)
        return;
    g_hash_table_unref(dictionary->entries);
    g_free(dictionary);
}

static bool touch(Dictionary *dictionary, uint64_t id, uint32_t epoch)
{
    Entry *entry = g_hash_table_lookup(dictionary->entries, &id);
    if (entry && (int32_t)(epoch - entry->epoch) > 0)
        entry->epoch = epoch;
    return entry;
}

bool dictionary_put(Dictionary *dictionary, uint64_t id, const char *text, uint32_t epoch)
{
    return dictionary_put_bytes(dictionary, id, text, strlen(text) + 1, epoch);
}

bool dictionary_put_bytes(Dictionary *dictionary, uint64_t id, const void *data, size_t size,
                          uint32_t epoch)
{
    LOCK(dictionary);
    if (touch(dictionary, id, epoch) ||
        dictionary->bytes + entry_bytes(size) > dictionary->max_bytes)
        return false;

    Entry *entry = g_malloc(sizeof(Entry) + size);
    entry->id = id;
    entry->epoch = epoch;
    entry->size = size;
    memcpy(entry->text, data, size);
    g_hash_table_add(dictionary->entries, entry);
    dictionary->bytes += entry_bytes(size);
    dictionary->added_bytes += entry_bytes(size);
    return true;
}

void dictionary_touch(Dictionary *dictionary, uint64_t id, uint32_t epoch)
{
    LOCK(dictionary);
    touch(dictionary, id, epoch);
}

char *dictionary_get(Dictionary *dictionary, uint64_t id)
{
    LOCK(dictionary);
    const Entry *entry = g_hash_table_lookup(dictionary->entries, &id);
    return entry ? g_strdup(entry->text) : NULL;
}

GBytes *dictionary_get_bytes(Dictionary *dictionary, uint64_t id)
{
    LOCK(dictionary);
    const Entry *entry = g_hash_table_lookup(dictionary->entries, &id);
    return entry ? g_bytes_new(entry->text, entry->size) : NULL;
}

void dictionary_finish_epoch(Dictionary *dictionary, uint32_t epoch)
{
    LOCK(dictionary);
    dictionary->added_bytes = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, dictionary->entries);
    for (Entry *entry; g_hash_table_iter_next(&iter, (void **)&entry, NULL);) {
        if ((int32_t)(epoch - entry->epoch) < EPOCHS_KEPT)
            continue;
        dictionary->bytes -= entry_bytes(entry->size);
        g_hash_table_iter_remove(&iter);
    }
}

size_t dictionary_bytes(Dictionary *dictionary)
{
    LOCK(dictionary);
    return dictionary->bytes;
}

bool dictionary_is_crowded(Dictionary *dictionary)
{
    LOCK(dictionary);
    return dictionary->added_bytes > dictionary->max_bytes / (EPOCHS_KEPT + 2);
}
