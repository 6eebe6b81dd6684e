#include "capture/intake/services.h"

#include "base/units.h"

#define MAX_QUESTIONS 4096
#define UNKNOWN_EXECUTABLE "unknown"

struct Services {
    Sampler *sampler;
    Dictionary *dictionary;
    GThreadPool *worker;

    GMutex lock;
    GHashTable *questions; /* those in the worker's queue */
    Targets *targets;
    _Atomic int64_t deadline_ns;
};

typedef struct {
    struct verdict_key key;
    uint64_t executable;
    uint64_t wants_verdict;
} Question;

#define LOCK(services) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(services)->lock)

Targets *services_targets(Services *services)
{
    LOCK(services);
    return targets_ref(services->targets);
}

/* The name that it was started by follows the path and its NUL. */
void services_note_executable(Services *services, const struct path_message *message,
                              const char *path)
{
    g_autoptr(GString) texts = g_string_append_c(g_string_new(path), '\0');
    g_string_append_printf(texts, "%.*s", START_NAME_BYTES, message->started_as.text);
    dictionary_put_bytes(services->dictionary, message->head.id, texts->str, texts->len + 1,
                         message->head.epoch);
}

static Target *resolve(Services *services, Targets *targets, uint64_t cgroup, uint64_t executable,
                       int64_t deadline_ns)
{
    g_autofree char *cgroup_path = dictionary_get(services->dictionary, cgroup);
    g_autoptr(GBytes) texts = dictionary_get_bytes(services->dictionary, executable);
    size_t size = 0;
    const char *path = texts ? g_bytes_get_data(texts, &size) : UNKNOWN_EXECUTABLE;
    const char *started_as = strlen(path) + 1 < size ? path + strlen(path) + 1 : NULL;
    bool is_kernel = cgroup && executable == EXECUTABLE_KERNEL;
    return targets_resolve(targets, cgroup_path ?: "/", is_kernel ? NULL : path, started_as,
                           deadline_ns);
}

static bool knows_path(Services *services, uint64_t id)
{
    g_autofree char *path = dictionary_get(services->dictionary, id);
    return path;
}

/* A path is missing while the ring or the dictionary is full. The sampler will ask again. */
static uint32_t judge(Services *services, Targets *targets, const Question *question)
{
    uint64_t cgroup = question->key.cgroup, executable = question->executable;
    bool needs_executable = targets_select_by_executable(targets) &&
                            executable != EXECUTABLE_KERNEL && executable != EXECUTABLE_UNKNOWN;
    if (!knows_path(services, cgroup) || (needs_executable && !knows_path(services, executable)))
        return VERDICT_PENDING;
    g_autoptr(Target) target = resolve(services, targets, cgroup, executable, 0);
    uint32_t verdict = target->excluded ? VERDICT_EXCLUDED : 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        verdict |= target->bars[kind] ? VERDICT_BARS(kind) : 0;
    return verdict;
}

static void answer(void *data, void *context)
{
    Services *services = context;
    const Question *question = data;
    g_autoptr(Targets) targets = services_targets(services);
    uint32_t verdict = judge(services, targets, question);

    LOCK(services);
    if (question->wants_verdict && targets == services->targets)
        sampler_set_verdict(services->sampler, &question->key, verdict);
    g_hash_table_remove(services->questions, question);
}

static gboolean same_question(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Question)) == 0;
}

static void ask(Services *services, Question question)
{
    LOCK(services);
    if (g_hash_table_size(services->questions) >= MAX_QUESTIONS ||
        g_hash_table_contains(services->questions, &question))
        return;
    Question *copy = g_memdup2(&question, sizeof(question));
    g_hash_table_add(services->questions, copy);
    g_thread_pool_push(services->worker, copy, NULL);
}

void services_notice_cgroup(Services *services, uint64_t cgroup)
{
    ask(services, (Question){.key.cgroup = cgroup, .executable = EXECUTABLE_UNKNOWN});
}

void services_judge(Services *services, const struct verdict_message *question)
{
    ask(services, (Question){question->key, question->head.id, true});
}

Services *services_new(Sampler *sampler, Dictionary *dictionary)
{
    Services *services = g_new0(Services, 1);
    services->sampler = sampler;
    services->dictionary = dictionary;
    services->worker = g_thread_pool_new(answer, services, 1, false, NULL);
    services->questions = g_hash_table_new_full(g_int64_hash, same_question, g_free, NULL);
    return services;
}

void services_free(Services *services)
{
    if (!services)
        return;
    g_thread_pool_free(services->worker, true, true);
    g_hash_table_unref(services->questions);
    g_clear_pointer(&services->targets, targets_unref);
    g_free(services);
}

static enum selection selection_for(const Targets *targets)
{
    if (targets_are_selective(targets))
        return targets_select_by_executable(targets) ? SELECT_BY_EXECUTABLE : SELECT_BY_CGROUP;
    return targets_may_opt_out(targets) ? SELECT_UNLESS_OPTED_OUT : SELECT_ALL;
}

void services_configure(Services *services, Targets *targets)
{
    LOCK(services);
    g_autoptr(Targets) old = services->targets;
    services->targets = targets ? targets_ref(targets) : targets_new(&(TargetsOptions){0});
    sampler_set_selection(services->sampler, selection_for(services->targets));
}

void services_begin_epoch(Services *services, int64_t ended_ns)
{
    services->deadline_ns = ended_ns + CONTAINER_GRACE_NS;
}

Target *services_resolve(Services *services, uint64_t cgroup, uint64_t executable)
{
    g_autoptr(Targets) targets = services_targets(services);
    Target *target = resolve(services, targets, cgroup, executable, services->deadline_ns);
    target->hides_stacks = targets_may_opt_out(targets) && !knows_path(services, cgroup);
    /* What is counted for no cgroup at all has no stack, and has passed any verdict that there was.
     */
    target->excluded &= cgroup != 0;
    return target;
}
