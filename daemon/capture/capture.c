#include <malloc.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/units.h"
#include "capture/capture_private.h"
#include "capture/kinds/kinds.h"
#include "capture/sampler/host.h"
#include "capture/sampler/isolation.h"
#include "capture/setup.h"

/* With the wait for generated code and for the disk, this stays within the unit's watchdog. */
#define EPOCH_END_NS (40 * NS_PER_S)

#define NAMING(capture) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(capture)->naming)

static void update_summary(Capture *capture)
{
    const Stream *continuous = &capture->streams[STREAM_CONTINUOUS];
    Summary summary = {continuous->ledger, .left_out = capture->left_out,
                       .kernel_name_bytes = kernel_names_bytes(capture->sources.kernel),
                       .troubles = troubles_copy(capture->sources.troubles)};
    if (continuous->timers) {
        summary.frequency = NS_PER_S / capture->settings[STREAM_CONTINUOUS].period_ns;
        summary.cpus = timers_cpus(continuous->timers);
    }
    for (int i = 0; i < STREAM_COUNT; i++)
        if (capture->streams[i].builder)
            summary.profile_bytes += builder_bytes(capture->streams[i].builder);

    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&capture->summary_lock);
    g_clear_pointer(&capture->summary.troubles, g_array_unref);
    capture->summary = summary;
}

/* A recording has nobody waiting for the next window. */
static int64_t naming_deadline(const Capture *capture, int64_t began_ns)
{
    return capture->streams[STREAM_CONTINUOUS].builder ? began_ns + EPOCH_END_NS : INT64_MAX;
}

/* CPUs come online, and are isolated, at any time. A profile learns of those that were left out
 * until now, so a window that is about to close does not get those of the next. */
static void place_timers(Capture *capture)
{
    CpuSet left_out = capture->samples_isolated_cpus ? (CpuSet){0} : isolated_cpus();
    for (Stream *stream = capture->streams; stream < capture->streams + STREAM_COUNT; stream++) {
        g_autoptr(GError) error = NULL;
        if (stream->builder)
            builder_note_left_out(stream->builder, &capture->left_out);
        if (stream->timers && !timers_refresh(stream->timers, &left_out, &error))
            g_warning("%s", error->message);
    }
    capture->left_out = left_out;
}

/* Names all that has been sampled, and returns when that was, on the monotonic clock. */
static int64_t end_epoch(Capture *capture)
{
    int64_t end_ns = monotonic_ns();
    RawEpoch *raw = drain_end_epoch(capture->drain);
    services_begin_epoch(capture->tables.services, end_ns);
    symbol_reader_begin_epoch(capture->sources.symbols, naming_deadline(capture, end_ns));
    for (Stream *stream = capture->streams; stream < capture->streams + STREAM_COUNT; stream++)
        if (stream->builder)
            builder_add(stream->builder, raw, &capture->sources, &stream->ledger);
    place_timers(capture);
    drain_recycle(capture->drain, raw);
    /* Its leases are free for others now, so its pages must be. */
    malloc_trim(0);
    update_summary(capture);

    if (capture->on_progress)
        capture->on_progress();
    housekeeper_note_epoch_ended(capture->housekeeper);
    if (drain_use(capture->drain).is_crowded)
        housekeeper_note_crowded(capture->housekeeper);
    return end_ns;
}

static void end_epoch_early(void *context)
{
    Capture *capture = context;
    NAMING(capture);
    end_epoch(capture);
}

static void close_files(void *context)
{
    drain_close_unused_files(((Capture *)context)->drain);
}

static void note_crowded(void *context)
{
    housekeeper_note_crowded(((Capture *)context)->housekeeper);
}

static size_t max_work_bytes(const Capture *capture, enum stream which)
{
    return which == STREAM_CONTINUOUS && capture->max_window_bytes ? capture->max_window_bytes()
                                                                   : memory_floor(ACCOUNT_WORK);
}

static bool set_stream(Capture *capture, enum stream which, struct stream_settings settings,
                       GError **error)
{
    capture->settings[which] = settings;
    return sampler_set_stream(capture->tables.sampler, which, settings, error) &&
           kinds_follow(capture->tables.sampler, capture->settings, error);
}

static bool start_stream(Capture *capture, enum stream which, struct stream_settings settings,
                         GError **error)
{
    Stream *stream = &capture->streams[which];
    place_timers(capture);
    bool is_set = set_stream(capture, which, settings, error);
    if (is_set && !stream->timers && settings.period_ns)
        stream->timers = timers_new(capture->events, capture->tables.sampler, which,
                                    settings.period_ns, &capture->left_out, error);

    /* Last, because the profile's span starts here. */
    if (stream->builder)
        builder_configure(stream->builder, settings);
    else
        stream->builder = builder_new(which, max_work_bytes(capture, which), settings);
    return is_set && (stream->timers || !settings.period_ns);
}

/* Does all that can fail in a change of the running stream, and undoes it on failure. The kinds'
 * hooks come first, since until the old timers stop, each CPU has two. */
static bool prepare_continuous(Capture *capture, struct stream_settings settings, GError **error)
{
    Sampler *sampler = capture->tables.sampler;
    struct stream_settings both[STREAM_COUNT];
    memcpy(both, capture->settings, sizeof(both));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        both[STREAM_CONTINUOUS].spells[kind] |= settings.spells[kind];

    Timers **running = &capture->streams[STREAM_CONTINUOUS].timers, *timers = *running;
    if (!kinds_follow(sampler, both, error) ||
        (settings.period_ns != capture->settings[STREAM_CONTINUOUS].period_ns &&
         !(timers = timers_new(capture->events, sampler, STREAM_CONTINUOUS, settings.period_ns,
                               &capture->left_out, error)))) {
        kinds_follow(sampler, capture->settings, NULL);
        return false;
    }
    if (timers != *running)
        timers_free(*running);
    *running = timers;
    return true;
}

/* A kind that stays on keeps its spell. */
static struct stream_settings plan_stream(Capture *capture, enum stream which, unsigned frequency,
                                          const bool kinds[KIND_COUNT])
{
    struct stream_settings settings = {.period_ns = frequency ? NS_PER_S / frequency : 0};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (KINDS[kind].flag ? kinds[kind] : frequency)
            settings.spells[kind] = capture->settings[which].spells[kind] ?: ++capture->serial;
    return settings;
}

bool capture_reconfigure(Capture *capture, const CaptureOptions *options, GError **error)
{
    if (!kinds_load(capture->tables.sampler, options->kinds, false, error))
        return false;
    NAMING(capture);
    struct stream_settings settings =
        plan_stream(capture, STREAM_CONTINUOUS, options->frequency, options->kinds);
    if (capture->streams[STREAM_CONTINUOUS].builder) {
        /* What was sampled under the old rules is named by them. */
        end_epoch(capture);
        if (options->frequency && !prepare_continuous(capture, settings, error))
            return false;
    }
    capture->samples_isolated_cpus = options->isolated_cpus;
    services_configure(capture->tables.services, options->targets);
    housekeeper_set_interval(capture->housekeeper, options->interval_ns);
    /* Only the first start can still fail, and then there is no capture. */
    bool started = !options->frequency || start_stream(capture, STREAM_CONTINUOUS, settings, error);
    update_summary(capture);
    return started;
}

static void start_parts(Capture *capture, const CaptureOptions *options)
{
    Tables *tables = &capture->tables;
    capture->max_window_bytes = options->max_window_bytes;
    capture->on_progress = options->on_progress;
    setup_tables(tables, &capture->sources, options);
    /* Those folders have one owner, the symbolizer of names. */
    SymbolizerOptions *symbolizer = &capture->symbolizer;
    *symbolizer = setup_symbolizer_options(&tables->budget, options);
    symbolizer->debuginfod_urls = symbolizer->debuginfod_cache = symbolizer->debug_copies = NULL;
    capture->table_loader = table_loader_new(tables->files, tables->rows, symbolizer);

    capture->housekeeper = housekeeper_new(&(Chores){end_epoch_early, close_files, capture});
    capture->drain =
        drain_new(tables, options->spill_dir ?: g_get_tmp_dir(), note_crowded, capture);
}

Capture *capture_new(const CaptureOptions *options, GError **error)
{
    g_autoptr(Capture) capture = g_new0(Capture, 1);
    capture->tables.budget = budget_plan(&options->limits);
    if (!host_require(error) || !(capture->events = perf_events_new(error)) ||
        !(capture->tables.sampler = sampler_new(options->cgroup, options->allow_unsafe_kernel,
                                                &capture->tables.budget, error)) ||
        !budget_enforce(&capture->tables.budget, sampler_map_bytes(capture->tables.sampler), error))
        return NULL;
    drop_start_capabilities();

    start_parts(capture, options);
    g_autoptr(GPtrArray) notes = capture_notes(capture);
    for (guint i = 0; i < notes->len; i++)
        g_warning("%s", (char *)notes->pdata[i]);
    return capture_reconfigure(capture, options, error) ? g_steal_pointer(&capture) : NULL;
}

void capture_free(Capture *capture)
{
    if (!capture)
        return;
    if (capture->housekeeper)
        housekeeper_stop(capture->housekeeper);
    prober_free(capture->prober);
    for (int i = 0; i < STREAM_COUNT; i++) {
        timers_free(capture->streams[i].timers);
        builder_free(capture->streams[i].builder);
    }
    drain_free(capture->drain);
    housekeeper_free(capture->housekeeper);
    table_loader_free(capture->table_loader);
    setup_undo(&capture->tables, &capture->sources);
    perf_events_free(capture->events);
    g_clear_pointer(&capture->summary.troubles, g_array_unref);
    g_free(capture);
}

Profile *capture_take_window(Capture *capture)
{
    NAMING(capture);
    Profile *window = builder_take(capture->streams[STREAM_CONTINUOUS].builder, end_epoch(capture));
    update_summary(capture);
    return window;
}

Profile *capture_peek_window(Capture *capture)
{
    NAMING(capture);
    return builder_copy(capture->streams[STREAM_CONTINUOUS].builder, end_epoch(capture));
}

/* The stream gets the mark first, and counts nothing yet, so that forks inherit it meanwhile. */
static bool mark_processes(Capture *capture, const BurstOptions *options, uint32_t *given,
                           GError **error)
{
    NAMING(capture);
    Sampler *sampler = capture->tables.sampler;
    uint32_t mark = *given = options->pid_count || options->command_pid ? ++capture->serial : 0;
    if (!sampler_set_stream(sampler, STREAM_BURST, (struct stream_settings){.mark = mark}, error))
        return false;
    for (size_t i = 0; i < options->pid_count; i++)
        if (!sampler_mark_process(sampler, options->pids[i], (struct task_note){.mark = mark},
                                  error))
            return false;
    if (options->pid_count && !sampler_mark_descendants(sampler, error))
        return false;
    return !options->command_pid ||
           sampler_mark_process(sampler, options->command_pid,
                                (struct task_note){.mark_at_exec = mark}, error);
}

static Profile *end_burst(Capture *capture, int64_t end_ns, Ledger *ledger)
{
    Stream *burst = &capture->streams[STREAM_BURST];
    g_clear_pointer(&burst->timers, timers_free);
    end_epoch(capture);
    Profile *profile = builder_take(burst->builder, end_ns);
    if (ledger)
        *ledger = burst->ledger;
    builder_free(burst->builder);
    *burst = (Stream){0};
    set_stream(capture, STREAM_BURST, (struct stream_settings){0}, NULL);
    return profile;
}

static void adopt_running(Capture *capture)
{
    kinds_adopt_running(capture->tables.sampler, capture->adopting_kinds,
                        (CatchUp){drain_catch_up, .context = capture->drain});
}

static bool adopts(const BurstOptions *options)
{
    /* A command has not begun yet. */
    return options->pid_count || !options->command_pid;
}

static bool begin_counting(Capture *capture, const BurstOptions *options, uint32_t mark,
                           GError **error)
{
    NAMING(capture);
    /* The open events of an earlier burst, such as waits, went on being counted while it was named.
     */
    if (capture->has_stale_events)
        end_epoch(capture);
    capture->has_stale_events = memchr(options->kinds, true, sizeof(options->kinds));

    capture->ticks_before_burst = sampler_ticks(capture->tables.sampler, STREAM_BURST);
    struct stream_settings settings =
        plan_stream(capture, STREAM_BURST, options->frequency, options->kinds);
    settings.min_weight = options->min_weight;
    settings.mark = mark;
    if (!start_stream(capture, STREAM_BURST, settings, error)) {
        profile_free(end_burst(capture, monotonic_ns(), NULL));
        return false;
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        capture->adopting_kinds[kind] = adopts(options) && options->kinds[kind];
    adopt_running(capture);
    return true;
}

/* Finding where probes go may wait for memory, so no epoch's end waits for that. */
static bool plan_probes(Capture *capture, const BurstOptions *options, GError **error)
{
    return !burst_has_probes(options) ||
           (capture->prober = prober_new(capture->tables.sampler, capture->events,
                                         &capture->symbolizer, options, error));
}

bool capture_start_burst(Capture *capture, const BurstOptions *options, GError **error)
{
    if (!kinds_load(capture->tables.sampler, options->kinds, adopts(options), error))
        return false;
    if (atomic_exchange(&capture->has_burst, true))
        return fail_as(error, ERROR_BUSY, "another capture is running. Try again when it ends.");
    uint32_t mark = 0;
    if (mark_processes(capture, options, &mark, error) && plan_probes(capture, options, error) &&
        begin_counting(capture, options, mark, error)) {
        /* Last, so that they are watched from the start. */
        if (!capture->prober || prober_start(capture->prober, error))
            return true;
        profile_free(capture_finish_burst(capture, NULL));
        return false;
    }
    g_clear_pointer(&capture->prober, prober_free);
    NAMING(capture);
    set_stream(capture, STREAM_BURST, (struct stream_settings){0}, NULL);
    capture->has_burst = false;
    return false;
}

bool capture_tend_burst(Capture *capture)
{
    if (capture->prober && prober_has_remains(capture->prober))
        housekeeper_note_crowded(capture->housekeeper);
    return !capture->prober || prober_watch(capture->prober);
}

uint64_t capture_burst_progress(Capture *capture)
{
    return sampler_ticks(capture->tables.sampler, STREAM_BURST) - capture->ticks_before_burst;
}

static Profile *finish_counting(Capture *capture, int64_t stopped_ns, Ledger *ledger)
{
    NAMING(capture);
    /* A wait that was not sampled gets its stacks as it ends, which for some is too late. */
    adopt_running(capture);
    return end_burst(capture, capture->prober ? stopped_ns : monotonic_ns(), ledger);
}

/* Probes go before all else, since naming takes long. Counting stops before they do, or a call
 * would lose its return, and a block its free. */
Profile *capture_finish_burst(Capture *capture, Ledger *ledger)
{
    int64_t stopped_ns = monotonic_ns();
    g_autoptr(GString) remarks = g_string_new(NULL);
    kinds_stop_burst(capture->tables.sampler, remarks);
    if (capture->prober)
        prober_withdraw(capture->prober, remarks);
    Profile *profile = finish_counting(capture, stopped_ns, ledger);
    g_strlcpy(profile_info(profile)->remarks, remarks->str, sizeof(profile_info(profile)->remarks));
    g_clear_pointer(&capture->prober, prober_free);
    capture->has_burst = false;
    return profile;
}

Targets *capture_targets(Capture *capture)
{
    return services_targets(capture->tables.services);
}
