#include "capture/naming/named_samples.h"

typedef struct {
    uint64_t cgroup, executable;
    Target *target;
    ServiceId service; /* plus one, once it is in the profile */
    char *process;
} Owner;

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
    target_free(((Owner *)data)->target);
    g_free(((Owner *)data)->process);
    g_free(data);
}

void sample_namer_init(SampleNamer *namer)
{
    namer->owners = g_hash_table_new_full(hash_owner, same_owner, free_owner, NULL);
    namer->path = g_array_new(false, false, sizeof(FrameId));
}

void sample_namer_clear(SampleNamer *namer)
{
    g_hash_table_unref(namer->owners);
    g_array_unref(namer->path);
}

static Owner *find_owner(SampleNamer *namer, const struct count_key *key)
{
    Owner fresh = {.cgroup = key->cgroup, .executable = key->executable};
    Owner *known = g_hash_table_lookup(namer->owners, &fresh);
    if (known)
        return known;

    fresh.target = services_resolve(namer->tables->services, key->cgroup, key->executable);
    g_autofree char *executable = dictionary_get(namer->tables->dictionary, key->executable);
    fresh.process = g_path_get_basename(executable ?: key->executable ? "unknown" : "kernel");
    Owner *owner = g_memdup2(&fresh, sizeof(fresh));
    g_hash_table_add(namer->owners, owner);
    return owner;
}

static const Stack *find_stack(const SampleNamer *namer, uint64_t id)
{
    static const Stack EMPTY = {.state = STACK_IS_COMPLETE},
                       SKIPPED = {.state = STACK_IS_INCOMPLETE};
    return id == STACK_EMPTY     ? &EMPTY
           : id == STACK_SKIPPED ? &SKIPPED
                                 : stack_store_find(namer->raw->stacks, id);
}

static const Stack *find_user_stack(const SampleNamer *namer, const struct count_key *key)
{
    return frame_names_user_stack(namer->names, find_stack(namer, key->user_stack), key);
}

void sample_namer_want(SampleNamer *namer, const struct count_key *key)
{
    frame_names_want(namer->names, find_user_stack(namer, key));
    frame_names_want(namer->names, find_stack(namer, key->kernel_stack));
}

static void append_marker(SampleNamer *namer, const char *name)
{
    FrameId id = profile_intern_frame(namer->profile, &(Frame){name, .kind = FRAME_MARKER});
    g_array_append_val(namer->path, id);
}

/* A wait's kernel stack ends in the sampler's own hook, inside the scheduler. */
static void drop_hook_frames(SampleNamer *namer, guint kernel_at)
{
    for (guint i = namer->path->len; i-- > kernel_at;) {
        Frame frame = profile_frame(namer->profile, g_array_index(namer->path, FrameId, i));
        if (g_str_equal(frame.function, "__schedule")) {
            g_array_set_size(namer->path, i + 1);
            return;
        }
    }
}

static void build_path(SampleNamer *namer, const struct count_key *key, uint64_t samples)
{
    static const char *const MARKERS[] = {[STACK_IS_TRUNCATED] = MARKER_TRUNCATED,
                                          [STACK_IS_INCOMPLETE] = MARKER_INCOMPLETE,
                                          [STACK_IS_OVERFLOW] = MARKER_OVERFLOW};
    const Stack *user = find_user_stack(namer, key);
    const Stack *kernel = find_stack(namer, key->kernel_stack);
    StackState state = MAX(user->state, kernel->state);
    g_array_set_size(namer->path, 0);
    if (state != STACK_IS_COMPLETE)
        append_marker(namer, MARKERS[state]);
    if (state == STACK_IS_OVERFLOW)
        return;

    frame_names_append(namer->names, user, samples, namer->path);
    guint kernel_at = namer->path->len;
    frame_names_append(namer->names, kernel, samples, namer->path);
    if (key->kind != SAMPLE_CPU)
        drop_hook_frames(namer, kernel_at);
    if (key->kind == SAMPLE_PREEMPTED)
        append_marker(namer, MARKER_PREEMPTED);
}

/* NULL if the rules leave the sample out. */
static Owner *admit(SampleNamer *namer, const struct count_key *key, Tally tally)
{
    Owner *owner = find_owner(namer, key);
    bool on_cpu = key->kind == SAMPLE_CPU;
    /* A first sample is counted before the rules have been asked about it. */
    if (owner->target->excluded && on_cpu)
        namer->ledger->taken -= tally.samples;
    bool wants_waits = owner->target->off_cpu || namer->stream == STREAM_BURST;
    return !owner->target->excluded && (on_cpu || wants_waits) ? owner : NULL;
}

static ServiceId service_of(SampleNamer *namer, Owner *owner)
{
    const Target *target = owner->target;
    if (!owner->service)
        owner->service = 1 + profile_intern_service(namer->profile, target->service, target->labels,
                                                    target->label_count);
    return owner->service - 1;
}

/* `sample` comes with its service and scopes. */
static void add_path(SampleNamer *namer, Sample sample, bool on_cpu, Tally tally)
{
    int64_t values[CAPTURE_COLUMN_COUNT] = {0};
    values[on_cpu ? COLUMN_SAMPLES : COLUMN_WAITS] = tally.samples;
    values[on_cpu ? COLUMN_CPU : COLUMN_OFFCPU] = tally.weight;
    values[COLUMN_LONGEST] = tally.longest;

    sample.frames = (const FrameId *)namer->path->data;
    sample.frame_count = namer->path->len;
    sample.values = values;
    profile_add(namer->profile, &sample);
    ledger_add(namer->ledger, namer->profile, &sample, values[COLUMN_SAMPLES]);
    namer->ledger->taken -= values[COLUMN_SAMPLES];
}

void sample_namer_add(SampleNamer *namer, const struct count_key *key, Tally tally)
{
    Owner *owner = admit(namer, key, tally);
    if (!owner)
        return;

    char pid[TASK_LABEL_BYTES], tid[TASK_LABEL_BYTES];
    Label scopes[4] = {{SCOPE_PROCESS, owner->process}};
    size_t count = 1;
    bool has_ids = namer->stream == STREAM_BURST && key->pid;
    if (has_ids)
        scopes[count++] =
            (Label){SCOPE_PID,
                    task_labels_name(namer->tasks, key->pid, key->process_life >> IMAGE_BITS, pid)};
    if (*key->thread_name)
        scopes[count++] = (Label){SCOPE_THREAD, key->thread_name};
    if (has_ids)
        scopes[count++] = (Label){SCOPE_TID, task_labels_name(namer->tasks, key->tid,
                                                              key->thread_life >> IMAGE_BITS, tid)};

    bool on_cpu = key->kind == SAMPLE_CPU;
    build_path(namer, key, on_cpu ? tally.samples : 0);
    add_path(namer, (Sample){service_of(namer, owner), scopes, .scope_count = count}, on_cpu,
             tally);
}

void sample_namer_add_overflow(SampleNamer *namer, const struct count_key *key, Tally tally,
                               bool service_fits)
{
    Owner *owner = admit(namer, key, tally);
    if (!owner)
        return;
    ServiceId service = service_fits
                            ? service_of(namer, owner)
                            : profile_intern_service(namer->profile, MARKER_OTHER, NULL, 0);
    g_array_set_size(namer->path, 0);
    append_marker(namer, MARKER_OVERFLOW);
    add_path(namer, (Sample){.service = service}, key->kind == SAMPLE_CPU, tally);
}
