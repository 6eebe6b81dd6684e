/* mistakes NAME: makes one mistake with GLib's primitives, which the sanitizer must report through
 * the wrappers. With "none", it does the same work properly. */
#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

static const char *mistake;
static GMutex outer, inner;
static GRWLock shared;
static GHashTable *table;
static int count, total;
static atomic_int jobs_done;

static bool makes(const char *name)
{
    return g_str_equal(mistake, name);
}

static void work(void *data, G_GNUC_UNUSED void *context)
{
    bool is_second = GPOINTER_TO_INT(data) == 2;
    if (is_second && makes("unlocked-field"))
        count++;
    if (is_second && makes("unlocked-table"))
        g_hash_table_add(table, data);

    bool inverts = is_second && makes("inverted-order");
    g_mutex_lock(inverts ? &inner : &outer);
    g_mutex_lock(inverts ? &outer : &inner);
    count++;
    g_hash_table_add(table, data);
    g_mutex_unlock(&inner);
    g_mutex_unlock(&outer);

    bool only_reads = makes("write-as-reader");
    (only_reads ? g_rw_lock_reader_lock : g_rw_lock_writer_lock)(&shared);
    total++;
    (only_reads ? g_rw_lock_reader_unlock : g_rw_lock_writer_unlock)(&shared);
    atomic_fetch_add_explicit(&jobs_done, 1, memory_order_relaxed);
}

/* The two take turns, but by a relaxed atomic, which orders nothing for the sanitizer. */
int main(G_GNUC_UNUSED int argc, char **argv)
{
    mistake = argv[1];
    table = g_hash_table_new(NULL, NULL);
    GThreadPool *pool = g_thread_pool_new(work, NULL, 2, false, NULL);
    g_thread_pool_push(pool, GINT_TO_POINTER(1), NULL);
    while (!atomic_load_explicit(&jobs_done, memory_order_relaxed))
        g_usleep(1000);
    work(GINT_TO_POINTER(2), NULL);
    g_thread_pool_free(pool, false, true);
    return count + total == 4 ? 0 : 1;
}
