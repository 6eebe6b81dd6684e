#include "targets/container_names.h"

#include <string.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/units.h"

#define NAMES_PER_GENERATION 1024
#define SEARCHERS 4
#define MAX_SEARCHES 256

/* Two generations bound the memory: the old one is dropped when the new one is full, and a name
 * in use moves to the new one. */
struct ContainerNames {
    char *root;
    GMutex lock;
    GHashTable *recent, *old; /* key to Entry */
    GThreadPool *searchers;
    GHashTable *searches; /* the keys of those that wait or run */
};

typedef struct {
    Record record;
    int64_t since_ns;
    bool was_sought;
} Entry;

/* It has a reference, since a file system may keep it for longer than the daemon will wait. */
typedef struct {
    ContainerNames *names;
    char *key; /* "USER_UNIT/ID" or "OUTER_ID/ID", so that neither can name another's container */
    bool is_users;
} Search;

#define LOCK(names) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(names)->lock)

static GHashTable *generation_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* With the lock held. */
static Entry *find_entry(ContainerNames *names, const char *key, bool may_add)
{
    void *entry = g_hash_table_lookup(names->recent, key), *own_key = NULL;
    if (entry || (!g_hash_table_steal_extended(names->old, key, &own_key, &entry) && !may_add))
        return entry;
    if (g_hash_table_size(names->recent) >= NAMES_PER_GENERATION) {
        g_hash_table_unref(names->old);
        names->old = names->recent;
        names->recent = generation_new();
    }
    entry = entry ?: g_memdup2(&(Entry){.since_ns = monotonic_ns()}, sizeof(Entry));
    g_hash_table_insert(names->recent, own_key ?: g_strdup(key), entry);
    return entry;
}

const char *container_names_root(const ContainerNames *names)
{
    return names->root;
}

static void end_search(const Search *search, const Record *found)
{
    LOCK(search->names);
    Entry *entry = find_entry(search->names, search->key, true);
    entry->was_sought = true;
    if (found)
        entry->record = *found;
    g_hash_table_remove(search->names->searches, search->key);
}

static void run_search(void *data, G_GNUC_UNUSED void *context)
{
    g_autofree Search *search = data;
    g_auto(Fd) root = open_root(search->names->root);
    g_auto(GStrv) parts = g_strsplit(search->key, "/", 2);
    Record record = {0};
    bool is_found =
        search->is_users
            ? records_find_rootless(root, g_ascii_strtoull(strchr(parts[0], '@') + 1, NULL, 10),
                                    parts[1], &record)
            : records_find_nested(root, parts[0], parts[1], &record);
    end_search(search, is_found ? &record : NULL);
    container_names_unref(search->names);
}

/* With the lock held. */
static void begin_search(ContainerNames *names, const char *key, bool is_users)
{
    if (g_hash_table_size(names->searches) >= MAX_SEARCHES ||
        g_hash_table_contains(names->searches, key))
        return;
    Search search = {g_atomic_rc_box_acquire(names), g_strdup(key), is_users};
    g_hash_table_add(names->searches, search.key);
    g_thread_pool_push(names->searchers, g_memdup2(&search, sizeof(search)), NULL);
}

static bool is_known(ContainerNames *names, const char *key, bool may_add)
{
    LOCK(names);
    const Entry *entry = find_entry(names, key, may_add);
    return entry && *entry->record.name;
}

/* A user chooses the IDs below their unit, so none of those is looked up in the host's records. */
static bool ask_host(const ContainerNames *names, const ContainerQuestion *question, Record *record)
{
    if (question->user_unit)
        return false;
    g_auto(Fd) root = open_root(names->root);
    return records_find(root, question->id, record) ||
           (question->pod && pod_describe(question->pod, question->id, record));
}

/* Each question about an unnamed one looks again, since its cgroup can be older than its record. */
ContainerAnswer container_names_find(ContainerNames *names, const ContainerQuestion *question)
{
    const char *owner = question->user_unit ?: question->outer_id;
    g_autofree char *key = g_build_filename(owner ?: "", question->id, NULL);
    Record record = {0};
    bool is_news = !is_known(names, key, true) && ask_host(names, question, &record);

    LOCK(names);
    Entry *entry = find_entry(names, key, true);
    if (is_news)
        entry->record = record;
    bool must_search = owner && !*entry->record.name;
    if (must_search)
        begin_search(names, key, question->user_unit);
    return (ContainerAnswer){entry->record, entry->since_ns, must_search && !entry->was_sought};
}

bool container_names_include(ContainerNames *names, const char *parent_cgroup, const char *cgroup)
{
    if (is_known(names, cgroup, false))
        return true;
    g_auto(Fd) root = open_root(names->root);
    if (!records_have_state(root, parent_cgroup, cgroup))
        return false;
    LOCK(names);
    RECORD_SET(find_entry(names, cgroup, true)->record.name, cgroup);
    return true;
}

ContainerNames *container_names_new(const char *root)
{
    ContainerNames *names = g_atomic_rc_box_new0(ContainerNames);
    names->root = g_strdup(root);
    names->recent = generation_new();
    names->old = generation_new();
    names->searches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    names->searchers = g_thread_pool_new(run_search, NULL, SEARCHERS, false, NULL);
    return names;
}

static void names_clear(void *data)
{
    ContainerNames *names = data;
    g_thread_pool_free(names->searchers, false, false);
    g_free(names->root);
    g_hash_table_unref(names->recent);
    g_hash_table_unref(names->old);
    g_hash_table_unref(names->searches);
}

void container_names_unref(ContainerNames *names)
{
    g_atomic_rc_box_release_full(names, names_clear);
}
