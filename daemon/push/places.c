#include "push/places.h"

#include <math.h>

#define HALF_LIFE_WINDOWS 10.0
#define FORGOTTEN_AFTER_WINDOWS 40
/* Of equally busy services, sampling makes one look this much heavier than another. */
#define NOISE_FACTOR 2
#define NOISE_SAMPLES 16
/* Services without a place whose weight is remembered. */
#define MAX_WAITING 2048

typedef struct {
    uint64_t key;
    double weight; /* nanoseconds */
    unsigned silent_windows;
    bool has_place;
} Contender;

#define AT(contenders, index) (&g_array_index(contenders, Contender, index))

/* They are the contenders, by key. */
Places *places_new(void)
{
    return g_array_new(false, false, sizeof(Contender));
}

static int by_key(const void *left, const void *right)
{
    const Contender *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int holders_then_heaviest_first(const void *left, const void *right)
{
    const Contender *a = left, *b = right;
    if (a->has_place != b->has_place)
        return b->has_place - a->has_place;
    return a->weight == b->weight ? by_key(a, b) : a->weight > b->weight ? -1 : 1;
}

/* Among the first `count`. */
static Contender *find(GArray *contenders, guint count, uint64_t key)
{
    return count ? bsearch(&(Contender){.key = key}, contenders->data, count, sizeof(Contender),
                           by_key)
                 : NULL;
}

static void weigh(GArray *contenders, const GArray *members)
{
    guint known = contenders->len;
    for (guint i = 0; i < known; i++) {
        AT(contenders, i)->weight *= exp2(-1 / HALF_LIFE_WINDOWS);
        AT(contenders, i)->silent_windows++;
    }
    for (guint i = 0; i < members->len; i++) {
        const Member *member = &g_array_index(members, Member, i);
        Contender *contender = find(contenders, known, member->key);
        if (!contender) {
            g_array_append_vals(contenders, &(Contender){.key = member->key}, 1);
            contender = AT(contenders, contenders->len - 1);
        }
        contender->weight += member->cpu_ns;
        contender->silent_windows = 0;
    }
    for (guint i = contenders->len; i-- > 0;)
        if (AT(contenders, i)->silent_windows >= FORGOTTEN_AFTER_WINDOWS)
            g_array_remove_index_fast(contenders, i);
}

/* Leaves the holders first, and the rest from the heaviest down. */
static void compete(GArray *contenders, guint place_count, double margin)
{
    g_array_sort(contenders, holders_then_heaviest_first);
    guint holders = 0;
    while (holders < MIN(contenders->len, place_count) && AT(contenders, holders)->has_place)
        holders++;
    for (guint i = holders; i < contenders->len; i++)
        AT(contenders, i)->has_place = i < place_count;

    for (guint i = place_count; i < contenders->len && holders > 0; i++) {
        Contender *challenger = AT(contenders, i), *lightest = AT(contenders, holders - 1);
        if (challenger->weight > NOISE_FACTOR * lightest->weight + margin) {
            challenger->has_place = true;
            lightest->has_place = false;
            holders--;
        }
    }
    g_array_sort(contenders, holders_then_heaviest_first);
}

char *places_assign(Places *contenders, const Profile *window, unsigned place_count)
{
    g_autoptr(GArray) members = members_list(window);
    weigh(contenders, members);
    compete(contenders, place_count, NOISE_SAMPLES * (double)profile_read_info(window)->period_ns);
    g_array_set_size(contenders, MIN(contenders->len, place_count + MAX_WAITING));
    g_array_sort(contenders, by_key);

    g_autofree char *marks = g_malloc0(members->len + 1);
    for (guint i = 0; i < members->len; i++) {
        const Contender *contender =
            find(contenders, contenders->len, g_array_index(members, Member, i).key);
        marks[i] = contender && contender->has_place ? MARK_NAMED : MARK_OTHER;
    }
    return strchr(marks, MARK_OTHER) ? g_steal_pointer(&marks) : NULL;
}

size_t places_bytes(const Places *places)
{
    return places->len * sizeof(Contender);
}
