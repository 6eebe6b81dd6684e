#include "targets/pod.h"

#include <string.h>

#include "base/json.h"

#define MAX_TEXT_BYTES 1024
#define BYTES_PER_TEXT 32 /* its pointer, and what malloc adds */
/* In minutes since 1970: Kubernetes has named a CronJob's jobs by those since April 2021. */
#define FIRST_CRON_MINUTE 26900000
#define MINUTES_PER_DAY 1440

static char *keep(Pod *pod, const char *text)
{
    char *copy = text && *text ? g_strndup(text, strnlen(text, MAX_TEXT_BYTES)) : NULL;
    pod->bytes += copy ? strlen(copy) + BYTES_PER_TEXT : 0;
    return copy;
}

static void append(Pod *pod, GStrvBuilder *list, const char *text)
{
    g_autofree char *kept = keep(pod, text);
    g_strv_builder_add(list, kept ?: "");
}

static GStrv keep_pairs(Pod *pod, const json_t *all, char *const *keys)
{
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    for (; keys && *keys; keys++) {
        const char *value = json_text_at(all, *keys);
        g_autofree char *pair = value ? g_strconcat(*keys, "=", value, NULL) : NULL;
        if (pair)
            append(pod, pairs, pair);
    }
    return g_strv_builder_end(pairs);
}

/* An ID is written "containerd://ID". */
static void keep_container(Pod *pod, GStrvBuilder *list, const json_t *status, const json_t *run)
{
    const char *id = strrchr(json_text_at(run, "containerID") ?: "", '/');
    if (!id)
        return;
    append(pod, list, id + 1);
    append(pod, list, json_text_at(status, "name"));
    append(pod, list, json_text_at(status, "image"));
}

static GStrv keep_containers(Pod *pod, const json_t *status)
{
    static const char *const groups[] = {"containerStatuses", "initContainerStatuses",
                                         "ephemeralContainerStatuses"};
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        const json_t *group = json_object_get(status, groups[i]);
        for (size_t j = 0; j < json_array_size(group); j++) {
            const json_t *each = json_array_get(group, j);
            keep_container(pod, list, each, each);
            keep_container(pod, list, each,
                           json_object_get(json_object_get(each, "lastState"), "terminated"));
        }
    }
    return g_strv_builder_end(list);
}

static const json_t *find_controller(const json_t *metadata)
{
    const json_t *owners = json_object_get(metadata, "ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++)
        if (json_is_true(json_object_get(json_array_get(owners, i), "controller")))
            return json_array_get(owners, i);
    return NULL;
}

/* The kind of the owner's owner, if the end of the owner's name is one that such a kind gives. The
 * rights to read pods tell no more than that. */
static const char *kind_above(const char *kind, const char *ending, const json_t *labels)
{
    guint64 tomorrow = g_get_real_time() / G_TIME_SPAN_MINUTE + MINUTES_PER_DAY;
    if (g_str_equal(kind, "Job"))
        return g_ascii_string_to_unsigned(ending, 10, FIRST_CRON_MINUTE, tomorrow, NULL, NULL)
                   ? "CronJob"
                   : NULL;
    if (!g_str_equal(kind, "ReplicaSet"))
        return NULL;
    if (g_strcmp0(json_text_at(labels, "pod-template-hash"), ending) == 0)
        return "Deployment";
    return g_strcmp0(json_text_at(labels, "rollouts-pod-template-hash"), ending) == 0 ? "Rollout"
                                                                                      : NULL;
}

/* A static pod's owner is its node. */
static void find_workload(Pod *pod, const json_t *metadata)
{
    const json_t *owner = find_controller(metadata);
    const char *kind = json_text_at(owner, "kind");
    if (!kind || g_str_equal(kind, "Node") ||
        !(pod->workload = keep(pod, json_text_at(owner, "name"))))
        return;
    char *dash = strrchr(pod->workload, '-');
    const char *above =
        dash ? kind_above(kind, dash + 1, json_object_get(metadata, "labels")) : NULL;
    if (above)
        *dash = '\0';
    pod->workload_kind = keep(pod, above ?: kind);
}

/* Alloy reads "-" in a key as "_". */
static char *find_service(Pod *pod, const json_t *annotations)
{
    g_autofree char *name = g_strdup(json_text_at(annotations, "pyroscope.io/service_name")
                                         ?: json_text_at(annotations, "pyroscope.io/service-name"));
    return name ? keep(pod, g_strstrip(name)) : NULL;
}

static bool says_no(const json_t *pairs)
{
    static const char *const words[] = {"false", "no", "off", "0", NULL};
    g_autofree char *value = g_ascii_strdown(json_text_at(pairs, POD_SWITCH) ?: "", -1);
    return g_strv_contains(words, g_strstrip(value));
}

char *pod_static_key(const char *namespace, const char *name)
{
    return g_strconcat(namespace, "/", name, NULL);
}

static char *find_key(Pod *pod, const json_t *metadata, const json_t *annotations)
{
    bool is_mirror =
        json_text_at(annotations, "kubernetes.io/config.mirror") && pod->namespace && pod->name;
    g_autofree char *key = is_mirror ? pod_static_key(pod->namespace, pod->name) : NULL;
    return keep(pod, key ?: json_text_at(metadata, "uid"));
}

Pod *pod_new(const json_t *object, char *const *keys)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const json_t *labels = json_object_get(metadata, "labels");
    const json_t *annotations = json_object_get(metadata, "annotations");
    g_autoptr(Pod) pod = g_atomic_rc_box_new0(Pod);
    pod->bytes = sizeof(Pod) + 4 * BYTES_PER_TEXT;
    pod->namespace = keep(pod, json_text_at(metadata, "namespace"));
    pod->name = keep(pod, json_text_at(metadata, "name"));
    pod->key = find_key(pod, metadata, annotations);
    find_workload(pod, metadata);
    pod->service = find_service(pod, annotations);
    pod->opts_out = says_no(labels) || says_no(annotations);
    pod->labels = keep_pairs(pod, labels, keys);
    pod->annotations = keep_pairs(pod, annotations, keys);
    pod->containers = keep_containers(pod, json_object_get(object, "status"));
    return pod->key && pod->namespace && pod->name ? g_steal_pointer(&pod) : NULL;
}

Pod *pod_ref(Pod *pod)
{
    return pod ? g_atomic_rc_box_acquire(pod) : NULL;
}

static void pod_clear(void *data)
{
    Pod *pod = data;
    g_free(pod->key);
    g_free(pod->namespace);
    g_free(pod->name);
    g_free(pod->workload);
    g_free(pod->workload_kind);
    g_free(pod->service);
    g_strfreev(pod->labels);
    g_strfreev(pod->annotations);
    g_strfreev(pod->containers);
}

void pod_unref(Pod *pod)
{
    if (pod)
        g_atomic_rc_box_release_full(pod, pod_clear);
}

bool pod_describe(const Pod *pod, const char *id, Record *record)
{
    char **container = pod->containers;
    while (*container && !g_str_equal(*container, id))
        container += 3;
    RECORD_SET(record->namespace, pod->namespace);
    RECORD_SET(record->pod, pod->name);
    RECORD_SET(record->name, *container ? container[1] : SANDBOX_NAME);
    RECORD_SET(record->image, *container ? container[2] : NULL);
    return *container;
}
