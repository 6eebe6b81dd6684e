#include "capture/drain.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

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
    Intake *intake;
    uint64_t drains, spilled_entries;
};

#define LOCK(drain) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(drain)->lock)

static void read_messages(Drain *drain)
{
    sampler_read_messages(drain->tables->sampler, intake_take_message, drain->intake);
}

/* With the swap lock held. The ticks of the emptied slot go to `owner`. */
static void swap_and_drain(Drain *drain, CountHandler take, Segment *owner)
{
    sampler_swap(drain->tables->sampler, drain->intake->open->epoch);
    LOCK(drain);
    read_messages(drain);
    sampler_drain(drain->tables->sampler, take, drain->intake, owner->taken);
    drain->intake->new_keys = 0;
    drain->drains++;
}

/* Returns whether the kernel's counts need draining. */
static bool take_news(Drain *drain, bool tables_changed)
{
    LOCK(drain);
    read_messages(drain);
    if (tables_changed)
        held_stacks_advance(drain->intake->held);
    g_cond_broadcast(&drain->held_have_moved);
    if (intake_is_crowded(drain->intake))
        drain->on_crowded(drain->context);
    return intake_counts_are_filling(drain->intake);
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
            swap_and_drain(drain, intake_take_count, drain->intake->open);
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
    drain->intake = intake_new(tables, spill_dir);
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
    intake_free(drain->intake);
    g_free(drain);
}

/* With the swap lock held. A host may have more waiting threads than the kernel's map has room. */
static void make_room_for_waits(void *context)
{
    Drain *drain = context;
    if (take_news(drain, false))
        swap_and_drain(drain, intake_take_late_count, drain->intake->open);
}

static void drain_closing_epoch(Drain *drain)
{
    g_autoptr(GMutexLocker) swapping = g_mutex_locker_new(&drain->swap_lock);
    Intake *intake = drain->intake;
    g_mutex_lock(&drain->lock);
    intake_begin_closing(intake);
    g_mutex_unlock(&drain->lock);

    swap_and_drain(drain, intake_take_closing_count, intake->closing);
    if (sampler_count_open_waits(drain->tables->sampler, make_room_for_waits, drain))
        swap_and_drain(drain, intake_take_late_count, intake->open);
}

/* With the lock held. */
static void settle_held_stacks(Drain *drain)
{
    HeldStacks *held = drain->intake->held;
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

Segment *drain_end_epoch(Drain *drain)
{
    drain_closing_epoch(drain);
    LOCK(drain);
    settle_held_stacks(drain);
    Segment *segment = intake_finish_closing(drain->intake);
    drain->spilled_entries += counter_use(segment->counts).spilled_entries;
    return segment;
}

void drain_recycle(Drain *drain, Segment *segment)
{
    LOCK(drain);
    intake_recycle(drain->intake, segment);
}

void drain_close_unused_files(Drain *drain)
{
    take_news(drain, false);
    jit_close_unused(drain->tables->jit);
    if (!files_begin_closing(drain->tables->files))
        return;
    sampler_wait(drain->tables->sampler);
    take_news(drain, false);
    files_finish_closing(drain->tables->files);
}

DrainUse drain_use(Drain *drain)
{
    LOCK(drain);
    const Segment *open = drain->intake->open;
    CounterUse counter = counter_use(open->counts);
    return (DrainUse){
        .drains = drain->drains,
        .spilled_entries = drain->spilled_entries + counter.spilled_entries,
        .store_bytes = stack_store_bytes(open->stacks),
        .counter_bytes = counter.used_bytes,
        .spill_bytes = counter.spilled_bytes,
        .held_bytes = held_stacks_bytes(drain->intake->held),
        .is_crowded = intake_is_crowded(drain->intake),
    };
}
