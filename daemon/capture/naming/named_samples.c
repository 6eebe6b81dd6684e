#include "capture/naming/named_samples.h"

#include "capture/kinds/kinds.h"

typedef struct {
    uint64_t cgroup, executable;
    Target *target;
    ServiceId service; /* plus one, once it is in the profile */
    char *program;     /* a path */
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
    g_free(((Owner *)data)->program);
    g_free(data);
}

void sample_namer_init(SampleNamer *namer)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        namer->columns[kind] = profile_find_column(namer->profile, KINDS[kind].columns->type);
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
    fresh.program = dictionary_get(namer->tables->dictionary, key->executable)
                        ?: g_strdup(key->executable ? "unknown" : "kernel");
    Owner *owner = g_memdup2(&fresh, sizeof(fresh));
    g_hash_table_add(namer->owners, owner);
    return owner;
}

static const Stack *find_stack(const SampleNamer *namer, uint64_t id)
{
    static const Stack EMPTY = {.ending = ENDING_COMPLETE}, SKIPPED = {.ending = ENDING_NOT_WALKED};
    return id == STACK_EMPTY     ? &EMPTY
           : id == STACK_SKIPPED ? &SKIPPED
                                 : stack_store_find(namer->raw->stacks, id);
}

static const Stack *find_user_stack(const SampleNamer *namer, const struct count_key *key)
{
    return runtimes_rewrite_stack(namer->tables->runtimes, find_stack(namer, key->user_stack), key);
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

static void build_path(SampleNamer *namer, const Owner *owner, const struct count_key *key,
                       uint64_t samples)
{
    const Stack *user = find_user_stack(namer, key);
    const Stack *kernel = find_stack(namer, key->kernel_stack);
    const Stack *worse = kernel->ending > user->ending ? kernel : user;
    g_array_set_size(namer->path, 0);
    if (worse->ending == ENDING_OVERFLOW || owner->target->hides_stacks) {
        append_marker(namer, MARKER_OVERFLOW);
        return;
    }
    if (worse->ending == ENDING_TRUNCATED) {
        append_marker(namer, MARKER_TRUNCATED);
    } else if (worse->ending != ENDING_COMPLETE) {
        FrameId id =
            frame_names_blame(namer->names, worse, key->executable, owner->program, samples);
        g_array_append_val(namer->path, id);
    }

    if (!frame_names_append(namer->names, user, samples, namer->path) &&
        worse->ending == ENDING_COMPLETE) {
        FrameId id = frame_names_blame(namer->names, &(Stack){.ending = ENDING_BROKEN_CHAIN},
                                       key->executable, owner->program, samples);
        g_array_prepend_val(namer->path, id);
    }
    guint kernel_at = namer->path->len;
    frame_names_append(namer->names, kernel, samples, namer->path);
    if (KIND_DRIVERS[key->kind]->finish_path)
        KIND_DRIVERS[key->kind]->finish_path(namer->profile, key, namer->path, kernel_at);
}

/* The ledger and the troubles count only ticks. */
static uint64_t ticks(const struct count_key *key, Tally tally)
{
    return KINDS[key->kind].is_ticks ? tally.samples : 0;
}

/* NULL if the rules leave the sample out, or its kind has been turned off. */
static Owner *admit(SampleNamer *namer, const struct count_key *key, Tally tally)
{
    Owner *owner = find_owner(namer, key);
    /* A first sample is counted before the rules have been asked about it. */
    if (owner->target->excluded)
        namer->ledger->taken -= ticks(key, tally);
    bool is_barred = owner->target->bars[key->kind] && namer->stream == STREAM_CONTINUOUS;
    return owner->target->excluded || is_barred || namer->columns[key->kind] < 0 ? NULL : owner;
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
static void add_path(SampleNamer *namer, Sample sample, const struct count_key *key, Tally tally)
{
    int64_t values[CAPTURE_COLUMN_COUNT] = {0};
    const int64_t own[] = {tally.samples, tally.weight, tally.longest};
    g_assert(KINDS[key->kind].column_count <= G_N_ELEMENTS(own));
    memcpy(values + namer->columns[key->kind], own, KINDS[key->kind].column_count * sizeof(*own));

    sample.frames = (const FrameId *)namer->path->data;
    sample.frame_count = namer->path->len;
    sample.values = values;
    profile_add(namer->profile, &sample);
    ledger_add(namer->ledger, namer->profile, &sample, ticks(key, tally));
    namer->ledger->taken -= ticks(key, tally);
}

void sample_namer_add(SampleNamer *namer, const struct count_key *key, Tally tally)
{
    Owner *owner = admit(namer, key, tally);
    if (!owner)
        return;

    char pid[TASK_LABEL_BYTES], tid[TASK_LABEL_BYTES];
    Label scopes[6];
    size_t count = 0;
    if (owner->target->unit)
        scopes[count++] = (Label){LABEL_UNIT, owner->target->unit};
    scopes[count++] = (Label){SCOPE_PROCESS, owner->target->process};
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
    char detail[DETAIL_LABEL_BYTES];
    if (KIND_DRIVERS[key->kind]->label &&
        (scopes[count] = KIND_DRIVERS[key->kind]->label(key, detail)).key)
        count++;

    build_path(namer, owner, key, ticks(key, tally));
    add_path(namer, (Sample){service_of(namer, owner), scopes, .scope_count = count}, key, tally);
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
    add_path(namer, (Sample){.service = service}, key, tally);
}
