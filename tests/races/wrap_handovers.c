/* The ways in which GLib passes memory from one thread to another without a lock of ours. */
#include "tests/races/wrap.h"

/* Never freed: its jobs may outlive the pool, and a daemon makes only a few. */
typedef struct {
    GFunc run;
    void *context;
    bool is_serial;
} Pool;

typedef struct {
    void *data;
} Job;

static void run_job(void *data, void *context)
{
    __tsan_acquire(data);
    g_autofree Job *job = data;
    Pool *pool = context;
    if (pool->is_serial)
        __tsan_acquire(pool);
    pool->run(job->data, pool->context);
    __tsan_release(pool);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc run, void *context, int max_threads,
     gboolean is_exclusive, GError **error)
{
    Pool *pool = g_memdup2(&(Pool){run, context, max_threads == 1}, sizeof *pool);
    GThreadPool *threads;
    UNWATCHED(threads = REAL(g_thread_pool_new)(run_job, pool, max_threads, is_exclusive, error));
    return threads;
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *threads, void *data, GError **error)
{
    Job *job = g_memdup2(&(Job){data}, sizeof *job);
    __tsan_release(job);
    bool is_pushed;
    UNWATCHED(is_pushed = REAL(g_thread_pool_push)(threads, job, error));
    return is_pushed;
}

WRAP(void, g_thread_pool_free, GThreadPool *threads, gboolean drops_jobs, gboolean waits)
{
    Pool *pool;
    UNWATCHED(pool = threads->user_data; REAL(g_thread_pool_free)(threads, drops_jobs, waits));
    if (waits)
        __tsan_acquire(pool);
}

static _Thread_local GDestroyNotify clear_box;

/* Only the last owner comes after the others. The address is that of GLib's header, because the
 * box's first member may be a lock. */
static void clear_as_last_owner(void *box)
{
    __tsan_acquire((void **)box - 1);
    if (clear_box)
        clear_box(box);
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
    __tsan_release((void **)box - 1);
    clear_box = clear;
    REAL(g_atomic_rc_box_release_full)(box, clear_as_last_owner);
}

/* Its bytes never change, and an atomic count decides who frees them. */
WRAP(void, g_bytes_unref, GBytes *bytes)
{
    UNWATCHED(REAL(g_bytes_unref)(bytes));
}

/* A container is listed once for each owner but one. The sanitizer sees neither list nor lock. */
static GSList *shared;
static int shared_lock;

/* Returns false, with nothing done, for the last owner. */
static bool leave_to_others(void *container, GDestroyNotify unref)
{
    g_bit_lock(&shared_lock, 0);
    GSList *entry;
    UNWATCHED(entry = g_slist_find(shared, container); shared = g_slist_delete_link(shared, entry));
    if (entry) {
        __tsan_release(container);
        unref(container);
    }
    g_bit_unlock(&shared_lock, 0);
    return entry;
}

#define WRAP_COUNTED(Type, ref, unref)                                                             \
    WRAP(Type *, ref, Type *container)                                                             \
    {                                                                                              \
        g_bit_lock(&shared_lock, 0);                                                               \
        UNWATCHED(shared = g_slist_prepend(shared, container));                                    \
        REAL(ref)(container);                                                                      \
        g_bit_unlock(&shared_lock, 0);                                                             \
        return container;                                                                          \
    }                                                                                              \
    WRAP(void, unref, Type *container)                                                             \
    {                                                                                              \
        if (leave_to_others(container, (GDestroyNotify)REAL(unref)))                               \
            return;                                                                                \
        __tsan_acquire(container);                                                                 \
        REAL(unref)(container);                                                                    \
    }

WRAP_COUNTED(GArray, g_array_ref, g_array_unref)
WRAP_COUNTED(GPtrArray, g_ptr_array_ref, g_ptr_array_unref)
WRAP_COUNTED(GHashTable, g_hash_table_ref, g_hash_table_unref)
