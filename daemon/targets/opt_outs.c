#include "targets/opt_outs.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"

/* It has a pod's key on each line, the oldest first. */
#define FILE_NAME "opted-out-pods"
/* Those that were deleted while no daemon ran stay until newer ones push them out. */
#define MAX_KEYS 2048

struct OptOuts {
    char *path;
    GMutex lock;
    GHashTable *keys;
    GPtrArray *order; /* owns them */
    bool has_warned;
};

static void drop(OptOuts *list, char *own_key)
{
    g_hash_table_remove(list->keys, own_key);
    g_ptr_array_remove(list->order, own_key);
}

/* Returns whether that is a change. */
static bool change(OptOuts *list, const char *key, bool opts_out)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&list->lock);
    char *own_key = g_hash_table_lookup(list->keys, key);
    if (opts_out == (own_key != NULL))
        return false;
    if (own_key || list->order->len == MAX_KEYS)
        drop(list, own_key ?: list->order->pdata[0]);
    if (opts_out) {
        g_ptr_array_add(list->order, own_key = g_strdup(key));
        g_hash_table_add(list->keys, own_key);
    }
    return true;
}

OptOuts *opt_outs_open(const char *folder)
{
    OptOuts *list = g_new0(OptOuts, 1);
    list->path = folder ? g_build_filename(folder, FILE_NAME, NULL) : NULL;
    list->keys = g_hash_table_new(g_str_hash, g_str_equal);
    list->order = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = folder ? file_read(list->path, MIB, NULL, NULL) : NULL;
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    for (char **line = lines; *line; line++)
        change(list, *line, **line);
    return list;
}

void opt_outs_free(OptOuts *list)
{
    g_hash_table_unref(list->keys);
    g_ptr_array_unref(list->order);
    g_free(list->path);
    g_free(list);
}

bool opt_outs_include(OptOuts *list, const char *key)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&list->lock);
    return g_hash_table_contains(list->keys, key);
}

void opt_outs_set(OptOuts *list, const char *key, bool opts_out)
{
    if (!change(list, key, opts_out) || !list->path)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < list->order->len; i++)
        g_string_append_printf(text, "%s\n", (char *)list->order->pdata[i]);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(list->path, text->str, -1, &error) && !list->has_warned)
        g_warning("cannot keep the list of pods that opt out: %s", error->message);
    list->has_warned = error;
}
