#include "capture/jit/jit.h"

#include "bpf/shared.h"

#define MAX_THREADS 32
#define GIVE_WAY_AFTER_NS (30 * NS_PER_S)
#define FORGET_AFTER_NS (600 * NS_PER_S)
/* So many processes may each use up the timeout before the rest of an epoch goes without names. */
#define TIMEOUTS_PER_EPOCH 2

/* Reference-counted: each job holds it, because its thread may outlive the owner. */
struct Jit {
    size_t max_processes, max_bytes;
    bool may_attach;
    int64_t timeout_ns;
    GThreadPool *threads;

    GMutex lock;
    GCond job_has_ended;
    GHashTable *processes; /* by PROCESS_ID */
    size_t bytes;
    uint32_t finished_epoch;
};

/* While it is busy it stays in the table, and only its job may touch `source`. */
typedef struct {
    Source *source;
    size_t bytes;
    uint32_t epoch; /* of its last use */
    int64_t used_ns;
    int64_t busy_since_ns; /* or 0 */
} Process;

typedef struct {
    Jit *jit;
    Process *process;
    JitAnswer *answer; /* NULL for a mere visit */
    CodeQuestion question;
} Job;

#define LOCK(jit) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(jit)->lock)

static void clear_answer(void *data)
{
    JitAnswer *answer = data;
    for (size_t i = 0; i < answer->count; i++)
        g_clear_pointer(&answer->names[i], g_ref_string_release);
    g_free(answer->names);
    g_free(answer->addresses);
    source_report_clear(&answer->report);
}

void jit_answer_unref(JitAnswer *answer)
{
    g_atomic_rc_box_release_full(answer, clear_answer);
}

static JitAnswer *new_answer(const uint64_t *addresses, size_t count)
{
    JitAnswer *answer = g_atomic_rc_box_new0(JitAnswer);
    answer->count = count;
    answer->addresses = g_memdup2(addresses, count * sizeof(*addresses));
    answer->names = g_new0(char *, count);
    return answer;
}

static void free_process(void *data)
{
    source_free(((Process *)data)->source);
    g_free(data);
}

static void clear_jit(void *data)
{
    g_hash_table_unref(((Jit *)data)->processes);
}

static void end_job(Jit *jit, Process *process)
{
    LOCK(jit);
    jit->bytes -= process->bytes;
    process->bytes = source_bytes(process->source);
    jit->bytes += process->bytes;
    process->busy_since_ns = 0;
    g_cond_broadcast(&jit->job_has_ended);
}

static void run_job(void *data, void *unused G_GNUC_UNUSED)
{
    g_autofree Job *job = data;
    g_autoptr(JitAnswer) answer = job->answer;
    if (answer)
        answer->report = source_answer(job->process->source, &job->question);
    else
        source_visit(job->process->source);
    end_job(job->jit, job->process);
    g_atomic_rc_box_release_full(job->jit, clear_jit);
}

static void start_job(Jit *jit, Job job)
{
    job.jit = g_atomic_rc_box_acquire(jit);
    job.process->busy_since_ns = monotonic_ns();
    g_thread_pool_push(jit->threads, g_memdup2(&job, sizeof(job)), NULL);
}

Jit *jit_new(const Budget *budget, bool may_attach, int64_t timeout_ns)
{
    Jit *jit = g_atomic_rc_box_new0(Jit);
    *jit = (Jit){budget->jit_processes, budget->jit_index, may_attach, timeout_ns,
                 .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process)};
    jit->threads = g_thread_pool_new(run_job, NULL, MAX_THREADS, false, NULL);
    return jit;
}

void jit_free(Jit *jit)
{
    if (!jit)
        return;
    g_thread_pool_free(jit->threads, false, false);
    g_atomic_rc_box_release_full(jit, clear_jit);
}

static void note_use(Process *process, uint32_t epoch)
{
    process->epoch = MAX(process->epoch, epoch);
    process->used_ns = monotonic_ns();
}

void jit_notice(Jit *jit, uint64_t id, uint32_t epoch)
{
    LOCK(jit);
    Process *process = g_hash_table_lookup(jit->processes, GSIZE_TO_POINTER(id));
    if (!process && g_hash_table_size(jit->processes) >= jit->max_processes)
        return;
    if (!process) {
        process = g_new0(Process, 1);
        process->source = source_new(PROCESS_PID(id), jit->may_attach);
        g_hash_table_insert(jit->processes, GSIZE_TO_POINTER(id), process);
    }
    note_use(process, epoch);
    if (!process->busy_since_ns && source_wants_visit(process->source))
        start_job(jit, (Job){.process = process});
}

/* A job that has used up its time once is not waited for again. */
static bool wait_until_idle(Jit *jit, const Process *process, int64_t deadline_ns)
{
    while (
        process->busy_since_ns &&
        g_cond_wait_until(&jit->job_has_ended, &jit->lock,
                          MIN(deadline_ns, process->busy_since_ns + jit->timeout_ns) / NS_PER_US))
        continue;
    return !process->busy_since_ns;
}

/* Returns why there is no answer, or NULL. */
static const char *fill_answer(Jit *jit, uint64_t id, JitAnswer *answer, int64_t deadline_ns)
{
    static const char SLOW[] = "the file system that holds its perf map does not answer";
    LOCK(jit);
    Process *process = g_hash_table_lookup(jit->processes, GSIZE_TO_POINTER(id));
    if (!process)
        return id ? "too many processes generate code at once: raise memory in [limits]"
                  : "its process cannot be seen from smolder's PID namespace";
    note_use(process, jit->finished_epoch + 1);
    if (monotonic_ns() >= deadline_ns || !wait_until_idle(jit, process, deadline_ns))
        return SLOW;

    size_t others = MIN(jit->bytes - process->bytes, jit->max_bytes);
    CodeQuestion question = {answer->addresses, answer->count, answer->names,
                             jit->max_bytes - others, monotonic_ns() + jit->timeout_ns / 2};
    start_job(jit, (Job){jit, process, g_atomic_rc_box_acquire(answer), question});
    return wait_until_idle(jit, process, deadline_ns) ? NULL : SLOW;
}

JitAnswer *jit_ask(Jit *jit, uint64_t process, const uint64_t *addresses, size_t count,
                   int64_t deadline_ns)
{
    g_autoptr(JitAnswer) answer = new_answer(addresses, count);
    const char *problem = fill_answer(jit, process, answer, deadline_ns);
    if (!problem)
        return g_steal_pointer(&answer);

    /* A job may still be writing to the first. */
    JitAnswer *empty = new_answer(addresses, count);
    empty->report = source_report_failure(problem);
    return empty;
}

int64_t jit_deadline_ns(const Jit *jit)
{
    return monotonic_ns() + TIMEOUTS_PER_EPOCH * jit->timeout_ns;
}

/* An idle process is worth keeping, since its files would be read from the start, but gives way. */
static gboolean forget_if_idle(void *id G_GNUC_UNUSED, void *data, void *context)
{
    const Process *process = data;
    Jit *jit = context;
    if (process->busy_since_ns || process->epoch >= jit->finished_epoch)
        return false;
    int64_t idle_ns = monotonic_ns() - process->used_ns;
    bool may_go =
        g_hash_table_size(jit->processes) > jit->max_processes / 2 ||
        (idle_ns > GIVE_WAY_AFTER_NS && process->bytes && jit->bytes > jit->max_bytes / 2) ||
        (idle_ns > FORGET_AFTER_NS && !source_was_refused(process->source));
    if (may_go)
        jit->bytes -= process->bytes;
    return may_go;
}

void jit_finish_epoch(Jit *jit, uint32_t epoch)
{
    LOCK(jit);
    jit->finished_epoch = epoch;
    g_hash_table_foreach_remove(jit->processes, forget_if_idle, jit);
}

static void close_if_unused(void *id G_GNUC_UNUSED, void *data, void *jit)
{
    const Process *process = data;
    if (!process->busy_since_ns && process->epoch <= ((Jit *)jit)->finished_epoch)
        source_close(process->source);
}

void jit_close_unused(Jit *jit)
{
    LOCK(jit);
    g_hash_table_foreach(jit->processes, close_if_unused, jit);
}

JitUse jit_use(Jit *jit)
{
    LOCK(jit);
    return (JitUse){g_hash_table_size(jit->processes), jit->bytes};
}
