#include "capture/housekeeper.h"

#include "base/units.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_S)
#define NEVER INT64_MAX

struct Housekeeper {
    Chores chores;
    GThread *thread;
    GMutex lock;
    GCond changed;
    /* On GLib's monotonic clock. */
    int64_t interval_us, end_epoch_us, close_files_us;
    bool stopping;
};

#define LOCK(housekeeper) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(housekeeper)->lock)

typedef void (*Chore)(void *context);

static Chore wait_for_chore(Housekeeper *housekeeper)
{
    LOCK(housekeeper);
    while (!housekeeper->stopping) {
        bool closing_is_first = housekeeper->close_files_us < housekeeper->end_epoch_us;
        int64_t *due = closing_is_first ? &housekeeper->close_files_us : &housekeeper->end_epoch_us;
        if (g_get_monotonic_time() >= *due) {
            *due = NEVER;
            return closing_is_first ? housekeeper->chores.close_files
                                    : housekeeper->chores.end_epoch;
        }
        g_cond_wait_until(&housekeeper->changed, &housekeeper->lock, *due);
    }
    return NULL;
}

static void *run(void *data)
{
    Housekeeper *housekeeper = data;
    for (Chore chore; (chore = wait_for_chore(housekeeper));)
        chore(housekeeper->chores.context);
    return NULL;
}

Housekeeper *housekeeper_new(const Chores *chores)
{
    Housekeeper *housekeeper = g_new0(Housekeeper, 1);
    housekeeper->chores = *chores;
    housekeeper->end_epoch_us = housekeeper->close_files_us = NEVER;
    housekeeper->thread = g_thread_new("housekeeper", run, housekeeper);
    return housekeeper;
}

void housekeeper_stop(Housekeeper *housekeeper)
{
    g_mutex_lock(&housekeeper->lock);
    housekeeper->stopping = true;
    g_cond_signal(&housekeeper->changed);
    g_mutex_unlock(&housekeeper->lock);
    g_thread_join(housekeeper->thread);
}

void housekeeper_free(Housekeeper *housekeeper)
{
    g_free(housekeeper);
}

/* Late enough that the end of a window comes first. */
static void plan_next_epoch(Housekeeper *housekeeper)
{
    housekeeper->end_epoch_us = g_get_monotonic_time() + housekeeper->interval_us / 4 * 5;
    g_cond_signal(&housekeeper->changed);
}

void housekeeper_set_interval(Housekeeper *housekeeper, int64_t interval_ns)
{
    LOCK(housekeeper);
    housekeeper->interval_us = (interval_ns ?: DEFAULT_INTERVAL_NS) / NS_PER_US;
    plan_next_epoch(housekeeper);
}

void housekeeper_note_crowded(Housekeeper *housekeeper)
{
    LOCK(housekeeper);
    housekeeper->end_epoch_us = 0;
    g_cond_signal(&housekeeper->changed);
}

void housekeeper_note_epoch_ended(Housekeeper *housekeeper)
{
    LOCK(housekeeper);
    housekeeper->close_files_us =
        MIN(housekeeper->close_files_us, g_get_monotonic_time() + housekeeper->interval_us / 2);
    plan_next_epoch(housekeeper);
}
