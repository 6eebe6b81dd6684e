/* The thread that drives the sender, and what other threads hand to it and read from it. */
#include "push/pusher.h"

#include "history/outbox.h"
#include "push/places.h"
#include "push/sender.h"

/* For answers that are on their way at exit. Without them, the next start repeats the requests. */
#define GRACE_US G_USEC_PER_SEC

struct Pusher {
    History *history;
    Sender *sender; /* the thread's alone */
    GThread *thread;
    atomic_bool stopping, cancelled;

    GMutex lock; /* guards the rest; never held while the history or the server is called */
    GCond changed, progressed;
    Settings *settings;   /* the latest */
    bool is_reconfigured; /* the sender has earlier ones */
    Places *places;
    unsigned other_services;
    GQueue arrivals; /* Delivery */
    bool hurry, stopped;
    PushStats stats;
    size_t sender_bytes;
};

static unsigned count_others(const char *marks)
{
    unsigned count = 0;
    for (; marks && *marks; marks++)
        count += *marks == MARK_OTHER;
    return count;
}

/* What goes as `other` is decided here, once, and the notes keep it for every retry. */
static char *greet_window(const WindowName *name, const Profile *window, void *context)
{
    Pusher *pusher = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    const PushOptions *options = &pusher->settings->options;
    g_autofree char *marks =
        options->url ? places_assign(pusher->places, window, options->max_series) : NULL;
    pusher->other_services = count_others(marks);
    g_autoptr(Target) other = marks ? targets_other(pusher->settings->targets) : NULL;
    Rest rest = other ? (Rest){marks, other->labels, other->label_count} : (Rest){0};
    g_autoptr(GArray) series = options->url ? series_list(window, &rest) : NULL;
    if (!series || !series->len)
        return NULL;

    Delivery *previous = g_queue_peek_tail(&pusher->arrivals);
    if (previous)
        g_clear_pointer(&previous->window, profile_free);

    char *notes = receipts_first_notes(series->len, &rest);
    Delivery *delivery = delivery_new(name, receipts_parse(notes));
    delivery->window = profile_share(window);
    g_queue_push_tail(&pusher->arrivals, delivery);
    pusher->stats.pending += series->len;
    return notes;
}

static bool has_news(const Pusher *pusher)
{
    return pusher->stopping || pusher->is_reconfigured || pusher->arrivals.length || pusher->hurry;
}

/* Hands over to the sender what came during its last step, and takes its figures. */
static void exchange(Pusher *pusher)
{
    if (pusher->is_reconfigured)
        sender_reconfigure(pusher->sender, g_atomic_rc_box_acquire(pusher->settings));
    while (pusher->arrivals.length)
        sender_add_fresh(pusher->sender, g_queue_pop_head(&pusher->arrivals));
    if (pusher->hurry)
        sender_hurry(pusher->sender);
    pusher->is_reconfigured = pusher->hurry = false;

    pusher->stats = sender_stats(pusher->sender);
    pusher->sender_bytes = sender_bytes(pusher->sender);
    g_cond_broadcast(&pusher->progressed);
}

static void wait_for_work(Pusher *pusher, int64_t wake_ns)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    if (!has_news(pusher)) {
        exchange(pusher);
        while (!has_news(pusher) && monotonic_ns() < wake_ns)
            g_cond_wait_until(&pusher->changed, &pusher->lock, wake_ns / NS_PER_US + 1);
    }
    exchange(pusher);
}

static void *run(void *context)
{
    Pusher *pusher = context;
    while (!pusher->stopping)
        wait_for_work(pusher, sender_step(pusher->sender));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    pusher->stopped = true;
    g_cond_broadcast(&pusher->progressed);
    return NULL;
}

Pusher *pusher_new(const PushOptions *options, History *history, GError **error)
{
    Settings *settings = settings_new(options, error);
    if (!settings)
        return NULL;

    Pusher *pusher = g_new0(Pusher, 1);
    pusher->history = history;
    pusher->settings = g_atomic_rc_box_acquire(settings);
    pusher->places = places_new();
    pusher->sender = sender_new(settings, history, &pusher->cancelled);
    pusher->stats = sender_stats(pusher->sender);
    g_mutex_init(&pusher->lock);
    g_cond_init(&pusher->changed);
    g_cond_init(&pusher->progressed);
    outbox_set_greeter(history, greet_window, pusher);
    pusher->thread = g_thread_new("push", run, pusher);
    return pusher;
}

static void stop_thread(Pusher *pusher)
{
    int64_t deadline_us = g_get_monotonic_time() + GRACE_US;
    g_mutex_lock(&pusher->lock);
    pusher->stopping = true;
    g_cond_signal(&pusher->changed);
    while (!pusher->stopped && g_cond_wait_until(&pusher->progressed, &pusher->lock, deadline_us))
        continue;
    g_mutex_unlock(&pusher->lock);
    pusher->cancelled = true;
    g_thread_join(pusher->thread);
}

void pusher_free(Pusher *pusher)
{
    if (!pusher)
        return;
    outbox_set_greeter(pusher->history, NULL, NULL);
    stop_thread(pusher);

    sender_free(pusher->sender);
    settings_unref(pusher->settings);
    g_queue_clear_full(&pusher->arrivals, delivery_free);
    g_array_unref(pusher->places);
    g_cond_clear(&pusher->changed);
    g_cond_clear(&pusher->progressed);
    g_mutex_clear(&pusher->lock);
    g_free(pusher);
}

void pusher_reconfigure(Pusher *pusher, Settings *settings)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    settings_unref(pusher->settings);
    pusher->settings = settings;
    pusher->is_reconfigured = true;
    g_cond_signal(&pusher->changed);
}

void pusher_wake(Pusher *pusher)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    g_cond_signal(&pusher->changed);
}

void pusher_flush(Pusher *pusher, int64_t timeout_ns)
{
    int64_t deadline_us = (monotonic_ns() + timeout_ns) / NS_PER_US;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    pusher->hurry = true;
    g_cond_signal(&pusher->changed);

    uint64_t failures = pusher->stats.failures;
    while (pusher->settings->options.url && pusher->stats.pending &&
           pusher->stats.failures == failures)
        if (!g_cond_wait_until(&pusher->progressed, &pusher->lock, deadline_us))
            return;
}

PushStats pusher_stats(Pusher *pusher)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    PushStats stats = pusher->stats;
    g_strlcpy(stats.url, pusher->settings->options.url ?: "", sizeof stats.url);
    stats.other_services = pusher->other_services;
    return stats;
}

void pusher_report_memory(Pusher *pusher, MemoryReport *report)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pusher->lock);
    const Delivery *newest = g_queue_peek_tail(&pusher->arrivals);
    report->add(report, "push;places", places_bytes(pusher->places));
    report->add(report, "push;windows in hand",
                pusher->sender_bytes + (newest ? profile_bytes(newest->window) : 0));
}
