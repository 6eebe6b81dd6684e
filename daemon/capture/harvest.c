#include "capture/harvest.h"

#include <malloc.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/named_samples.h"
#include "profile/thin.h"

/* Room is checked after each frame and sample, so this much is kept for the next one. */
#define SLACK_BYTES (256 * KIB)
/* A guess, for how many frames to ask about at once. */
#define BYTES_PER_NEW_FRAME 256
/* Thinning leaves this part of the room in use. */
#define THINNED_SHARE 0.5
/* It comes before a run that would have less than the rest of this. */
#define TIGHT_SHARE 0.94
/* A capture pays in advance for a thinned copy of one part in this. */
#define PAID_COPY_SHARE 8

struct Harvest {
    enum stream stream;
    size_t max_work_bytes;
    uint64_t period_ns;
    bool off_cpu;
    int64_t began_ns;  /* monotonic */
    Profile *profile;  /* its lease covers the next two as well */
    FrameNames *names; /* with the ids of `profile`; or NULL */
    TaskLabels tasks;
};

static Account account_of(const Harvest *harvest)
{
    return harvest->stream == STREAM_CONTINUOUS ? ACCOUNT_WINDOWS : ACCOUNT_CAPTURE;
}

static Profile *new_profile(const Harvest *harvest, bool off_cpu)
{
    Profile *profile =
        profile_new(CAPTURE_COLUMNS, off_cpu ? CAPTURE_COLUMN_COUNT : CPU_COLUMN_COUNT);
    profile_lease(profile)->account = account_of(harvest);
    return profile;
}

Harvest *harvest_new(enum stream stream, size_t max_work_bytes, uint64_t period_ns, bool off_cpu)
{
    Harvest *harvest = g_new(Harvest, 1);
    *harvest = (Harvest){stream,  max_work_bytes, period_ns,
                         off_cpu, monotonic_ns(), .tasks = task_labels_make()};
    harvest->profile = new_profile(harvest, off_cpu);
    return harvest;
}

void harvest_free(Harvest *harvest)
{
    if (!harvest)
        return;
    frame_names_free(harvest->names);
    task_labels_clear(&harvest->tasks);
    profile_free(harvest->profile);
    g_free(harvest);
}

/* The new one takes over the lease. */
static void replace_profile(Harvest *harvest, Profile *next)
{
    *profile_lease(next) = *profile_lease(harvest->profile);
    profile_lease(harvest->profile)->bytes = 0;
    profile_free(harvest->profile);
    harvest->profile = next;
    g_clear_pointer(&harvest->names, frame_names_free);
}

void harvest_configure(Harvest *harvest, uint64_t period_ns, bool off_cpu)
{
    if (off_cpu && profile_column_count(harvest->profile) < CAPTURE_COLUMN_COUNT) {
        Profile *wide = new_profile(harvest, true);
        profile_merge(wide, harvest->profile);
        replace_profile(harvest, wide);
    }
    harvest->period_ns = period_ns;
    harvest->off_cpu = off_cpu;
}

/* A window must be thinned and stored whatever else goes on, so it pays for that in advance. A
 * capture waits its turn to be sent, and pays only for the harshest thinning. */
static size_t profile_price(const Harvest *harvest)
{
    Footprint footprint = profile_footprint(harvest->profile);
    size_t held = footprint_held_bytes(&footprint);
    return harvest->stream == STREAM_CONTINUOUS
               ? footprint_work_bytes(&footprint)
               : held + footprint_scratch_bytes(&footprint) + held / PAID_COPY_SHARE;
}

/* What it will ask of ACCOUNT_WORK: to be read from the history, or to be thinned and sent. */
static size_t later_work(const Harvest *harvest)
{
    size_t held = harvest->stream == STREAM_CONTINUOUS ? 0 : profile_bytes(harvest->profile);
    return profile_work_bytes(harvest->profile) - held + SLACK_BYTES;
}

static size_t price(const Harvest *harvest)
{
    return profile_price(harvest) + task_labels_bytes(&harvest->tasks) +
           (harvest->names ? frame_names_bytes(harvest->names) : 0) + SLACK_BYTES;
}

/* How much the lease could grow. A window may use what is kept for the tables that cannot wait. */
static size_t room_to_grow(const Harvest *harvest)
{
    return harvest->stream == STREAM_CONTINUOUS ? memory_room(ACCOUNT_WINDOWS)
                                                : memory_to_spare(ACCOUNT_CAPTURE);
}

/* Unwind tables in use matter more than the rarest stacks, so they give way only to the floor. */
static bool afford(Harvest *harvest, size_t bytes)
{
    Lease *lease = profile_lease(harvest->profile);
    if (bytes <= lease->bytes)
        return true;
    bytes += SLACK_BYTES;
    if (memory_leased(lease->account) - lease->bytes + bytes <= memory_floor(lease->account))
        return lease_await(lease, bytes, bytes, 0);
    memory_make_room(lease->account, bytes - lease->bytes, false);
    return bytes - lease->bytes <= room_to_grow(harvest) && lease_resize(lease, bytes);
}

static bool has_room(void *context)
{
    Harvest *harvest = context;
    return later_work(harvest) <= harvest->max_work_bytes && afford(harvest, price(harvest));
}

/* The part of its room that the profile takes. */
static double fullness(const Harvest *harvest)
{
    size_t room = profile_lease(harvest->profile)->bytes + room_to_grow(harvest);
    return MAX((double)(price(harvest) + SLACK_BYTES) / (double)MAX(room, 1),
               (double)later_work(harvest) / (double)harvest->max_work_bytes);
}

/* Never waits, since no epoch can end meanwhile: while jobs hold the memory, it keeps less. */
static Profile *thin_capture(const Profile *profile, double keep)
{
    Footprint footprint = profile_footprint(profile);
    size_t held = footprint_held_bytes(&footprint), paid = held / PAID_COPY_SHARE;
    size_t wanted = MAX((size_t)((double)held * MIN(keep, 1)), paid) - paid;
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    lease_take(&work, wanted);
    return profile_thinned_by(profile, footprint_held_bytes, paid + work.bytes);
}

/* Frees the names, and frames that no stack uses; and stacks only if that is not enough. Every id
 * changes. Returns whether there is room again. */
static bool make_room(Harvest *harvest)
{
    g_clear_pointer(&harvest->names, frame_names_free);
    double keep = THINNED_SHARE / fullness(harvest);
    replace_profile(harvest, harvest->stream == STREAM_CONTINUOUS
                                 ? profile_thinned(harvest->profile, keep)
                                 : thin_capture(harvest->profile, keep));
    task_labels_keep(&harvest->tasks, harvest->profile);
    malloc_trim(0);
    return has_room(harvest);
}

/* A run of a segment's counts, by their place in its visit. */
typedef struct {
    Harvest *harvest;
    Segment *segment;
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

static void visit_run(Run *run, SegmentVisitor visit)
{
    run->next = 0;
    segment_visit(run->segment, run->harvest->stream, visit, run);
    run->end = MIN(run->end, run->next);
}

static void note_sample(const struct count_key *key, Tally tally G_GNUC_UNUSED, void *context)
{
    Run *run = context;
    if (is_in_run(run))
        frame_names_note(run->harvest->names, run->segment, key);
}

static void want_sample(const struct count_key *key, Tally tally G_GNUC_UNUSED, void *context)
{
    Run *run = context;
    if (!is_in_run(run))
        return;
    sample_namer_want(run->namer, key);
    if (frame_names_wanted(run->harvest->names) > run->max_new_frames || !has_room(run->harvest))
        run->end = run->next;
}

static void add_sample(const struct count_key *key, Tally tally, void *context)
{
    Run *run = context;
    if (!is_in_run(run))
        return;
    sample_namer_add(run->namer, key, tally);
    if (!has_room(run->harvest))
        run->end = run->next;
}

static void add_overflow(const struct count_key *key, Tally tally, void *context)
{
    Run *run = context;
    if (is_in_run(run))
        sample_namer_add_overflow(run->namer, key, tally, has_room(run->harvest));
}

static SampleNamer make_namer(const Run *run)
{
    Harvest *harvest = run->harvest;
    SampleNamer namer = {run->sources->tables, run->segment,   harvest->stream,
                         harvest->profile,     harvest->names, &harvest->tasks,
                         .ledger = run->ledger};
    sample_namer_init(&namer);
    return namer;
}

/* Adds as much of the run as fits, and moves its end there. Returns false, having added none, if
 * the names of its frames do not fit. */
static bool name_run(Run *run)
{
    Harvest *harvest = run->harvest;
    if (!harvest->names || !frame_names_are_reusable(harvest->names)) {
        frame_names_free(harvest->names);
        harvest->names = frame_names_new(run->sources);
    }
    g_auto(SampleNamer) namer = make_namer(run);
    run->namer = &namer;
    double taken = fullness(harvest);
    run->max_new_frames =
        (size_t)((double)price(harvest) / taken * MAX(1 - taken, 0)) / 2 / BYTES_PER_NEW_FRAME;
    if (jit_use(run->sources->tables->jit).processes)
        visit_run(run, note_sample);
    visit_run(run, want_sample);
    bool is_named = frame_names_resolve(harvest->names, harvest->profile, has_room, harvest);
    if (is_named)
        visit_run(run, add_sample);
    frame_names_end_pass(harvest->names);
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
void harvest_add(Harvest *harvest, Segment *segment, const NameSources *sources, Ledger *ledger)
{
    ledger->taken += segment->taken[harvest->stream];
    if (!segment_has_counts(segment, harvest->stream))
        return;

    Run run = {harvest, segment, sources, ledger, .next = SIZE_MAX};
    bool is_named = true;
    for (size_t length = SIZE_MAX / 4; run.first < run.next;) {
        bool is_tight = !is_named || !has_room(harvest) || fullness(harvest) > TIGHT_SHARE;
        bool can_go_on = !is_tight || make_room(harvest);
        run.end = can_go_on ? run.first + length : SIZE_MAX;
        is_named = can_go_on && name_run(&run);
        size_t tried = run.end - run.first;
        if (!is_named && (!can_go_on || (is_tight && tried == 1))) {
            g_clear_pointer(&harvest->names, frame_names_free);
            count_as_overflow(&run);
        } else if (!is_named) {
            length = MAX(tried / 2, 1);
            continue;
        }
        length = 4 * MAX(tried, 1);
        run.first = run.end;
    }
    Lease *lease = profile_lease(harvest->profile);
    lease_resize(lease, MIN(lease->bytes, price(harvest)));
}

/* The wall clock may have been stepped, so the start is counted back from now. */
static Profile *stamp(const Harvest *harvest, Profile *profile, int64_t end_ns)
{
    ProfileInfo *info = profile_info(profile);
    info->start_ns = realtime_ns() - (monotonic_ns() - harvest->began_ns);
    info->duration_ns = end_ns - harvest->began_ns;
    info->period_ns = harvest->period_ns;
    gethostname(info->hostname, sizeof(info->hostname) - 1);
    return profile;
}

/* The original's lease covers the making of the copy. */
Profile *harvest_copy(const Harvest *harvest, int64_t end_ns)
{
    size_t bytes = profile_bytes(harvest->profile);
    Lease lease = {account_of(harvest), 0};
    lease_take(&lease, bytes);
    Profile *copy = profile_thinned(harvest->profile, (double)lease.bytes / (double)bytes);
    *profile_lease(copy) = lease;
    return stamp(harvest, copy, end_ns);
}

Profile *harvest_take(Harvest *harvest, int64_t end_ns)
{
    Profile *profile = stamp(harvest, harvest->profile, end_ns);
    g_clear_pointer(&harvest->names, frame_names_free);
    harvest->profile = new_profile(harvest, harvest->off_cpu);
    harvest->began_ns = end_ns;
    return profile;
}

size_t harvest_bytes(const Harvest *harvest)
{
    return profile_bytes(harvest->profile);
}
