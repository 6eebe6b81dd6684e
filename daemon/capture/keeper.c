#include "capture/keeper.h"

#include "base/units.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_S)
#define NEVER INT64_MAX

struct Keeper {
    Chores chores;
    GThread *thread;
    GMutex lock;
    GCond changed;
    /* On GLib's monotonic clock. */
    int64_t interval_us, end_epoch_us, close_files_us;
    bool stopping;
};

#define LOCK(keeper) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(keeper)->lock)

typedef void (*Chore)(void *context);

static Chore wait_for_chore(Keeper *keeper)
{
    LOCK(keeper);
    while (!keeper->stopping) {
        bool closing_is_first = keeper->close_files_us < keeper->end_epoch_us;
        int64_t *due = closing_is_first ? &keeper->close_files_us : &keeper->end_epoch_us;
        if (g_get_monotonic_time() >= *due) {
            *due = NEVER;
            return closing_is_first ? keeper->chores.close_files : keeper->chores.end_epoch;
        }
        g_cond_wait_until(&keeper->changed, &keeper->lock, *due);
    }
    return NULL;
}

static void *run(void *data)
{
    Keeper *keeper = data;
    for (Chore chore; (chore = wait_for_chore(keeper));)
        chore(keeper->chores.context);
    return NULL;
}

Keeper *keeper_new(const Chores *chores)
{
    Keeper *keeper = g_new0(Keeper, 1);
    keeper->chores = *chores;
    keeper->end_epoch_us = keeper->close_files_us = NEVER;
    keeper->thread = g_thread_new("keeper", run, keeper);
    return keeper;
}

void keeper_stop(Keeper *keeper)
{
    g_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    g_cond_signal(&keeper->changed);
    g_mutex_unlock(&keeper->lock);
    g_thread_join(keeper->thread);
}

void keeper_free(Keeper *keeper)
{
    g_free(keeper);
}

/* Late enough that the end of a window comes first. */
static void plan_next_epoch(Keeper *keeper)
{
    keeper->end_epoch_us = g_get_monotonic_time() + keeper->interval_us / 4 * 5;
    g_cond_signal(&keeper->changed);
}

void keeper_set_interval(Keeper *keeper, int64_t interval_ns)
{
    LOCK(keeper);
    keeper->interval_us = (interval_ns ?: DEFAULT_INTERVAL_NS) / NS_PER_US;
    plan_next_epoch(keeper);
}

void keeper_note_crowded(Keeper *keeper)
{
    LOCK(keeper);
    keeper->end_epoch_us = 0;
    g_cond_signal(&keeper->changed);
}

void keeper_note_epoch_ended(Keeper *keeper)
{
    LOCK(keeper);
    keeper->close_files_us =
        MIN(keeper->close_files_us, g_get_monotonic_time() + keeper->interval_us / 2);
    plan_next_epoch(keeper);
}
