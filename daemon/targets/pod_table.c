#include "targets/pod_table.h"

#include "base/lease.h"
#include "base/units.h"

/* An epoch ends early before it has met this many cgroups. */
#define MAX_DEPARTED 2048
#define MAX_DEPARTED_BYTES (2 * MIB)
#define BYTES_PER_ENTRY 112

typedef struct {
    Pod *pod;
    GList *departed; /* its place in that queue, or NULL */
} Entry;

struct PodTable {
    GHashTable *entries; /* by their pod's key */
    GQueue departed;     /* the oldest first */
    size_t departed_bytes;
    Lease lease;
};

static void entry_free(void *data)
{
    pod_unref(((Entry *)data)->pod);
    g_free(data);
}

PodTable *pod_table_new(void)
{
    PodTable *table = g_new(PodTable, 1);
    *table = (PodTable){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
                        G_QUEUE_INIT, .lease.account = ACCOUNT_PATHS};
    return table;
}

void pod_table_free(PodTable *table)
{
    g_hash_table_unref(table->entries);
    g_queue_clear(&table->departed);
    lease_end(&table->lease);
    g_free(table);
}

static size_t price(const Pod *pod)
{
    return pod->bytes + BYTES_PER_ENTRY;
}

static void forget(PodTable *table, Entry *entry)
{
    if (entry->departed) {
        g_queue_delete_link(&table->departed, entry->departed);
        table->departed_bytes -= price(entry->pod);
    }
    lease_resize(&table->lease, table->lease.bytes - price(entry->pod));
    g_hash_table_remove(table->entries, entry->pod->key);
}

static void depart(PodTable *table, Entry *entry)
{
    if (entry->departed)
        return;
    g_queue_push_tail(&table->departed, entry);
    entry->departed = table->departed.tail;
    table->departed_bytes += price(entry->pod);
}

static void limit_departed(PodTable *table)
{
    while (table->departed.length > MAX_DEPARTED || table->departed_bytes > MAX_DEPARTED_BYTES)
        forget(table, g_queue_peek_head(&table->departed));
}

static bool afford(PodTable *table, size_t bytes)
{
    while (!lease_resize(&table->lease, table->lease.bytes + bytes)) {
        if (g_queue_is_empty(&table->departed))
            return false;
        forget(table, g_queue_peek_head(&table->departed));
    }
    return true;
}

bool pod_table_put(PodTable *table, Pod *pod, bool is_deleted)
{
    bool has_room = afford(table, price(pod));
    Entry *entry = g_hash_table_lookup(table->entries, pod->key);
    if (has_room) {
        if (entry)
            forget(table, entry);
        entry = g_new0(Entry, 1);
        entry->pod = pod_ref(pod);
        g_hash_table_insert(table->entries, pod->key, entry);
    }
    if (entry && is_deleted)
        depart(table, entry);
    if (is_deleted)
        limit_departed(table);
    return has_room;
}

Pod *pod_table_find(PodTable *table, const char *key)
{
    const Entry *entry = g_hash_table_lookup(table->entries, key);
    return entry ? pod_ref(entry->pod) : NULL;
}

void pod_table_depart_all(PodTable *table)
{
    limit_departed(table);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, table->entries);
    for (void *entry; g_hash_table_iter_next(&entries, NULL, &entry);)
        depart(table, entry);
}

unsigned pod_table_living(const PodTable *table)
{
    return g_hash_table_size(table->entries) - table->departed.length;
}

size_t pod_table_bytes(const PodTable *table)
{
    return table->lease.bytes;
}
