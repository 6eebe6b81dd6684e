#include "capture/harvest.h"

#include <unistd.h>

#include "base/units.h"

#define ID_LABEL_BYTES 24

struct Harvest {
    enum stream stream;
    uint64_t period_ns;
    bool off_cpu;
    int64_t began_ns; /* monotonic */
    Profile *profile;
    FrameNames *names; /* with the ids of `profile`; or NULL */
    GHashTable *lives; /* for each pid and tid of a burst, the tasks that have had it */
};

typedef struct {
    uint64_t cgroup, executable;
    ServiceId service;
    char *process;
    bool excluded, off_cpu;
} Owner;

/* The work of one harvest_add. */
typedef struct {
    Harvest *harvest;
    Segment *segment;
    const Tables *tables;
    Ledger *ledger;
    FrameNames *names;
    GHashTable *owners;
    GArray *path;
    bool is_full; /* the profile has grown as far as one pass may take it */
} Pass;

static Profile *new_profile(bool off_cpu)
{
    return profile_new(CAPTURE_COLUMNS, off_cpu ? CAPTURE_COLUMN_COUNT : CPU_COLUMN_COUNT);
}

Harvest *harvest_new(enum stream stream, uint64_t period_ns, bool off_cpu)
{
    Harvest *harvest = g_new0(Harvest, 1);
    *harvest = (Harvest){stream,
                         period_ns,
                         off_cpu,
                         monotonic_ns(),
                         new_profile(off_cpu),
                         NULL,
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return harvest;
}

void harvest_free(Harvest *harvest)
{
    if (!harvest)
        return;
    profile_free(harvest->profile);
    frame_names_free(harvest->names);
    g_hash_table_unref(harvest->lives);
    g_free(harvest);
}

/* Returns the old one. */
static Profile *replace_profile(Harvest *harvest, Profile *next)
{
    Profile *old = harvest->profile;
    harvest->profile = next;
    g_clear_pointer(&harvest->names, frame_names_free);
    return old;
}

void harvest_configure(Harvest *harvest, uint64_t period_ns, bool off_cpu)
{
    if (off_cpu && profile_column_count(harvest->profile) < CAPTURE_COLUMN_COUNT) {
        g_autoptr(Profile) narrow = replace_profile(harvest, new_profile(true));
        profile_merge(harvest->profile, narrow);
    }
    harvest->period_ns = period_ns;
    harvest->off_cpu = off_cpu;
}

static guint hash_owner(const void *data)
{
    const Owner *owner = data;
    return owner->cgroup ^ owner->executable;
}

static gboolean same_owner(const void *a, const void *b)
{
    const Owner *x = a, *y = b;
    return x->cgroup == y->cgroup && x->executable == y->executable;
}

static void free_owner(void *data)
{
    g_free(((Owner *)data)->process);
    g_free(data);
}

static const Owner *find_owner(Pass *pass, const struct count_key *key)
{
    Owner fresh = {.cgroup = key->cgroup, .executable = key->executable};
    const Owner *known = g_hash_table_lookup(pass->owners, &fresh);
    if (known)
        return known;

    bool is_continuous = pass->harvest->stream == STREAM_CONTINUOUS;
    g_autoptr(Target) target =
        services_resolve(pass->tables->services, key->cgroup, key->executable);
    g_autofree char *executable = dictionary_get(pass->tables->dictionary, key->executable);
    fresh.process = g_path_get_basename(executable ?: key->executable ? "unknown" : "kernel");
    fresh.excluded = target->excluded;
    fresh.off_cpu = target->off_cpu || !is_continuous;
    if (!target->excluded)
        fresh.service = profile_intern_service(pass->harvest->profile, target->service,
                                               target->labels, target->label_count);
    Owner *owner = g_memdup2(&fresh, sizeof(fresh));
    g_hash_table_add(pass->owners, owner);
    return owner;
}

/* "1234" for the first task with that id, "1234#2" for the next. Each task has its own copy of its
 * stacks in the tree. So that those are not pruned, new ids are `other` beyond `max_bytes`. */
static const char *label_id(Harvest *harvest, uint32_t id, uint32_t life, size_t max_bytes,
                            char *label)
{
    GArray *lives = g_hash_table_lookup(harvest->lives, GUINT_TO_POINTER(id));
    if (!lives && profile_bytes(harvest->profile) > max_bytes)
        return MARKER_OTHER;
    if (!lives)
        g_hash_table_insert(harvest->lives, GUINT_TO_POINTER(id),
                            lives = g_array_new(false, false, sizeof(life)));
    guint index = 0;
    while (index < lives->len && g_array_index(lives, uint32_t, index) != life)
        index++;
    if (index == lives->len)
        g_array_append_val(lives, life);
    g_snprintf(label, ID_LABEL_BYTES, index ? "%u#%u" : "%u", id, index + 1);
    return label;
}

static const Stack *find_stack(const Pass *pass, uint64_t id)
{
    static const Stack EMPTY = {.state = STACK_IS_COMPLETE},
                       SKIPPED = {.state = STACK_IS_INCOMPLETE};
    return id == STACK_EMPTY     ? &EMPTY
           : id == STACK_SKIPPED ? &SKIPPED
                                 : stack_store_find(pass->segment->stacks, id);
}

static const Stack *find_user_stack(const Pass *pass, const struct count_key *key)
{
    return frame_names_user_stack(pass->names, find_stack(pass, key->user_stack), key);
}

static void want_names(const struct count_key *key, Tally tally G_GNUC_UNUSED, void *context)
{
    Pass *pass = context;
    frame_names_want(pass->names, find_user_stack(pass, key));
    frame_names_want(pass->names, find_stack(pass, key->kernel_stack));
}

static void append_marker(Pass *pass, const char *name)
{
    FrameId id = profile_intern_frame(pass->harvest->profile, &(Frame){name, .kind = FRAME_MARKER});
    g_array_append_val(pass->path, id);
}

/* A wait's kernel stack ends in the sampler's own hook, inside the scheduler. */
static void drop_hook_frames(Pass *pass, guint kernel_at)
{
    for (guint i = pass->path->len; i-- > kernel_at;) {
        Frame frame = profile_frame(pass->harvest->profile, g_array_index(pass->path, FrameId, i));
        if (g_str_equal(frame.function, "__schedule")) {
            g_array_set_size(pass->path, i + 1);
            return;
        }
    }
}

static void build_path(Pass *pass, const struct count_key *key, uint64_t samples)
{
    static const char *const MARKERS[] = {[STACK_IS_TRUNCATED] = MARKER_TRUNCATED,
                                          [STACK_IS_INCOMPLETE] = MARKER_INCOMPLETE,
                                          [STACK_IS_OVERFLOW] = MARKER_OVERFLOW};
    const Stack *user = find_user_stack(pass, key);
    const Stack *kernel = find_stack(pass, key->kernel_stack);
    StackState state = MAX(user->state, kernel->state);
    g_array_set_size(pass->path, 0);
    if (state != STACK_IS_COMPLETE)
        append_marker(pass, MARKERS[state]);
    if (state == STACK_IS_OVERFLOW)
        return;

    bool is_whole = !pass->is_full && frame_names_append(pass->names, user, samples, pass->path);
    guint kernel_at = pass->path->len;
    if (!is_whole || !frame_names_append(pass->names, kernel, samples, pass->path)) {
        append_marker(pass, MARKER_OTHER);
        return;
    }
    if (key->kind != SAMPLE_CPU)
        drop_hook_frames(pass, kernel_at);
    if (key->kind == SAMPLE_PREEMPTED)
        append_marker(pass, MARKER_PREEMPTED);
}

static void add_sample(const struct count_key *key, Tally tally, void *context)
{
    Pass *pass = context;
    Harvest *harvest = pass->harvest;
    const Owner *owner = find_owner(pass, key);
    bool on_cpu = key->kind == SAMPLE_CPU;
    /* A first sample is counted before the rules have been asked about it. */
    if (owner->excluded)
        pass->ledger->taken -= on_cpu ? tally.samples : 0;
    if (owner->excluded || (!on_cpu && !owner->off_cpu))
        return;

    char pid[ID_LABEL_BYTES], tid[ID_LABEL_BYTES];
    Label scopes[4] = {{SCOPE_PROCESS, owner->process}};
    size_t scope_count = 1;
    size_t limit = pass->tables->budget.profile;
    bool has_ids = harvest->stream == STREAM_BURST && key->pid && !pass->is_full;
    if (has_ids)
        scopes[scope_count++] =
            (Label){SCOPE_PID, label_id(harvest, key->pid, key->process_life >> IMAGE_BITS,
                                        limit / 4 * 3, pid)};
    if (*key->thread_name && !pass->is_full)
        scopes[scope_count++] = (Label){SCOPE_THREAD, key->thread_name};
    if (has_ids)
        scopes[scope_count++] = (Label){
            SCOPE_TID, label_id(harvest, key->tid, key->thread_life >> IMAGE_BITS, limit / 2, tid)};

    int64_t values[CAPTURE_COLUMN_COUNT] = {0};
    values[on_cpu ? COLUMN_SAMPLES : COLUMN_WAITS] = tally.samples;
    values[on_cpu ? COLUMN_CPU : COLUMN_OFFCPU] = tally.weight;
    values[COLUMN_LONGEST] = tally.longest;

    build_path(pass, key, values[COLUMN_SAMPLES]);
    Sample sample = {owner->service,  scopes, scope_count, (const FrameId *)pass->path->data,
                     pass->path->len, values};
    profile_add(harvest->profile, &sample);
    ledger_add(pass->ledger, harvest->profile, &sample, values[COLUMN_SAMPLES]);
    pass->ledger->taken -= values[COLUMN_SAMPLES];
    pass->is_full = profile_bytes(harvest->profile) > pass->tables->budget.profile;
}

/* Pruning changes every id, so it comes before a pass, and leaves room for it. */
static void keep_in_bounds(Harvest *harvest, size_t max_bytes)
{
    size_t bytes = profile_bytes(harvest->profile);
    if (bytes <= max_bytes / 3 * 2)
        return;
    g_autoptr(Profile) whole = replace_profile(harvest, NULL);
    harvest->profile = profile_pruned(whole, profile_node_count(whole) * (max_bytes / 3) / bytes);
}

void harvest_add(Harvest *harvest, Segment *segment, const NameSources *sources, Ledger *ledger)
{
    ledger->taken += segment->taken[harvest->stream];
    if (!segment_has_counts(segment, harvest->stream))
        return;
    keep_in_bounds(harvest, sources->tables->budget.profile);
    if (!harvest->names || !frame_names_are_reusable(harvest->names)) {
        frame_names_free(harvest->names);
        harvest->names = frame_names_new(sources);
    }
    g_autoptr(GHashTable) owners = g_hash_table_new_full(hash_owner, same_owner, free_owner, NULL);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    Pass pass = {harvest, segment, sources->tables, ledger, harvest->names, owners, path, false};

    segment_visit(segment, harvest->stream, want_names, &pass);
    frame_names_resolve(pass.names, harvest->profile);
    segment_visit(segment, harvest->stream, add_sample, &pass);
    frame_names_end_pass(pass.names);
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

Profile *harvest_copy(const Harvest *harvest, int64_t end_ns)
{
    return stamp(harvest, profile_copy(harvest->profile), end_ns);
}

Profile *harvest_take(Harvest *harvest, int64_t end_ns)
{
    Profile *profile =
        stamp(harvest, replace_profile(harvest, new_profile(harvest->off_cpu)), end_ns);
    harvest->began_ns = end_ns;
    return profile;
}

size_t harvest_bytes(const Harvest *harvest)
{
    return profile_bytes(harvest->profile);
}
