#include "capture/naming/troubles.h"

#define MAX_FILES 64

struct Troubles {
    GMutex lock;
    GArray *files;
};

static void clear_trouble(void *data)
{
    FileTrouble *trouble = data;
    g_free(trouble->path);
    g_free(trouble->reason);
}

static GArray *new_list(void)
{
    GArray *list = g_array_new(false, false, sizeof(FileTrouble));
    g_array_set_clear_func(list, clear_trouble);
    return list;
}

Troubles *troubles_new(void)
{
    Troubles *troubles = g_new0(Troubles, 1);
    troubles->files = new_list();
    return troubles;
}

void troubles_free(Troubles *troubles)
{
    if (!troubles)
        return;
    g_array_unref(troubles->files);
    g_free(troubles);
}

static int costliest_first(const void *a, const void *b)
{
    const FileTrouble *x = a, *y = b;
    uint64_t x_cost = x->unnamed + x->incomplete, y_cost = y->unnamed + y->incomplete;
    return (x_cost < y_cost) - (x_cost > y_cost);
}

void troubles_add(Troubles *troubles, const char *path, const char *reason, uint64_t unnamed,
                  uint64_t incomplete)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&troubles->lock);
    FileTrouble sum = {g_strdup(path), g_strdup(reason), unnamed, incomplete};
    for (guint i = 0; i < troubles->files->len; i++) {
        const FileTrouble *before = &g_array_index(troubles->files, FileTrouble, i);
        if (g_str_equal(before->path, path)) {
            sum.unnamed += before->unnamed;
            sum.incomplete += before->incomplete;
            g_array_remove_index(troubles->files, i);
            break;
        }
    }
    if (troubles->files->len == MAX_FILES)
        g_array_remove_index(troubles->files, MAX_FILES - 1);
    g_array_append_val(troubles->files, sum);
    g_array_sort(troubles->files, costliest_first);
}

GArray *troubles_list(Troubles *troubles)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&troubles->lock);
    GArray *list = new_list();
    for (guint i = 0; i < troubles->files->len; i++) {
        FileTrouble copy = g_array_index(troubles->files, FileTrouble, i);
        copy.path = g_strdup(copy.path);
        copy.reason = g_strdup(copy.reason);
        g_array_append_val(list, copy);
    }
    return list;
}
