#include "push/schedule.h"

#include "base/units.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_DOUBLINGS 20
/* A window that keeps failing waits longer than the whole queue does, so that others get a turn. */
#define WINDOW_BACKOFF_FACTOR 4

Delivery *delivery_new(const WindowName *name, Receipts *receipts)
{
    Delivery *delivery = g_new(Delivery, 1);
    *delivery = (Delivery){.name = *name, .receipts = receipts};
    return delivery;
}

void delivery_free(void *data)
{
    Delivery *delivery = data;
    receipts_free(delivery->receipts);
    profile_free(delivery->window);
    g_free(delivery);
}

void schedule_init(Schedule *schedule)
{
    *schedule = (Schedule){.deliveries = g_ptr_array_new_with_free_func(delivery_free)};
}

void schedule_clear(Schedule *schedule)
{
    g_ptr_array_unref(schedule->deliveries);
}

static bool is_fresh(const Delivery *delivery, int64_t now_ns)
{
    return now_ns < delivery->fresh_until_ns;
}

/* The newest fresh window first. Then the backlog: the least tried, and of those the nearest to
 * its expiry. */
static bool goes_before(const Delivery *newer, const Delivery *older, int64_t now_ns)
{
    return is_fresh(newer, now_ns) || (!is_fresh(older, now_ns) && newer->rounds < older->rounds);
}

Delivery *schedule_next(const Schedule *schedule, int64_t now_ns, int64_t *wake_ns)
{
    Delivery *best = NULL;
    *wake_ns = NEVER;
    for (guint i = 0; i < schedule->deliveries->len; i++) {
        Delivery *delivery = schedule->deliveries->pdata[i];
        int64_t due_ns = MAX(delivery->due_ns, schedule->paused_until_ns);
        if (!is_fresh(delivery, now_ns))
            due_ns = MAX(due_ns, schedule->paced_until_ns);
        *wake_ns = MIN(*wake_ns, due_ns);
        if (due_ns <= now_ns && (!best || goes_before(delivery, best, now_ns)))
            best = delivery;
    }
    return best;
}

/* Doubles up to the limit. The jitter keeps hosts that failed together from retrying together. */
static int64_t backoff_ns(unsigned earlier_failures, int64_t max_ns)
{
    int64_t ceiling_ns = MIN(FIRST_BACKOFF_NS << MIN(earlier_failures, MAX_DOUBLINGS), max_ns);
    return ceiling_ns * g_random_double_range(0.5, 1);
}

void schedule_answered(Schedule *schedule, int64_t now_ns, int64_t cost_ns)
{
    schedule->failures = 0;
    /* Fresh windows use up the rate too, but their debt is capped, or the backlog could starve. */
    int64_t from_ns = CLAMP(schedule->paced_until_ns, now_ns, now_ns + NS_PER_S);
    schedule->paced_until_ns = from_ns + cost_ns;
}

void schedule_failed(Schedule *schedule, const Delivery *delivery, int64_t now_ns,
                     int64_t retry_after_ns, int64_t max_backoff_ns)
{
    int64_t until_ns = now_ns + retry_after_ns + backoff_ns(schedule->failures++, max_backoff_ns);
    if (retry_after_ns || is_fresh(delivery, now_ns))
        schedule->paused_until_ns = until_ns;
    else
        schedule->paced_until_ns = until_ns;
}

void schedule_hold(Delivery *delivery, int64_t now_ns, int64_t wait_ns, int64_t retry_ns)
{
    delivery->fresh_until_ns = 0;
    delivery->due_ns = now_ns + MIN(MAX(wait_ns, FIRST_BACKOFF_NS), retry_ns);
}

void schedule_defer(Delivery *delivery, int64_t now_ns, int64_t max_backoff_ns)
{
    delivery->fresh_until_ns = 0;
    delivery->due_ns =
        now_ns + WINDOW_BACKOFF_FACTOR * backoff_ns(delivery->rounds++, max_backoff_ns);
}
