/* Keeps the history within its room: plan.c says what to do, rewrite.c makes the new file, and this
 * puts it in place. Files are deleted last of all. */
#include "base/fd.h"
#include "base/units.h"
#include "history/history.h"
#include "history/rewrite.h"

/* Reading this many of the largest files keeps up with any host. */
#define LARGEST_FILES_IN_A_CALL 8
/* Some seconds of work, under however high a memory limit. */
#define MAX_EFFORT (512 * MIB)

/* Returns the names of the plan's files in `sources`. A deletion is done at once. */
static Step plan_next(History *history, uint64_t room, GArray *sources)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Plan plan = plan_choose(history, room);
    g_array_set_size(sources, 0);
    for (guint i = 0; plan.step && i < plan.count; i++)
        g_array_append_val(sources, index_at(history, plan.position + i)->name);
    if (plan.step == STEP_DELETE)
        index_delete(history, index_at(history, plan.position));
    return plan.step;
}

static void note_pointless(History *history, const Rewrite *rewrite)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    Window *window = index_find(history, rewrite->sources);
    if (window)
        *(rewrite->step == STEP_THIN ? &window->is_thinnest : &window->is_full) = true;
}

static void replace_sources(History *history, const Rewrite *rewrite)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    for (guint i = 0; i < rewrite->count; i++) {
        Window *source = index_find(history, &rewrite->sources[i]);
        if (window_name_equal(&rewrite->sources[i], &rewrite->name))
            g_ptr_array_remove(history->windows, source);
        else if (source)
            index_delete(history, source);
    }
    guint position = index_seek(history, rewrite->name.last);
    g_ptr_array_insert(history->windows, position,
                       window_new(&rewrite->name, g_bytes_get_size(rewrite->contents)));
    if (position > 0)
        index_at(history, position - 1)->is_full = false;
}

static bool write_result(History *history, const Rewrite *rewrite)
{
    return folder_write(history, &rewrite->name, rewrite->contents, NULL) ||
           (room_free_if_full(history, g_bytes_get_size(rewrite->contents)) &&
            folder_write(history, &rewrite->name, rewrite->contents, NULL));
}

/* False if it has to wait, most likely for a reader. */
static bool take_step(History *history, Step step, const GArray *sources, size_t *effort)
{
    g_auto(Fd) held = folder_hold_alone(history);
    if (held < 0)
        return false;
    g_auto(Rewrite) rewrite = rewrite_run(history, step, (WindowName *)sources->data, sources->len);
    *effort += rewrite.effort;
    if (rewrite.outcome == REWRITE_POINTLESS)
        note_pointless(history, &rewrite);
    if (rewrite.outcome != REWRITE_DONE)
        return rewrite.outcome == REWRITE_POINTLESS;
    if (!write_result(history, &rewrite))
        return false;
    replace_sources(history, &rewrite);
    return true;
}

/* Returns whether all that was due is done. */
static bool take_steps(History *history, uint64_t room)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(WindowName));
    size_t max_effort = LARGEST_FILES_IN_A_CALL *
                        MIN(window_max_read_bytes(), MAX_EFFORT / LARGEST_FILES_IN_A_CALL);
    for (size_t effort = 0; effort < max_effort;) {
        Step step = plan_next(history, room, sources);
        if (!step)
            return true;
        if (step != STEP_DELETE && !take_step(history, step, sources, &effort))
            break;
    }
    return false;
}

/* While steps are left it is enough to grow little, so that a lowered cap deletes nothing. */
static uint64_t with_slack(uint64_t limit)
{
    return limit + limit / 16;
}

static void note_least(uint64_t *least, uint64_t now, uint64_t limit)
{
    *least = now <= limit ? now : MIN(*least, now);
}

bool history_maintain(History *history)
{
    g_autoptr(GMutexLocker) writing = g_mutex_locker_new(&history->write_lock);
    if (history->read_only || history->unwritable)
        return true;

    uint64_t room = room_measure(history);
    bool is_done = take_steps(history, room);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->lock);
    uint64_t windows = index_max_windows();
    uint64_t max_bytes = is_done ? room : with_slack(MAX(room, history->least_bytes));
    uint64_t max_windows = is_done ? windows : with_slack(MAX(windows, history->least_windows));
    while (index_disk_bytes(history) > max_bytes || history->windows->len > max_windows)
        if (!room_delete_oldest(history))
            break;
    note_least(&history->least_bytes, index_disk_bytes(history), room);
    note_least(&history->least_windows, history->windows->len, windows);
    return is_done;
}
