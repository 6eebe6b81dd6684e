#include "capture/naming/profile_builder.h"

#include <malloc.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/naming/named_samples.h"
#include "profile/order.h"
#include "profile/thin.h"

/* Room is checked after each sample and every few frames, so this much is kept for the next. */
#define SLACK_BYTES (256 * KIB)
/* A guess, for how many frames to ask about at once. */
#define BYTES_PER_NEW_FRAME 256
/* Thinning leaves this part of the room in use. */
#define THINNED_SHARE 0.5
/* With the names that outlast it, at most this part. */
#define NAMES_KEPT_SHARE 0.625
/* It comes before a run that would have less than the rest of this. */
#define TIGHT_SHARE 0.94
/* A capture pays in advance for a thinned copy of one part in this. */
#define PAID_COPY_SHARE 8

struct ProfileBuilder {
    enum stream stream;
    size_t max_work_bytes;
    struct stream_settings settings;
    int64_t began_ns;  /* monotonic */
    Profile *profile;  /* its lease covers the next two as well */
    FrameNames *names; /* with the ids of `profile`; or NULL */
    TaskLabels tasks;
};

static Account account_of(const ProfileBuilder *builder)
{
    return builder->stream == STREAM_CONTINUOUS ? ACCOUNT_WINDOWS : ACCOUNT_CAPTURE;
}

static void add_columns(ProfileBuilder *builder)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        for (size_t i = 0; builder->settings.spells[kind] && i < KINDS[kind].column_count; i++)
            profile_match_column(builder->profile, &KINDS[kind].columns[i]);
}

static void begin_profile(ProfileBuilder *builder, int64_t began_ns)
{
    builder->began_ns = began_ns;
    builder->profile = profile_new(NULL, 0);
    profile_lease(builder->profile)->account = account_of(builder);
    add_columns(builder);
}

ProfileBuilder *builder_new(enum stream stream, size_t max_work_bytes,
                            struct stream_settings settings)
{
    ProfileBuilder *builder = g_new(ProfileBuilder, 1);
    *builder = (ProfileBuilder){stream, max_work_bytes, settings, .tasks = task_labels_make()};
    begin_profile(builder, monotonic_ns());
    return builder;
}

void builder_free(ProfileBuilder *builder)
{
    if (!builder)
        return;
    frame_names_free(builder->names);
    task_labels_clear(&builder->tasks);
    profile_free(builder->profile);
    g_free(builder);
}

/* The new one takes over the lease. */
static void replace_profile(ProfileBuilder *builder, Profile *next)
{
    *profile_lease(next) = *profile_lease(builder->profile);
    profile_lease(builder->profile)->bytes = 0;
    profile_free(builder->profile);
    builder->profile = next;
}

void builder_configure(ProfileBuilder *builder, struct stream_settings settings)
{
    builder->settings = settings;
    add_columns(builder);
}

void builder_note_left_out(ProfileBuilder *builder, const CpuSet *cpus)
{
    cpu_set_merge(&profile_info(builder->profile)->left_out, cpus);
}

/* A window must be thinned and stored whatever else goes on, so it pays for that in advance. A
 * capture waits its turn to be sent, and pays only for the harshest thinning. */
static size_t profile_price(const ProfileBuilder *builder)
{
    Footprint footprint = profile_footprint(builder->profile);
    size_t held = footprint_held_bytes(&footprint);
    return builder->stream == STREAM_CONTINUOUS
               ? footprint_work_bytes(&footprint)
               : held + footprint_scratch_bytes(&footprint) + held / PAID_COPY_SHARE;
}

/* What it will ask of ACCOUNT_WORK: to be read from the history, or to be thinned and sent. */
static size_t later_work(const ProfileBuilder *builder)
{
    size_t held = builder->stream == STREAM_CONTINUOUS ? 0 : profile_bytes(builder->profile);
    return profile_work_bytes(builder->profile) - held + SLACK_BYTES;
}

static size_t price(const ProfileBuilder *builder)
{
    return profile_price(builder) + task_labels_bytes(&builder->tasks) +
           (builder->names ? frame_names_bytes(builder->names) : 0) + SLACK_BYTES;
}

/* How much the lease could grow. A window may use what is kept for the tables that cannot wait. */
static size_t room_to_grow(const ProfileBuilder *builder)
{
    return builder->stream == STREAM_CONTINUOUS ? memory_room(ACCOUNT_WINDOWS)
                                                : memory_to_spare(ACCOUNT_CAPTURE);
}

/* Unwind tables in use matter more than the rarest stacks, so they give way only to the floor. */
static bool afford(ProfileBuilder *builder, size_t bytes)
{
    Lease *lease = profile_lease(builder->profile);
    if (bytes <= lease->bytes)
        return true;
    bytes += SLACK_BYTES;
    if (memory_leased(lease->account) - lease->bytes + bytes <= memory_floor(lease->account))
        return lease_await(lease, bytes, bytes, 0);
    memory_make_room(lease->account, bytes - lease->bytes, false);
    return bytes - lease->bytes <= room_to_grow(builder) && lease_resize(lease, bytes);
}

static bool has_room(void *context)
{
    ProfileBuilder *builder = context;
    return later_work(builder) <= builder->max_work_bytes && afford(builder, price(builder));
}

/* The part of its room that the profile takes. */
static double fullness(const ProfileBuilder *builder)
{
    size_t room = profile_lease(builder->profile)->bytes + room_to_grow(builder);
    return MAX((double)(price(builder) + SLACK_BYTES) / (double)MAX(room, 1),
               (double)later_work(builder) / (double)builder->max_work_bytes);
}

/* Never waits, since no epoch can end meanwhile: while jobs hold the memory, it keeps less. */
static Profile *thin_capture(const Profile *profile, double keep, FrameId **new_ids)
{
    Footprint footprint = profile_footprint(profile);
    size_t held = footprint_held_bytes(&footprint), paid = held / PAID_COPY_SHARE;
    size_t wanted = MAX((size_t)((double)held * MIN(keep, 1)), paid) - paid;
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    lease_take(&work, wanted);
    return profile_thinned_mapping(profile, footprint_held_bytes, paid + work.bytes, new_ids);
}

static Profile *thin_window(const Profile *profile, double keep, FrameId **new_ids)
{
    return profile_thinned_mapping(profile, footprint_work_bytes,
                                   profile_share_of_work(profile, keep), new_ids);
}

/* Frees frames that no stack uses, and stacks only if that is not enough. Every id changes. The
 * names of the frames that stay are kept, unless room is still short, since the next stacks have
 * mostly the same. Returns whether there is room again. */
static bool make_room(ProfileBuilder *builder)
{
    g_autoptr(FrameNames) names = g_steal_pointer(&builder->names);
    double keep = THINNED_SHARE / fullness(builder);
    g_autofree FrameId *new_ids = NULL;
    replace_profile(builder, builder->stream == STREAM_CONTINUOUS
                                 ? thin_window(builder->profile, keep, &new_ids)
                                 : thin_capture(builder->profile, keep, &new_ids));
    task_labels_keep(&builder->tasks, builder->profile);
    builder->names = names && new_ids ? frame_names_moved(names, new_ids) : NULL;
    g_clear_pointer(&names, frame_names_free);
    g_clear_pointer(&new_ids, g_free);
    if (fullness(builder) > NAMES_KEPT_SHARE)
        g_clear_pointer(&builder->names, frame_names_free);
    malloc_trim(0);
    return has_room(builder);
}

/* A run of an epoch's counts, by their place in its visit. */
typedef struct {
    ProfileBuilder *builder;
    RawEpoch *raw;
    const NameSources *sources;
    Ledger *ledger;
    SampleNamer *namer;
    size_t first, end; /* a visitor that must stop moves the end */
    size_t next;
    size_t max_new_frames;
} Run;

static bool is_in_run(Run *run)
{
    size_t place = run->next++;
    return place >= run->first && place < run->end;
}

static void visit_run(Run *run, CountVisitor visit)
{
    run->next = 0;
    raw_epoch_visit(run->raw, run->builder->stream, visit, run);
    run->end = MIN(run->end, run->next);
}

static void note_sample(const struct count_key *key, Tally tally G_GNUC_UNUSED, void *context)
{
    Run *run = context;
    if (is_in_run(run))
        runtimes_note_stack(run->sources->tables->runtimes,
                            stack_store_find(run->raw->stacks, key->user_stack), key);
}

static void want_sample(const struct count_key *key, Tally tally G_GNUC_UNUSED, void *context)
{
    Run *run = context;
    if (!is_in_run(run))
        return;
    sample_namer_want(run->namer, key);
    if (frame_names_wanted(run->builder->names) > run->max_new_frames || !has_room(run->builder))
        run->end = run->next;
}

static void add_sample(const struct count_key *key, Tally tally, void *context)
{
    Run *run = context;
    if (!is_in_run(run))
        return;
    sample_namer_add(run->namer, key, tally);
    if (!has_room(run->builder))
        run->end = run->next;
}

static void add_overflow(const struct count_key *key, Tally tally, void *context)
{
    Run *run = context;
    if (is_in_run(run))
        sample_namer_add_overflow(run->namer, key, tally, has_room(run->builder));
}

static SampleNamer make_namer(const Run *run)
{
    ProfileBuilder *builder = run->builder;
    SampleNamer namer = {run->sources->tables, run->raw,       builder->stream,
                         builder->profile,     builder->names, &builder->tasks,
                         .ledger = run->ledger};
    sample_namer_init(&namer);
    return namer;
}

/* Adds as much of the run as fits, and moves its end there. Returns false, having added none, if
 * the names of its frames do not fit. */
static bool name_run(Run *run)
{
    ProfileBuilder *builder = run->builder;
    if (!builder->names || !frame_names_are_reusable(builder->names)) {
        frame_names_free(builder->names);
        builder->names = frame_names_new(run->sources);
    }
    g_auto(SampleNamer) namer = make_namer(run);
    run->namer = &namer;
    double taken = fullness(builder);
    run->max_new_frames =
        (size_t)((double)price(builder) / taken * MAX(1 - taken, 0)) / 2 / BYTES_PER_NEW_FRAME;
    if (runtimes_begin_pass(run->sources->tables->runtimes))
        visit_run(run, note_sample);
    visit_run(run, want_sample);
    bool is_named = frame_names_resolve(builder->names, builder->profile, has_room, builder);
    if (is_named)
        visit_run(run, add_sample);
    frame_names_end_pass(builder->names);
    if (!is_named)
        g_clear_pointer(&builder->names, frame_names_free);
    runtimes_end_pass(run->sources->tables->runtimes);
    run->namer = NULL;
    return is_named;
}

static void count_as_overflow(Run *run)
{
    g_auto(SampleNamer) namer = make_namer(run);
    run->namer = &namer;
    visit_run(run, add_overflow);
    run->namer = NULL;
}

/* An epoch is nearly always one run. One that does not fit goes in several, with thinning between
 * them; only a stack whose names alone are too many for a thinned profile is lost. */
void builder_add(ProfileBuilder *builder, RawEpoch *raw, const NameSources *sources, Ledger *ledger)
{
    ledger->taken += raw->taken[builder->stream];
    if (!raw_epoch_has_counts(raw, builder->stream))
        return;

    Run run = {builder, raw, sources, ledger, .next = SIZE_MAX};
    bool is_named = true;
    for (size_t length = SIZE_MAX / 4; run.first < run.next;) {
        bool is_tight = !is_named || !has_room(builder) || fullness(builder) > TIGHT_SHARE;
        bool can_go_on = !is_tight || make_room(builder);
        run.end = can_go_on ? run.first + length : SIZE_MAX;
        is_named = can_go_on && name_run(&run);
        size_t tried = run.end - run.first;
        if (!is_named && (!can_go_on || (is_tight && tried == 1))) {
            g_clear_pointer(&builder->names, frame_names_free);
            count_as_overflow(&run);
        } else if (!is_named) {
            length = MAX(tried / 2, 1);
            continue;
        }
        length = 4 * MAX(tried, 1);
        run.first = run.end;
    }
    Lease *lease = profile_lease(builder->profile);
    lease_resize(lease, MIN(lease->bytes, price(builder)));
}

/* The wall clock may have been stepped, so the start is counted back from now. */
static Profile *stamp(const ProfileBuilder *builder, Profile *profile, int64_t end_ns)
{
    ProfileInfo *info = profile_info(profile);
    info->start_ns = realtime_ns() - (monotonic_ns() - builder->began_ns);
    info->duration_ns = end_ns - builder->began_ns;
    info->period_ns = builder->settings.period_ns;
    gethostname(info->hostname, sizeof(info->hostname) - 1);
    return profile;
}

/* The original's lease covers the making of the copy. */
Profile *builder_copy(const ProfileBuilder *builder, int64_t end_ns)
{
    size_t bytes = profile_bytes(builder->profile);
    Lease lease = {account_of(builder), 0};
    lease_take(&lease, bytes);
    Profile *copy = profile_thinned(builder->profile, (double)lease.bytes / (double)bytes);
    *profile_lease(copy) = lease;
    return stamp(builder, copy, end_ns);
}

Profile *builder_take(ProfileBuilder *builder, int64_t end_ns)
{
    Profile *profile = stamp(builder, builder->profile, end_ns);
    g_clear_pointer(&builder->names, frame_names_free);
    profile_sort_stacks(profile);
    begin_profile(builder, end_ns);
    return profile;
}

size_t builder_bytes(const ProfileBuilder *builder)
{
    return profile_bytes(builder->profile);
}
