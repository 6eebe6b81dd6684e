#include "capture/services.h"

#define SERIES_KEPT_WINDOWS 4
#define MAX_QUESTIONS 4096
#define UNKNOWN_EXECUTABLE "unknown"

struct Services {
    Sampler *sampler;
    Dictionary *dictionary;
    GThreadPool *worker;

    GMutex lock;
    GHashTable *questions; /* those in the worker's queue */
    Targets *targets;
    unsigned max_series;
    GHashTable *series; /* from name and labels to the window of their last use */
    size_t window, capped_until_window;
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

static Target *resolve(Services *services, Targets *targets, uint64_t cgroup, uint64_t executable)
{
    g_autofree char *cgroup_path = dictionary_get(services->dictionary, cgroup);
    g_autofree char *path = dictionary_get(services->dictionary, executable);
    bool is_kernel = cgroup && executable == EXECUTABLE_KERNEL;
    return targets_resolve(targets, cgroup_path ?: "/", is_kernel ? NULL : path ?: UNKNOWN_EXECUTABLE);
}

static void answer(void *data, void *context)
{
    Services *services = context;
    const Question *question = data;
    g_autoptr(Targets) targets = services_targets(services);
    g_autoptr(Target) target =
        resolve(services, targets, question->key.cgroup, question->executable);

    LOCK(services);
    if (question->wants_verdict && targets == services->targets)
        sampler_set_verdict(services->sampler, &question->key,
                            (target->excluded ? VERDICT_EXCLUDED : 0) |
                                (target->off_cpu ? 0 : VERDICT_NO_OFF_CPU));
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
    services->series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return services;
}

void services_free(Services *services)
{
    if (!services)
        return;
    g_thread_pool_free(services->worker, true, true);
    g_hash_table_unref(services->questions);
    g_hash_table_unref(services->series);
    g_clear_pointer(&services->targets, targets_unref);
    g_free(services);
}

void services_configure(Services *services, Targets *targets, unsigned max_series)
{
    LOCK(services);
    g_autoptr(Targets) old = services->targets;
    services->targets = targets ? targets_ref(targets) : targets_new(&(TargetsOptions){0});
    services->max_series = max_series ?: CAPTURE_DEFAULT_MAX_SERIES;
    g_hash_table_remove_all(services->series);
    sampler_set_selection(services->sampler, !targets_are_selective(services->targets) ? SELECT_ALL
                                             : targets_select_by_executable(services->targets)
                                                 ? SELECT_BY_EXECUTABLE
                                                 : SELECT_BY_CGROUP);
}

static gboolean is_silent(void *series G_GNUC_UNUSED, void *last_window, void *window)
{
    return GPOINTER_TO_SIZE(window) - GPOINTER_TO_SIZE(last_window) > SERIES_KEPT_WINDOWS;
}

void services_finish_window(Services *services)
{
    LOCK(services);
    g_hash_table_foreach_remove(services->series, is_silent, GSIZE_TO_POINTER(++services->window));
}

static bool admit(Services *services, const Target *target)
{
    GString *series = g_string_new(target->service);
    for (size_t i = 0; i < target->label_count; i++)
        g_string_append_printf(series, "\n%s=%s", target->labels[i].key, target->labels[i].value);
    g_autofree char *key = g_string_free(series, false);

    LOCK(services);
    if (g_hash_table_size(services->series) >= services->max_series &&
        !g_hash_table_contains(services->series, key)) {
        services->capped_until_window = services->window + SERIES_KEPT_WINDOWS;
        return false;
    }
    g_hash_table_insert(services->series, g_steal_pointer(&key),
                        GSIZE_TO_POINTER(services->window));
    return true;
}

Target *services_resolve(Services *services, uint64_t cgroup, uint64_t executable, bool capped)
{
    g_autoptr(Targets) targets = services_targets(services);
    g_autoptr(Target) target = resolve(services, targets, cgroup, executable);
    /* What is counted for no cgroup at all has passed the rules already. */
    target->excluded &= cgroup != 0;
    if (!capped || target->excluded || admit(services, target))
        return g_steal_pointer(&target);

    Target *other = targets_resolve(targets, "/", MARKER_OTHER);
    g_free(other->service);
    other->service = g_strdup(MARKER_OTHER);
    other->excluded = false;
    other->off_cpu = target->off_cpu;
    return other;
}

bool services_are_capped(Services *services)
{
    LOCK(services);
    return services->window < services->capped_until_window;
}
