#include "targets/containers.h"

#include <string.h>

#include "base/units.h"
#include "targets/container_names.h"

#define SHORT_ID_LENGTH 12
#define SHORTEST_UID_LENGTH 32
/* For a pod of which neither the API nor the files tell. Its ID would make a series that ends as
 * soon as one of them does. */
#define UNKNOWN_POD "unknown-pod"
/* For this long after that, a pod that is still missing puts the watch in doubt. */
#define DOUBT_NS (60 * NS_PER_S)
#define LONGEST_NAP_US (100 * G_TIME_SPAN_MILLISECOND)

struct Containers {
    ContainerNames *names;
    PodWatch *watch;
};

/* Cgroups that carry their container's name. */
static const struct {
    const char *prefix, *suffix;
} NAMED_CGROUPS[] = {
    {"runc-", ".scope"},
    {"crun-", ".scope"},
    {"lxc.payload.", ""},
};

/* The way down a cgroup's path. */
typedef struct {
    Containers *containers;
    Whereabouts *where;
    unsigned depth;           /* containers so far */
    bool is_named;            /* whether `innermost` has more than an ID */
    char *outer_id;           /* of the first, if it has one */
    char *pod_uid;            /* met since the last container */
    int64_t awaited_until_ns; /* until when news is worth waiting for */
    bool lacks_pod;           /* that the watch should have told of */
} Descent;

/* The ID in "ID", "docker-ID.scope", "libpod-payload-ID", "x.slice:cri-containerd:ID" and the like.
 * conmon's cgroup has it too, but holds the runtime's monitor. */
static char *find_id(const char *folder)
{
    size_t length = strlen(folder) - (g_str_has_suffix(folder, ".scope") ? strlen(".scope") : 0);
    if (length < CONTAINER_ID_LENGTH || strstr(folder, "conmon"))
        return NULL;
    const char *id = folder + length - CONTAINER_ID_LENGTH;
    if (strspn(id, "0123456789abcdef") != CONTAINER_ID_LENGTH ||
        (id > folder && !strchr("-:", id[-1])))
        return NULL;
    return g_strndup(id, CONTAINER_ID_LENGTH);
}

static bool name_by_affixes(const char *folder, Record *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(NAMED_CGROUPS); i++) {
        const char *prefix = NAMED_CGROUPS[i].prefix, *suffix = NAMED_CGROUPS[i].suffix;
        size_t affixes = strlen(prefix) + strlen(suffix);
        if (strlen(folder) > affixes && g_str_has_prefix(folder, prefix) &&
            g_str_has_suffix(folder, suffix)) {
            g_autofree char *name = g_strndup(folder + strlen(prefix), strlen(folder) - affixes);
            RECORD_SET(record->name, name);
            return true;
        }
    }
    return false;
}

/* The UID in "podUID", "kubepods-burstable-podUID.slice" and the like, where systemd has "_" for
 * "-". */
static char *find_pod_uid(const char *folder)
{
    for (const char *at = folder; (at = strstr(at, "pod")); at++) {
        const char *uid = at + strlen("pod");
        size_t length = strspn(uid, "0123456789abcdef-_");
        if (length >= SHORTEST_UID_LENGTH && (at == folder || at[-1] == '-'))
            return g_strdelimit(g_strndup(uid, length), "_", '-');
    }
    return NULL;
}

static bool is_user_unit(const char *folder)
{
    return g_str_has_prefix(folder, "user@") && g_str_has_suffix(folder, ".service");
}

/* Returns whether the name is more than the ID. */
static bool name_by_id(Descent *descent, const char *id, Container *container)
{
    Whereabouts *where = descent->where;
    PodWatch *watch = descent->pod_uid ? descent->containers->watch : NULL;
    bool is_static = watch && !strchr(descent->pod_uid, '-');
    container->pod = watch && !is_static ? pod_watch_find(watch, descent->pod_uid) : NULL;
    ContainerAnswer answer = container_names_find(
        descent->containers->names,
        &(ContainerQuestion){id, container->pod, *where->user_unit ? where->user_unit : NULL,
                             descent->outer_id});
    g_autofree char *static_key =
        is_static ? pod_static_key(answer.record.namespace, answer.record.pod) : NULL;
    if (is_static)
        container->pod = pod_watch_find(watch, static_key);
    where->opts_out |=
        container->pod ? container->pod->opts_out
                       : watch && pod_watch_had_opted_out(watch, static_key ?: descent->pod_uid);
    bool is_named = *answer.record.name;
    bool lacks_pod = watch && !container->pod && !pod_watch_is_failing(watch);
    descent->lacks_pod |= lacks_pod;
    if (answer.is_sought || lacks_pod || (descent->pod_uid && !is_named))
        descent->awaited_until_ns =
            MAX(descent->awaited_until_ns, answer.since_ns + CONTAINER_GRACE_NS);

    container->record = answer.record;
    if (is_named)
        return true;
    if (container->pod)
        pod_describe(container->pod, id, &container->record);
    else if (watch)
        RECORD_SET(container->record.name, UNKNOWN_POD);
    else
        memcpy(container->record.name, id, SHORT_ID_LENGTH);
    return container->pod;
}

/* What a user calls their container must not merge with a name of the host's. */
static void make_users_own(const char *unit, Record *record)
{
    g_autofree char *name =
        g_strdup_printf("%.*s/%s", (int)(strrchr(unit, '.') - unit), unit, record->name);
    RECORD_SET(record->name, name);
    *record->namespace = *record->pod = '\0';
}

/* Takes the container's pod. One that a pod has started is part of that pod. */
static void enter(Descent *descent, Container *container, bool is_named)
{
    Whereabouts *where = descent->where;
    Container *last = &where->innermost;
    if (*where->user_unit)
        make_users_own(where->user_unit, &container->record);
    bool is_nested = descent->depth++;
    g_clear_pointer(&descent->pod_uid, g_free);
    if (descent->is_named && !is_named)
        return;

    if (!*container->record.namespace) {
        RECORD_SET(container->record.namespace, last->record.namespace);
        RECORD_SET(container->record.pod, last->record.pod);
        container->pod = container->pod ?: pod_ref(last->pod);
    }
    if (is_nested) {
        where->outer = where->outer ?: g_array_new(false, false, sizeof(Container));
        g_array_append_val(where->outer, *last);
    }
    *last = *container;
    descent->is_named = is_named;
}

static void descend(Descent *descent, const char *parent, const char *folder)
{
    Whereabouts *where = descent->where;
    bool is_hosts = !descent->depth && !*where->user_unit;
    char *uid = *where->user_unit ? NULL : find_pod_uid(folder);
    if (uid) {
        g_free(descent->pod_uid);
        descent->pod_uid = uid;
    }
    if (!*folder || *folder == '.' || g_str_has_suffix(folder, ".slice"))
        return;
    if (is_hosts && is_user_unit(folder)) {
        RECORD_SET(where->user_unit, folder);
        g_clear_pointer(&descent->pod_uid, g_free);
        return;
    }

    Container container = {0};
    g_autofree char *id = find_id(folder);
    if (id) {
        enter(descent, &container, name_by_id(descent, id, &container));
        descent->outer_id = is_hosts ? g_steal_pointer(&id) : descent->outer_id;
    } else if (name_by_affixes(folder, &container.record)) {
        enter(descent, &container, true);
    } else if (is_hosts && container_names_include(descent->containers->names, parent, folder)) {
        RECORD_SET(container.record.name, folder);
        enter(descent, &container, true);
    }
}

static Descent follow_path(Containers *containers, char **folders, Whereabouts *where)
{
    Descent descent = {.containers = containers, .where = where};
    for (char **folder = folders; *folder; folder++)
        descend(&descent, folder > folders ? folder[-1] : "", *folder);
    g_clear_pointer(&descent.outer_id, g_free);
    g_clear_pointer(&descent.pod_uid, g_free);
    return descent;
}

bool containers_find(Containers *containers, const char *cgroup, int64_t deadline_ns,
                     Whereabouts *where)
{
    g_auto(GStrv) folders = g_strsplit(cgroup, "/", -1);
    Descent descent = follow_path(containers, folders, where);
    for (int64_t nap_us = G_TIME_SPAN_MILLISECOND;
         monotonic_ns() < MIN(descent.awaited_until_ns, deadline_ns);
         nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
        g_usleep(nap_us);
        whereabouts_clear(where);
        descent = follow_path(containers, folders, where);
    }
    int64_t overdue_ns = monotonic_ns() - descent.awaited_until_ns;
    if (deadline_ns && descent.lacks_pod && overdue_ns < DOUBT_NS)
        pod_watch_doubt(containers->watch);
    return descent.depth;
}

void whereabouts_clear(Whereabouts *where)
{
    pod_unref(where->innermost.pod);
    for (guint i = 0; where->outer && i < where->outer->len; i++)
        pod_unref(g_array_index(where->outer, Container, i).pod);
    g_clear_pointer(&where->outer, g_array_unref);
    *where = (Whereabouts){0};
}

Containers *containers_new(const char *root, PodWatch *watch)
{
    Containers *containers = g_atomic_rc_box_new(Containers);
    *containers = (Containers){container_names_new(root ?: "/"), watch};
    return containers;
}

const char *containers_root(const Containers *containers)
{
    return container_names_root(containers->names);
}

bool containers_have_pods(const Containers *containers)
{
    return containers->watch;
}

Containers *containers_ref(Containers *containers)
{
    return g_atomic_rc_box_acquire(containers);
}

static void containers_clear(void *data)
{
    container_names_unref(((Containers *)data)->names);
}

void containers_unref(Containers *containers)
{
    if (containers)
        g_atomic_rc_box_release_full(containers, containers_clear);
}
