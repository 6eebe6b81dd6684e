#include "capture/naming/troubles.h"

#define MAX_TROUBLES 128

static void clear_trouble(void *data)
{
    Trouble *trouble = data;
    g_free(trouble->path);
    g_free(trouble->reason);
}

GArray *troubles_new(void)
{
    GArray *troubles = g_array_new(FALSE, FALSE, sizeof(Trouble));
    g_array_set_clear_func(troubles, clear_trouble);
    return troubles;
}

GArray *troubles_copy(const GArray *troubles)
{
    GArray *copy = g_array_append_vals(troubles_new(), troubles->data, troubles->len);
    for (guint i = 0; i < copy->len; i++) {
        Trouble *trouble = &g_array_index(copy, Trouble, i);
        trouble->path = g_strdup(trouble->path);
        trouble->reason = g_strdup(trouble->reason);
    }
    return copy;
}

static int costliest_first(const void *a, const void *b)
{
    const Trouble *x = a, *y = b;
    uint64_t x_cost = x->unnamed + x->incomplete, y_cost = y->unnamed + y->incomplete;
    return (x_cost < y_cost) - (x_cost > y_cost);
}

void troubles_add(GArray *troubles, const char *path, const char *reason, uint64_t unnamed,
                  uint64_t incomplete)
{
    Trouble sum = {g_strdup(path), g_strdup(reason), unnamed, incomplete};
    for (guint i = 0; i < troubles->len; i++) {
        const Trouble *before = &g_array_index(troubles, Trouble, i);
        if (g_str_equal(before->path, path) && g_str_equal(before->reason, reason)) {
            sum.unnamed += before->unnamed;
            sum.incomplete += before->incomplete;
            g_array_remove_index(troubles, i);
            break;
        }
    }
    if (troubles->len == MAX_TROUBLES)
        g_array_remove_index(troubles, MAX_TROUBLES - 1);
    g_array_append_val(troubles, sum);
    g_array_sort(troubles, costliest_first);
}
