/* Keeps the history under its cap: old windows are merged and pruned, and deleted last of all.
 *
 * A window's age is the time recorded after it. So a wrong clock cannot make the whole history look
 * old, and the last day before a long shutdown keeps its detail. */
#include "base/fd.h"
#include "history/history_private.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

typedef struct {
    int64_t age_ns;  /* at which windows reach this level */
    int64_t span_ns; /* those that start within one such span of the clock become one file */
} Level;

static const Level LEVELS[] = {
    [1] = {HOUR_NS, MINUTE_NS},
    [2] = {DAY_NS, 15 * MINUTE_NS},
    [3] = {7 * DAY_NS, 4 * HOUR_NS},
};
#define TOP_LEVEL (G_N_ELEMENTS(LEVELS) - 1)

/* Windows as captured are merged sooner, though not in their first minute, while they take more
 * than this or a sixteenth of the cap. It sets how long a dump of an hour takes. */
#define MAX_CAPTURED_BYTES (4 * MIB)
/* A week is 2,016 merged files. The rest of the cap is for windows as captured, and older ones. */
#define FILES_IN_CAP 2560
#define MIN_FILE_BYTES (16 * KIB)
/* A dump of a day reads 1,440 merged files, so this sets how long it takes. */
#define MAX_NODES 4000
#define MIN_NODES 64
/* A merge's sum and each of its windows are pruned past this, which bounds its memory. */
#define MAX_NODES_WHILE_MERGING (10 * MAX_NODES)
#define READS_FOR_EACH_CALL 32

/* Neighbours in the list that become one file of `level`. */
typedef struct {
    guint position, count;
    unsigned level;
} Group;

static Window *window_at(History *history, guint position)
{
    return history->windows->pdata[position];
}

static int64_t duration_of(const Window *window)
{
    return window->name.end_ns - window->name.start_ns;
}

static int64_t recorded_ns(History *history, guint position, guint count)
{
    int64_t total = 0;
    for (guint i = position; i < position + count; i++)
        total += MIN(duration_of(window_at(history, i)), DAY_NS);
    return total;
}

/* The newest window is never merged. */
static bool may_merge(History *history, guint position, unsigned level)
{
    const Window *window = window_at(history, position);
    bool settled = !window->unwritten && !window->notes && !window->has_notes_file;
    return settled && window->name.level <= level && position + 1 < history->windows->len;
}

/* The numbers must leave no gap, because the merged file's name claims all between its ends. */
static Group group_from(History *history, guint position, unsigned level)
{
    Group group = {position, 1, level};
    int64_t span = LEVELS[level].span_ns;
    for (guint i = position + 1; may_merge(history, i, level); i++, group.count++) {
        const WindowName *before = &window_at(history, i - 1)->name;
        const WindowName *next = &window_at(history, i)->name;
        if (next->first != before->last + 1 || next->start_ns / span != before->start_ns / span)
            break;
    }
    return group;
}

/* The oldest group for `level` that has at least `age_ns` recorded after it. */
static bool find_group(History *history, unsigned level, int64_t age_ns, Group *found)
{
    int64_t after_ns = recorded_ns(history, 0, history->windows->len);
    for (guint i = 0; i < history->windows->len;) {
        bool fits = may_merge(history, i, level);
        Group group = fits ? group_from(history, i, level) : (Group){i, 1, level};
        after_ns -= recorded_ns(history, i, group.count);
        if (after_ns < age_ns)
            return false;
        if (fits && (group.count > 1 || window_at(history, i)->name.level < level)) {
            *found = group;
            return true;
        }
        i += group.count;
    }
    return false;
}

static bool is_over_cap(History *history)
{
    return history->windows->len > 1 && index_disk_bytes(history) > history->max_bytes;
}

/* What is older than a week goes before anything younger loses detail early. */
static void delete_beyond_a_week(History *history)
{
    while (is_over_cap(history) &&
           recorded_ns(history, 1, history->windows->len - 1) >= LEVELS[TOP_LEVEL].age_ns &&
           window_at(history, 0)->name.level >= TOP_LEVEL)
        index_delete(history, 0);
}

static bool has_too_much_captured(History *history)
{
    size_t bytes = 0;
    for (guint i = 0; i < history->windows->len; i++)
        bytes += window_at(history, i)->name.level == 0 ? window_at(history, i)->size : 0;
    return bytes > MIN(MAX_CAPTURED_BYTES, history->max_bytes / 16);
}

static bool choose_group(History *history, Group *group)
{
    if (has_too_much_captured(history) && find_group(history, 1, MINUTE_NS, group))
        return true;
    for (unsigned level = 1; level <= TOP_LEVEL; level++)
        if (find_group(history, level, LEVELS[level].age_ns, group))
            return true;

    delete_beyond_a_week(history);
    if (!is_over_cap(history))
        return false;
    for (unsigned level = 1; level <= TOP_LEVEL; level++)
        if (find_group(history, level, 0, group))
            return true;
    return false;
}

/* The names of the next group's windows, or NULL if none is due. */
static GArray *plan_merge(History *history, WindowName *result)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Group group;
    if (!choose_group(history, &group))
        return NULL;

    GArray *sources = g_array_new(false, false, sizeof(WindowName));
    *result = window_at(history, group.position)->name;
    result->level = group.level;
    for (guint i = group.position; i < group.position + group.count; i++) {
        const WindowName *name = &window_at(history, i)->name;
        g_array_append_val(sources, *name);
        result->last = name->last;
        result->start_ns = MIN(result->start_ns, name->start_ns);
        result->end_ns = MAX(result->end_ns, name->end_ns);
    }
    return sources;
}

static void prune(Profile **profile, size_t max_nodes)
{
    if (profile_node_count(*profile) <= max_nodes)
        return;
    g_autoptr(Profile) whole = *profile;
    *profile = profile_pruned(whole, max_nodes);
}

static Profile *sum_windows(History *history, GArray *names)
{
    g_autoptr(Profile) sum = NULL;
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(Profile) window =
            outbox_load(history, &g_array_index(names, WindowName, i), NULL);
        if (!window)
            return NULL;
        prune(&window, MAX_NODES_WHILE_MERGING);
        if (!sum) {
            sum = g_steal_pointer(&window);
            continue;
        }
        if (profile_node_count(sum) > MAX_NODES_WHILE_MERGING)
            prune(&sum, MAX_NODES_WHILE_MERGING / 2);
        profile_merge(sum, window);
    }
    return g_steal_pointer(&sum);
}

/* Prunes until the file fits its share of the cap, or only the services' totals are left. */
static GBytes *encode_within(Profile **profile, size_t max_bytes)
{
    for (size_t nodes = MIN(profile_node_count(*profile), MAX_NODES);;) {
        prune(profile, nodes);
        g_autoptr(GBytes) contents = window_encode(*profile);
        size_t size = g_bytes_get_size(contents);
        if (size <= max_bytes || nodes <= MIN_NODES)
            return g_steal_pointer(&contents);
        nodes = MAX(MIN_NODES, 0.9 * nodes * max_bytes / size);
    }
}

static void replace_sources(History *history, GArray *sources, Window *merged)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = 0; i < sources->len; i++) {
        guint position;
        if (index_find(history, &g_array_index(sources, WindowName, i), &position))
            index_delete(history, position);
    }
    g_ptr_array_insert(history->windows, index_seek(history, merged->name.last), merged);
}

static bool merge(History *history, GArray *sources, const WindowName *result)
{
    g_auto(Fd) held = folder_hold_alone(history);
    if (held < 0)
        return false;
    g_autoptr(Profile) sum = sum_windows(history, sources);
    if (!sum)
        return false;

    size_t max_bytes = MAX(history->max_bytes / FILES_IN_CAP, MIN_FILE_BYTES);
    g_autoptr(GBytes) contents = encode_within(&sum, max_bytes);
    if (!folder_write(history, result, contents, NULL))
        return false;
    replace_sources(history, sources, window_new(result, g_bytes_get_size(contents)));
    return true;
}

/* Settled windows go first, whatever their age: of one that waits, this is the only copy. */
static void delete_oldest(History *history, uint64_t max_bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    while (history->windows->len > 1 && index_disk_bytes(history) > max_bytes) {
        guint position = 0, newest = history->windows->len - 1;
        while (position < newest && window_at(history, position)->notes)
            position++;
        index_delete(history, position < newest ? position : 0);
    }
}

void history_maintain(History *history)
{
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&history->write_lock);
    if (history->read_only || history->unwritable)
        return;

    for (guint reads = 0; reads < READS_FOR_EACH_CALL;) {
        WindowName result;
        g_autoptr(GArray) sources = plan_merge(history, &result);
        if (!sources) {
            delete_oldest(history, history->max_bytes);
            return;
        }
        if (!merge(history, sources, &result)) {
            /* A reader is in the way, most likely, and is worth a short wait but no more. */
            delete_oldest(history, history->max_bytes + history->max_bytes / 16);
            return;
        }
        reads += sources->len;
    }
}
