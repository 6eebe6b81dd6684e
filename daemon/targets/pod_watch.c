#include "targets/pod_watch.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/units.h"
#include "targets/opt_outs.h"
#include "targets/pod_table.h"

#define SHORTEST_PAUSE_MS 250
#define LONGEST_PAUSE_MS 16000
/* A watch that ends sooner has failed. */
#define STEADY_NS NS_PER_S
#define DOUBTFUL_SILENCE_NS (2 * NS_PER_S)
#define PATIENCE_FOR_MEMORY_NS (2 * NS_PER_S)
#define HTTP_GONE 410

struct PodWatch {
    const ApiOptions *options;
    OptOuts *opt_outs;
    GThread *thread;
    int wake_fd;
    /* The thread's own. A watch from scratch begins with every pod, in no order, as ADDED; so there
     * is a version to go on from only after the first event of another type. */
    char *version;
    int64_t accepted_ns; /* of this request, or 0 */
    bool was_routine;    /* the error that has ended it */
    bool spares_bookmarks;
    bool has_warned;

    GMutex lock;
    PodTable *table;
    GPtrArray *keys; /* ends in NULL */
    PodWatchStats stats;
    int64_t heard_ns;
    bool has_new_keys, is_doubted, is_stopping;
};

#define LOCK(watch) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(watch)->lock)

static void on_accepted(void *context)
{
    PodWatch *watch = context;
    LOCK(watch);
    watch->heard_ns = watch->accepted_ns = monotonic_ns();
    watch->stats.is_watching = true;
    if (!watch->version)
        pod_table_depart_all(watch->table);
    *watch->stats.last_error = '\0';
}

/* Returns the pod, if it is one. */
static Pod *put_pod(PodWatch *watch, const json_t *object, bool is_deleted)
{
    LOCK(watch);
    watch->heard_ns = monotonic_ns();
    Pod *pod = pod_new(object, (GStrv)watch->keys->pdata);
    watch->stats.unread += pod && !pod_table_put(watch->table, pod, is_deleted);
    return pod;
}

static void take_event(PodWatch *watch, const char *type, const json_t *object)
{
    bool is_deleted = g_str_equal(type, "DELETED");
    g_autoptr(Pod) pod = put_pod(watch, object, is_deleted);
    if (pod)
        opt_outs_set(watch->opt_outs, pod->key, pod->opts_out && !is_deleted);
    if (watch->has_warned)
        g_message("the API server tells of pods again");
    watch->has_warned = false;

    const char *version = json_text_at(json_object_get(object, "metadata"), "resourceVersion");
    if (!version || (!watch->version && g_str_equal(type, "ADDED")))
        return;
    g_free(watch->version);
    watch->version = g_strdup(version);
}

static bool on_line(const char *line, void *context, GError **error)
{
    PodWatch *watch = context;
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    g_autoptr(GError) cause = NULL;
    json_auto_t *event =
        line ? json_load_leased(line, &work, PATIENCE_FOR_MEMORY_NS, &cause) : NULL;
    if (!line || g_error_matches(cause, SMOLDER_ERROR, ERROR_FAILED)) {
        LOCK(watch);
        watch->stats.unread++;
        return true;
    }
    const char *type = json_text_at(event, "type");
    const json_t *object = json_object_get(event, "object");
    if (!type)
        return fail(error, "cannot read the API server's answer: %s",
                    cause ? cause->message : "it is not a watch");
    if (!g_str_equal(type, "ERROR")) {
        take_event(watch, type, object);
        return true;
    }

    /* The server keeps only minutes of history, and none from before its start. And on an etcd
     * older than 3.5.13, Kubernetes 1.34 refuses a watch from scratch that asks for bookmarks. */
    watch->was_routine = watch->version
                             ? json_integer_value(json_object_get(object, "code")) == HTTP_GONE
                             : !watch->spares_bookmarks;
    watch->spares_bookmarks ^= !watch->version;
    return fail_as(error, ERROR_NOT_FOUND, "the API server has ended the watch: %.300s",
                   json_text_at(object, "message") ?: "");
}

static bool must_end(PodWatch *watch)
{
    LOCK(watch);
    return watch->is_stopping || watch->has_new_keys || watch->is_doubted;
}

/* False when it is time to stop. */
static bool begin_request(PodWatch *watch)
{
    LOCK(watch);
    eventfd_t wakes;
    eventfd_read(watch->wake_fd, &wakes);
    if (watch->has_new_keys || watch->is_doubted)
        g_clear_pointer(&watch->version, g_free);
    watch->has_new_keys = watch->is_doubted = watch->was_routine = false;
    watch->accepted_ns = 0;
    return !watch->is_stopping;
}

static void end_request(PodWatch *watch, const GError *error)
{
    if (error && error->code == ERROR_NOT_FOUND)
        g_clear_pointer(&watch->version, g_free);
    LOCK(watch);
    watch->heard_ns = 0;
    if (error && watch->was_routine)
        g_message("reading the pods anew, since %s", error->message);
    if (!error || watch->was_routine)
        return;
    PodWatchStats *stats = &watch->stats;
    if (!watch->has_warned)
        g_warning("new pods have no labels from Kubernetes: %s", error->message);
    watch->has_warned = true;
    g_strlcpy(stats->last_error, error->message, sizeof(stats->last_error));
    stats->is_watching = false;
    stats->failures++;
}

static void *run(void *data)
{
    PodWatch *watch = data;
    const ApiListener listener = {on_accepted, on_line, watch->wake_fd, watch};
    for (int pause_ms = 0; begin_request(watch);) {
        g_autoptr(GError) error = NULL;
        api_stream(watch->options, watch->version, watch->version || !watch->spares_bookmarks,
                   &listener, &error);
        bool was_steady = watch->accepted_ns && monotonic_ns() - watch->accepted_ns > STEADY_NS;
        bool was_cut_short = must_end(watch);
        if (!error && !was_steady && !was_cut_short)
            fail(&error, "the API server has closed the watch at once");
        end_request(watch, error);

        pause_ms = was_steady ? 0 : pause_ms;
        if (!error || watch->was_routine || was_cut_short)
            continue;
        pause_ms = CLAMP(2 * pause_ms, SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS);
        poll(&(struct pollfd){watch->wake_fd, POLLIN, 0}, 1,
             g_random_int_range(pause_ms / 2, pause_ms));
    }
    return NULL;
}

PodWatch *pod_watch_new(const ApiOptions *options, const char *state_dir)
{
    PodWatch *watch = g_new0(PodWatch, 1);
    watch->options = options;
    watch->opt_outs = opt_outs_open(state_dir);
    watch->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watch->table = pod_table_new();
    watch->keys = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(watch->keys, NULL);
    g_autofree char *url = api_url(options, NULL);
    watch->stats.node = options->node;
    g_strlcpy(watch->stats.url, url ?: "", sizeof(watch->stats.url));
    return watch;
}

static void signal_thread(PodWatch *watch, bool *flag)
{
    *flag = true;
    eventfd_write(watch->wake_fd, 1);
}

void pod_watch_free(PodWatch *watch)
{
    if (!watch)
        return;
    g_mutex_lock(&watch->lock);
    signal_thread(watch, &watch->is_stopping);
    g_mutex_unlock(&watch->lock);
    if (watch->thread)
        g_thread_join(watch->thread);
    close(watch->wake_fd);
    pod_table_free(watch->table);
    opt_outs_free(watch->opt_outs);
    g_ptr_array_unref(watch->keys);
    g_free(watch->version);
    g_free(watch);
}

void pod_watch_follow(PodWatch *watch, char *const *keys)
{
    LOCK(watch);
    for (; *keys; keys++) {
        if (g_strv_contains((const char **)watch->keys->pdata, *keys))
            continue;
        g_ptr_array_insert(watch->keys, 0, g_strdup(*keys));
        signal_thread(watch, &watch->has_new_keys);
    }
    if (*watch->stats.last_error)
        signal_thread(watch, &watch->is_doubted);
    watch->thread = watch->thread ?: g_thread_new("pods", run, watch);
}

Pod *pod_watch_find(PodWatch *watch, const char *key)
{
    LOCK(watch);
    return pod_table_find(watch->table, key);
}

bool pod_watch_had_opted_out(PodWatch *watch, const char *key)
{
    return opt_outs_include(watch->opt_outs, key);
}

bool pod_watch_is_failing(PodWatch *watch)
{
    LOCK(watch);
    return *watch->stats.last_error;
}

void pod_watch_doubt(PodWatch *watch)
{
    LOCK(watch);
    if (watch->heard_ns && monotonic_ns() - watch->heard_ns > DOUBTFUL_SILENCE_NS)
        signal_thread(watch, &watch->is_doubted);
}

PodWatchStats pod_watch_stats(PodWatch *watch)
{
    if (!watch)
        return (PodWatchStats){0};
    LOCK(watch);
    watch->stats.pods = pod_table_living(watch->table);
    watch->stats.bytes = pod_table_bytes(watch->table);
    return watch->stats;
}
