#include "capture/sampler/dictionary.h"

#include <string.h>

/* An exiting task is counted under an executable that was sent a moment earlier. */
#define EPOCHS_KEPT 2
#define TABLE_BYTES_PER_ENTRY 64

typedef struct {
    uint64_t id;
    uint32_t epoch;
    uint32_t size;
    char text[];
} Entry;

struct Dictionary {
    GMutex lock;
    GHashTable *entries;
    Lease lease;
    size_t epoch_bytes, added_bytes;
};

#define LOCK(dictionary) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(dictionary)->lock)

static size_t entry_bytes(size_t size)
{
    return sizeof(Entry) + size + TABLE_BYTES_PER_ENTRY;
}

Dictionary *dictionary_new(Account account, size_t epoch_bytes)
{
    Dictionary *dictionary = g_new0(Dictionary, 1);
    dictionary->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    dictionary->lease.account = account;
    dictionary->epoch_bytes = epoch_bytes;
    return dictionary;
}

void dictionary_free(Dictionary *dictionary)
{
    if (!dictionary)
        return;
    g_hash_table_unref(dictionary->entries);
    lease_end(&dictionary->lease);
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
        !lease_resize(&dictionary->lease, dictionary->lease.bytes + entry_bytes(size)))
        return false;

    Entry *entry = g_malloc(sizeof(Entry) + size);
    entry->id = id;
    entry->epoch = epoch;
    entry->size = size;
    memcpy(entry->text, data, size);
    g_hash_table_add(dictionary->entries, entry);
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
        lease_resize(&dictionary->lease, dictionary->lease.bytes - entry_bytes(entry->size));
        g_hash_table_iter_remove(&iter);
    }
}

size_t dictionary_bytes(Dictionary *dictionary)
{
    LOCK(dictionary);
    return dictionary->lease.bytes;
}

bool dictionary_is_crowded(Dictionary *dictionary)
{
    LOCK(dictionary);
    size_t possible = dictionary->lease.bytes + memory_room(dictionary->lease.account);
    return dictionary->added_bytes > MIN(dictionary->epoch_bytes, possible / (EPOCHS_KEPT + 2));
}
