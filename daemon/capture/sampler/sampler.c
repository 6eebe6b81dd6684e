#include <bpf/bpf.h>
#include <errno.h>

#include "base/error.h"
#include "base/fd.h"
#include "capture/sampler/sampler_private.h"

#define DRAIN_BATCH 256
#define MAX_TASK_BATCH 64
/* The smallest message is 24 bytes with the ring's own header. */
#define MAX_MESSAGES(ring_bytes) ((ring_bytes) / 24)

bool sampler_run(const struct bpf_program *program)
{
    LIBBPF_OPTS(bpf_test_run_opts, run);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &run) == 0 && run.retval;
}

bool sampler_attach(const struct bpf_program *program, struct bpf_link **link, bool wanted,
                    GError **error)
{
    if (!wanted)
        g_clear_pointer(link, bpf_link__destroy);
    else if (!*link && !(*link = bpf_program__attach(program)))
        return fail_errno(error, "cannot attach to %s", bpf_program__section_name(program));
    return true;
}

const struct bpf_program *sampler_tick_program(Sampler *sampler)
{
    return sampler->bpf->progs.cpu_tick;
}

bool sampler_set_stream(Sampler *sampler, enum stream stream, struct stream_settings settings,
                        GError **error)
{
    struct sampler_bpf *bpf = sampler->bpf;
    bpf->bss->streams[stream] = settings;
    return sampler_attach(
        bpf->progs.on_exec, &bpf->links.on_exec,
        bpf->bss->streams[STREAM_BURST].mark || !(sampler->features & FEATURE_EXIT_MMAP), error);
}

int sampler_open_iterator(const struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    bpf_link__destroy(link);
    return fd;
}

bool sampler_mark_process(Sampler *sampler, int pid, struct task_note note, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    struct query *query = &sampler->bpf->bss->query;
    query->pid = pid;
    query->note = note;
    g_auto(Fd) tasks = sampler_open_iterator(sampler->bpf->progs.mark_process);
    char is_marked = false;
    ssize_t count = read(tasks, &is_marked, 1);
    if (count == 0 || pid == 0)
        return fail_as(error, ERROR_NOT_FOUND, "there is no process with the PID %d.", pid);
    return is_marked ||
           fail(error, "cannot select process %d: %s", pid, g_strerror(count < 0 ? errno : ENOSPC));
}

bool sampler_mark_descendants(Sampler *sampler, GError **error)
{
    struct marking_round *round = &sampler->bpf->bss->query.round;
    do {
        *round = (struct marking_round){.spared_pid = getpid()};
        g_auto(Fd) tasks = sampler_open_iterator(sampler->bpf->progs.mark_children);
        if (tasks < 0 || read(tasks, &(char){0}, 1) < 0)
            return fail_errno(error, "cannot look for the children of the processes");
        if (round->without_room)
            return fail(error,
                        "cannot select %u of the processes' children: the table of threads is "
                        "full. Raise the memory limit.",
                        round->without_room);
    } while (round->marked);
    return true;
}

/* Each update of a map of maps waits for the running programs, but a batch does so once. */
bool sampler_install_maps(const Sampler *sampler, const struct bpf_map *outer, uint32_t first,
                          uint32_t count, const int *fds)
{
    g_autofree uint32_t *indexes = g_new(uint32_t, count);
    bool in_batch = sampler->features & FEATURE_BATCH_OF_MAPS;
    for (uint32_t i = 0; i < count; i++) {
        indexes[i] = first + i;
        if (!in_batch && bpf_map_update_elem(bpf_map__fd(outer), indexes + i, fds + i, 0) < 0)
            return false;
    }
    return !in_batch || bpf_map_update_batch(bpf_map__fd(outer), indexes, fds, &count, NULL) == 0;
}

void sampler_set_selection(Sampler *sampler, enum selection selection)
{
    int verdicts = bpf_map__fd(sampler->bpf->maps.verdicts);
    sampler->bpf->bss->selection = selection;
    for (struct verdict_key key; bpf_map_get_next_key(verdicts, NULL, &key) == 0;)
        bpf_map_delete_elem(verdicts, &key);
}

void sampler_set_verdict(Sampler *sampler, const struct verdict_key *key, uint32_t verdict)
{
    int verdicts = bpf_map__fd(sampler->bpf->maps.verdicts);
    struct standing_verdict standing;
    if (bpf_map_lookup_elem(verdicts, key, &standing) < 0 ||
        (verdict != standing.verdict && verdict != VERDICT_PENDING))
        bpf_map_update_elem(verdicts, key, &(struct standing_verdict){.verdict = verdict}, BPF_ANY);
}

/* The kernel waits for running programs after any update of a map of maps. */
void sampler_wait(Sampler *sampler)
{
    uint32_t zero = 0;
    bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.count_maps), &zero, &sampler->count_fds[0],
                        BPF_ANY);
}

int sampler_wake_fd(Sampler *sampler)
{
    return bpf_map__fd(sampler->bpf->maps.ring);
}

int sampler_take_message(void *context, void *data, size_t size)
{
    Sampler *sampler = context;
    sampler->handle_message(data, size, sampler->message_context);
    return --sampler->messages_left ? 0 : -EAGAIN;
}

/* Reads all that the ring held at the call, but does not chase the producers for ever. */
void sampler_read_messages(Sampler *sampler, MessageHandler handle, void *context)
{
    sampler->handle_message = handle;
    sampler->message_context = context;
    sampler->messages_left = MAX_MESSAGES(sampler->bpf->rodata->ring_bytes);
    ring_buffer__consume(sampler->ring);
}

void sampler_swap(Sampler *sampler, uint32_t epoch)
{
    sampler->bpf->bss->generation = GENERATION(epoch, ~sampler->bpf->bss->generation & 1);
    sampler_wait(sampler);
}

static struct cpu_totals sum_totals(Sampler *sampler, uint32_t slot)
{
    g_autofree struct cpu_totals *cpus = g_new0(struct cpu_totals, sampler->cpus);
    bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.totals), &slot, cpus);

    struct cpu_totals sum = {0};
    for (int cpu = 0; cpu < sampler->cpus; cpu++) {
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            sum.taken[stream] += cpus[cpu].taken[stream];
            for (int kind = 0; kind < KIND_COUNT; kind++) {
                sum.unplaced[stream][kind].samples += cpus[cpu].unplaced[stream][kind].samples;
                sum.unplaced[stream][kind].weight += cpus[cpu].unplaced[stream][kind].weight;
            }
        }
    }
    return sum;
}

static void drain_map(int fd, CountHandler handle, void *context)
{
    struct count_key keys[DRAIN_BATCH];
    struct count counts[DRAIN_BATCH];
    uint32_t position = 0;
    for (int status = 0; status == 0;) {
        uint32_t count = DRAIN_BATCH;
        status =
            bpf_map_lookup_and_delete_batch(fd, &position, &position, keys, counts, &count, NULL);
        if (status < 0 && status != -ENOENT) {
            g_warning("cannot read the kernel's counts: %s", g_strerror(-status));
            return;
        }
        for (uint32_t i = 0; i < count; i++)
            handle(&keys[i], &counts[i], context);
    }
}

void sampler_drain(Sampler *sampler, CountHandler handle, void *context,
                   uint64_t taken[STREAM_COUNT])
{
    uint32_t slot = ~sampler->bpf->bss->generation & 1;
    drain_map(sampler->count_fds[slot], handle, context);
    drain_map(sampler->count_fds[SPARE_COUNTS + slot], handle, context);

    struct cpu_totals now = sum_totals(sampler, slot), *before = &sampler->drained[slot];
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        taken[stream] += now.taken[stream] - before->taken[stream];
        for (int kind = 0; kind < KIND_COUNT; kind++) {
            struct count_key key = {.user_stack = STACK_OVERFLOW, .stream = stream, .kind = kind};
            struct count count = now.unplaced[stream][kind];
            count.samples -= before->unplaced[stream][kind].samples;
            count.weight -= before->unplaced[stream][kind].weight;
            if (count.samples || count.weight)
                handle(&key, &count, context);
        }
    }
    *before = now;
}

/* Returns whether the iterator has more tasks to visit. */
static bool visit_more_tasks(Sampler *sampler, int tasks, size_t batch)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    char visited[MAX_TASK_BATCH];
    ssize_t count = read(tasks, visited, MIN(batch, sizeof(visited)));
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void sampler_visit_tasks(Sampler *sampler, const struct bpf_program *program, size_t batch,
                         void (*catch_up)(void *context), void *context)
{
    g_auto(Fd) tasks = sampler_open_iterator(program);
    while (visit_more_tasks(sampler, tasks, batch))
        if (catch_up)
            catch_up(context);
}

uint64_t sampler_ticks(Sampler *sampler, enum stream stream)
{
    return sum_totals(sampler, 0).taken[stream] + sum_totals(sampler, 1).taken[stream];
}

/* The sampler remembers what it has read of the files until this moves. */
static void note_files_changed(Sampler *sampler)
{
    __atomic_add_fetch(&sampler->bpf->bss->files_version, 1, __ATOMIC_SEQ_CST);
}

void sampler_set_file(Sampler *sampler, const struct file_key *key, struct file_entry entry)
{
    if (entry.id == FILE_VDSO)
        __atomic_store_n(&sampler->bpf->bss->vdso_table, entry.table, __ATOMIC_RELEASE);
    else
        bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.files), key, &entry, BPF_EXIST);
    note_files_changed(sampler);
}

void sampler_forget_file(Sampler *sampler, const struct file_key *key)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.files), key);
    note_files_changed(sampler);
}

bool sampler_set_layout(Sampler *sampler, uint32_t file, const struct runtime_facts *facts)
{
    int fd = bpf_map__fd(sampler->bpf->maps.runtime_layouts);
    return (facts ? bpf_map_update_elem(fd, &file, facts, 0) : bpf_map_delete_elem(fd, &file)) == 0;
}

/* With the lock held. Returns the answer, or NULL. */
static const struct query *describe_mapping(Sampler *sampler, const void *address, bool introduce)
{
    struct query *query = &sampler->bpf->bss->query;
    query->address = (uintptr_t)address;
    query->introduce = introduce;
    /* Another thread may be changing our mappings, and the lookup takes no lock. */
    for (int attempt = 0; attempt < 3; attempt++)
        if (sampler_run(sampler->bpf->progs.describe_own_mapping))
            return query;
    return NULL;
}

bool sampler_identify(Sampler *sampler, const void *address, struct file_identity *identity)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    const struct query *answer = describe_mapping(sampler, address, false);
    if (answer)
        *identity = answer->identity;
    return answer;
}

uint32_t sampler_introduce(Sampler *sampler, const void *address)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    const struct query *answer = describe_mapping(sampler, address, true);
    return answer ? answer->mapping.file : FILE_NONE;
}

bool sampler_lacked_task_room(Sampler *sampler)
{
    return sampler->bpf->bss->tasks_without_room;
}

bool sampler_has_cgroups(Sampler *sampler)
{
    return sampler->has_cgroups;
}

bool sampler_in_pid_namespace(Sampler *sampler)
{
    return sampler->bpf->bss->kernel.pid_level > 0;
}

bool sampler_lacks_runtime(Sampler *sampler, enum runtime runtime)
{
    return sampler->refused_runtimes >> runtime & 1;
}
