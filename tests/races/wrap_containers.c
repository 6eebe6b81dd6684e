/* A call on one of GLib's containers counts as a read or a write of its first byte. Without that, a
 * table that has lost its lock would show only when it happened to grow. */
#include "tests/races/wrap.h"

void __tsan_read1(void *address);
void __tsan_write1(void *address);

#define WRAP_ACCESS(access, type, name, parameters, arguments)                                     \
    WRAP(type, name, SPREAD parameters)                                                            \
    {                                                                                              \
        __tsan_##access##1(it);                                                                    \
        return REAL(name) arguments;                                                               \
    }
#define SPREAD(...) __VA_ARGS__

/* clang-format off */
WRAP_ACCESS(read, void *, g_hash_table_lookup, (GHashTable *it, const void *key), (it, key))
WRAP_ACCESS(read, gboolean, g_hash_table_contains, (GHashTable *it, const void *key), (it, key))
WRAP_ACCESS(read, guint, g_hash_table_size, (GHashTable *it), (it))
WRAP_ACCESS(read, void, g_hash_table_iter_init, (GHashTableIter *iter, GHashTable *it), (iter, it))
WRAP_ACCESS(read, void, g_hash_table_foreach, (GHashTable *it, GHFunc f, void *data), (it, f, data))
WRAP_ACCESS(write, gboolean, g_hash_table_add, (GHashTable *it, void *key), (it, key))
WRAP_ACCESS(write, gboolean, g_hash_table_insert, (GHashTable *it, void *key, void *value),
            (it, key, value))
WRAP_ACCESS(write, gboolean, g_hash_table_replace, (GHashTable *it, void *key, void *value),
            (it, key, value))
WRAP_ACCESS(write, gboolean, g_hash_table_remove, (GHashTable *it, const void *key), (it, key))
WRAP_ACCESS(write, void, g_hash_table_remove_all, (GHashTable *it), (it))
WRAP_ACCESS(write, guint, g_hash_table_foreach_remove, (GHashTable *it, GHRFunc f, void *data),
            (it, f, data))

WRAP_ACCESS(read, void *, g_queue_peek_head, (GQueue *it), (it))
WRAP_ACCESS(write, void, g_queue_push_tail, (GQueue *it, void *item), (it, item))
WRAP_ACCESS(write, void *, g_queue_pop_head, (GQueue *it), (it))
WRAP_ACCESS(write, void, g_queue_unlink, (GQueue *it, GList *link), (it, link))

WRAP_ACCESS(write, GArray *, g_array_append_vals, (GArray *it, const void *items, guint count),
            (it, items, count))
WRAP_ACCESS(write, GArray *, g_array_set_size, (GArray *it, guint count), (it, count))
WRAP_ACCESS(write, void, g_ptr_array_add, (GPtrArray *it, void *item), (it, item))
WRAP_ACCESS(write, void, g_ptr_array_insert, (GPtrArray *it, int at, void *item), (it, at, item))
WRAP_ACCESS(write, void *, g_ptr_array_remove_index, (GPtrArray *it, guint at), (it, at))
/* clang-format on */
