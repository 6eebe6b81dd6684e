#include "capture/intake/drain.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "capture/kinds/kinds.h"

/* How long an epoch's end waits for held stacks: for their files to open, and in all while tables
 * are being built, which on a busy host takes many times their CPU time. */
#define OPENING_PATIENCE_US (3 * G_TIME_SPAN_SECOND)
#define BUILDING_PATIENCE_US (18 * G_TIME_SPAN_SECOND)

struct Drain {
    const Tables *tables;
    void (*on_crowded)(void *context);
    void *context;
    GThread *thread;
    _Atomic bool stopping;

    /* A swap takes milliseconds, in which messages must still be read: so it has its own lock,
     * which is taken first. */
    GMutex swap_lock;
    GMutex lock;
    GCond held_have_moved;
    Router *router;
    uint64_t drains, spilled_entries;
};

#define LOCK(drain) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(drain)->lock)

static void read_messages(Drain *drain)
{
    sampler_read_messages(drain->tables->sampler, router_take_message, drain->router);
}

/* With the swap lock held. The ticks of the emptied slot go to `owner`. */
static void swap_and_drain(Drain *drain, CountHandler take, RawEpoch *owner)
{
    sampler_swap(drain->tables->sampler, drain->router->open->epoch);
    LOCK(drain);
    read_messages(drain);
    sampler_drain(drain->tables->sampler, take, drain->router, owner->taken);
    drain->router->new_keys = 0;
    drain->drains++;
}

/* Returns whether the kernel's counts need draining. */
static bool take_news(Drain *drain, bool tables_changed)
{
    LOCK(drain);
    read_messages(drain);
    if (tables_changed)
        held_stacks_advance(drain->router->held);
    g_cond_broadcast(&drain->held_have_moved);
    if (router_is_crowded(drain->router))
        drain->on_crowded(drain->context);
    return router_counts_are_filling(drain->router);
}

static void *run(void *data)
{
    Drain *drain = data;
    struct pollfd sources[] = {{sampler_wake_fd(drain->tables->sampler), POLLIN, 0},
                               {files_change_fd(drain->tables->files), POLLIN, 0}};
    while (!drain->stopping) {
        poll(sources, G_N_ELEMENTS(sources), -1);
        eventfd_t changes;
        bool tables_changed = sources[1].revents && eventfd_read(sources[1].fd, &changes) == 0;
        if (take_news(drain, tables_changed) && g_mutex_trylock(&drain->swap_lock)) {
            swap_and_drain(drain, router_take_count, drain->router->open);
            g_mutex_unlock(&drain->swap_lock);
        }
    }
    return NULL;
}

Drain *drain_new(const Tables *tables, const char *spill_dir, void (*on_crowded)(void *context),
                 void *context)
{
    Drain *drain = g_new0(Drain, 1);
    drain->tables = tables;
    drain->on_crowded = on_crowded;
    drain->context = context;
    drain->router = router_new(tables, spill_dir);
    drain->thread = g_thread_new("drain", run, drain);
    return drain;
}

void drain_free(Drain *drain)
{
    if (!drain)
        return;
    drain->stopping = true;
    eventfd_write(files_change_fd(drain->tables->files), 1);
    g_thread_join(drain->thread);
    router_free(drain->router);
    g_free(drain);
}

/* With the swap lock held. A host may have more waiting threads than the kernel's map has room. */
static void make_room_for_open(void *context)
{
    Drain *drain = context;
    if (take_news(drain, false))
        swap_and_drain(drain, router_take_late_count, drain->router->open);
}

static void take_open_event(const struct count_key *key, const struct count *count, void *context)
{
    Drain *drain = context;
    LOCK(drain);
    router_take_late_count(key, count, drain->router);
}

static void drain_closing_epoch(Drain *drain)
{
    g_autoptr(GMutexLocker) swapping = g_mutex_locker_new(&drain->swap_lock);
    Router *router = drain->router;
    g_mutex_lock(&drain->lock);
    router_begin_closing(router);
    g_mutex_unlock(&drain->lock);

    swap_and_drain(drain, router_take_closing_count, router->closing);
    if (kinds_count_open(drain->tables->sampler,
                         (CatchUp){make_room_for_open, drain, take_open_event}))
        swap_and_drain(drain, router_take_late_count, router->open);
}

/* With the lock held. */
static void settle_held_stacks(Drain *drain)
{
    HeldStacks *held = drain->router->held;
    uint64_t mark = held_stacks_mark(held);
    int64_t began = g_get_monotonic_time(), deadline = began + OPENING_PATIENCE_US;
    while (held_stacks_any_before(held, mark)) {
        if (g_cond_wait_until(&drain->held_have_moved, &drain->lock, deadline))
            continue;
        deadline += OPENING_PATIENCE_US;
        if (deadline > began + BUILDING_PATIENCE_US ||
            !files_have_tables_coming(drain->tables->files))
            break;
    }
    held_stacks_end_before(held, mark);
}

void drain_catch_up(void *context)
{
    Drain *drain = context;
    LOCK(drain);
    read_messages(drain);
    settle_held_stacks(drain);
}

RawEpoch *drain_end_epoch(Drain *drain)
{
    drain_closing_epoch(drain);
    LOCK(drain);
    settle_held_stacks(drain);
    RawEpoch *raw = router_finish_closing(drain->router);
    drain->spilled_entries += counter_use(raw->counts).spilled_entries;
    return raw;
}

void drain_recycle(Drain *drain, RawEpoch *raw)
{
    LOCK(drain);
    router_recycle(drain->router, raw);
}

void drain_close_unused_files(Drain *drain)
{
    take_news(drain, false);
    runtimes_close_unused(drain->tables->runtimes);
    if (!files_begin_closing(drain->tables->files))
        return;
    sampler_wait(drain->tables->sampler);
    take_news(drain, false);
    files_finish_closing(drain->tables->files);
}

DrainUse drain_use(Drain *drain)
{
    LOCK(drain);
    const RawEpoch *open = drain->router->open;
    CounterUse counter = counter_use(open->counts);
    return (DrainUse){
        .drains = drain->drains,
        .spilled_entries = drain->spilled_entries + counter.spilled_entries,
        .store_bytes = stack_store_bytes(open->stacks),
        .counter_bytes = counter.used_bytes,
        .spill_bytes = counter.spilled_bytes,
        .held_bytes = held_stacks_bytes(drain->router->held),
        .is_crowded = router_is_crowded(drain->router),
    };
}
