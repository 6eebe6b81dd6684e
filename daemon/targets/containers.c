#include "targets/containers.h"

#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"

#define ID_LENGTH 64
#define SHORT_ID_LENGTH 12
#define MAX_RECORD_BYTES (4 * MIB)
#define NAMES_PER_GENERATION 1024

/* Two generations bound the memory: the old one is dropped when the new one is full, and a name
 * in use moves to the new one. */
struct Containers {
    char *root;
    GMutex lock;
    GHashTable *recent, *old; /* ID to Container */
};

static const char *const CONTAINERD_TASKS[] = {
    "run/containerd/io.containerd.runtime.v2.task",
    "run/k3s/containerd/io.containerd.runtime.v2.task",
    "run/k0s/containerd/io.containerd.runtime.v2.task",
    "var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task",
};

/* Shared by Podman and CRI-O. */
static const char *const CONTAINER_STORES[] = {
    "run/containers/storage/overlay-containers",
    "var/lib/containers/storage/overlay-containers",
};

/* Cgroups that carry their container's name. */
static const struct {
    const char *prefix, *suffix;
} NAMED_CGROUPS[] = {
    {"runc-", ".scope"},
    {"crun-", ".scope"},
    {"lxc.payload.", ""},
};

#define read_json(containers, ...)                                                                 \
    read_json_at(g_build_filename((containers)->root, __VA_ARGS__, NULL))

static json_t *read_json_at(char *taken_path)
{
    g_autofree char *path = taken_path;
    g_autofree char *text = file_read(path, MAX_RECORD_BYTES, NULL, NULL);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static GStrv list_folder(const Containers *containers, const char *folder, const char *glob)
{
    g_autofree char *path = g_build_filename(containers->root, folder, NULL);
    return folder_list(path, glob, NULL) ?: g_new0(char *, 1);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

#define SET(field, text) g_strlcpy(field, (text) ?: "", sizeof(field))

/* containerd has keys of its own; CRI-O and Docker use the kubelet's. */
static bool read_annotations(const json_t *notes, Container *container)
{
    SET(container->namespace, text_at(notes, "io.kubernetes.cri.sandbox-namespace")
                                  ?: text_at(notes, "io.kubernetes.pod.namespace"));
    SET(container->pod, text_at(notes, "io.kubernetes.cri.sandbox-name")
                            ?: text_at(notes, "io.kubernetes.pod.name"));
    SET(container->image, text_at(notes, "io.kubernetes.cri.image-name")
                              ?: text_at(notes, "io.kubernetes.cri-o.ImageName"));
    /* containerd gives a pod's sandbox no name. The other runtimes call it POD. */
    const char *otherwise = *container->pod ? "POD" : text_at(notes, "nerdctl/name");
    SET(container->name, text_at(notes, "io.kubernetes.cri.container-name")
                             ?: text_at(notes, "io.kubernetes.container.name") ?: otherwise);
    return *container->name;
}

static json_t *read_docker_record(const Containers *containers, const char *id)
{
    json_auto_t *settings = read_json(containers, "etc/docker/daemon.json");
    const char *roots[] = {text_at(settings, "data-root") ?: "var/lib/docker",
                           "var/snap/docker/common/var-lib-docker"};
    json_t *record = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && !record; i++)
        record = read_json(containers, roots[i], "containers", id, "config.v2.json");
    return record;
}

static bool ask_docker(const Containers *containers, const char *id, Container *container)
{
    json_auto_t *record = read_docker_record(containers, id);
    const json_t *config = json_object_get(record, "Config");
    const json_t *labels = json_object_get(config, "Labels");
    /* The name of a Swarm task is new at each start. */
    const char *name = text_at(labels, "com.docker.swarm.service.name") ?: text_at(record, "Name") ?: "";
    if (!read_annotations(labels, container))
        SET(container->name, name + (*name == '/'));
    SET(container->image, text_at(config, "Image"));
    return *container->name;
}

static bool ask_containerd(const Containers *containers, const char *id, Container *container)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINERD_TASKS); i++) {
        g_auto(GStrv) spaces = list_folder(containers, CONTAINERD_TASKS[i], "*");
        for (char **space = spaces; *space; space++) {
            json_auto_t *spec =
                read_json(containers, CONTAINERD_TASKS[i], *space, id, "config.json");
            if (read_annotations(json_object_get(spec, "annotations"), container))
                return true;
        }
    }
    return false;
}

static bool ask_crio(const Containers *containers, const char *id, Container *container)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINER_STORES); i++) {
        json_auto_t *spec = read_json(containers, CONTAINER_STORES[i], id, "userdata/config.json");
        if (read_annotations(json_object_get(spec, "annotations"), container))
            return true;
    }
    return false;
}

static bool search_podman_list(const json_t *list, const char *id, Container *container)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (g_strcmp0(text_at(entry, "id"), id) != 0)
            continue;
        json_auto_t *metadata = json_loads(text_at(entry, "metadata") ?: "", 0, NULL);
        SET(container->image, text_at(metadata, "image-name"));
        SET(container->name, json_string_value(json_array_get(json_object_get(entry, "names"), 0)));
    }
    return *container->name;
}

static bool ask_podman(const Containers *containers, const char *id, Container *container)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINER_STORES); i++) {
        json_auto_t *kept = read_json(containers, CONTAINER_STORES[i], "containers.json");
        json_auto_t *passing =
            read_json(containers, CONTAINER_STORES[i], "volatile-containers.json");
        if (search_podman_list(kept, id, container) || search_podman_list(passing, id, container))
            return true;
    }
    return false;
}

/* Whatever the runtime, the kubelet links each log as POD_NAMESPACE_CONTAINER-ID.log. */
static bool ask_kubelet(const Containers *containers, const char *id, Container *container)
{
    g_autofree char *glob = g_strdup_printf("?*_?*_?*-%s.log", id);
    g_auto(GStrv) links = list_folder(containers, "var/log/containers", glob);
    if (!links[0])
        return false;

    *strrchr(links[0], '-') = '\0';
    g_auto(GStrv) parts = g_strsplit(links[0], "_", 3);
    SET(container->pod, parts[0]);
    SET(container->namespace, parts[1]);
    SET(container->name, parts[2]);
    return true;
}

static GHashTable *generation_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void remember(Containers *containers, const char *id, const Container *container)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&containers->lock);
    if (g_hash_table_size(containers->recent) >= NAMES_PER_GENERATION) {
        g_hash_table_unref(containers->old);
        containers->old = containers->recent;
        containers->recent = generation_new();
    }
    g_hash_table_insert(containers->recent, g_strdup(id), g_memdup2(container, sizeof(*container)));
}

static bool recall(Containers *containers, const char *id, Container *container)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&containers->lock);
    const Container *known =
        g_hash_table_lookup(containers->recent, id) ?: g_hash_table_lookup(containers->old, id);
    if (known)
        *container = *known;
    return known;
}

/* A miss is not remembered, because a cgroup can exist before its runtime has written the name. */
static void name_by_id(Containers *containers, const char *id, Container *container)
{
    if (recall(containers, id, container) || ask_docker(containers, id, container) ||
        ask_containerd(containers, id, container) || ask_crio(containers, id, container) ||
        ask_kubelet(containers, id, container) || ask_podman(containers, id, container)) {
        remember(containers, id, container);
        return;
    }
    *container = (Container){0};
    memcpy(container->name, id, SHORT_ID_LENGTH);
}

/* The ID in "ID", "docker-ID.scope", "libpod-payload-ID", "x.slice:cri-containerd:ID" and the like.
 * conmon's cgroup has it too, but holds the runtime's monitor. */
static char *find_id(const char *folder)
{
    size_t length = strlen(folder) - (g_str_has_suffix(folder, ".scope") ? strlen(".scope") : 0);
    if (length < ID_LENGTH || strstr(folder, "conmon"))
        return NULL;
    const char *id = folder + length - ID_LENGTH;
    if (strspn(id, "0123456789abcdef") != ID_LENGTH || (id > folder && !strchr("-:", id[-1])))
        return NULL;
    return g_strndup(id, ID_LENGTH);
}

static bool name_by_affixes(const char *folder, Container *container)
{
    for (size_t i = 0; i < G_N_ELEMENTS(NAMED_CGROUPS); i++) {
        const char *prefix = NAMED_CGROUPS[i].prefix, *suffix = NAMED_CGROUPS[i].suffix;
        size_t affixes = strlen(prefix) + strlen(suffix);
        if (strlen(folder) > affixes && g_str_has_prefix(folder, prefix) &&
            g_str_has_suffix(folder, suffix)) {
            g_autofree char *name = g_strndup(folder + strlen(prefix), strlen(folder) - affixes);
            SET(container->name, name);
            return true;
        }
    }
    return false;
}

static bool has_folder(const Containers *containers, const char *place, const char *name)
{
    g_autofree char *path = g_build_filename(containers->root, place, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

/* runc, crun and ctr, used alone, name the cgroup and their state folder after the container. */
static bool name_by_state(Containers *containers, const char *parent, const char *folder,
                          Container *container)
{
    g_autofree char *tasks = g_build_filename(CONTAINERD_TASKS[0], parent, NULL);
    if (!recall(containers, folder, container) && !has_folder(containers, "run/runc", folder) &&
        !has_folder(containers, "run/crun", folder) &&
        !(*parent && has_folder(containers, tasks, folder)))
        return false;
    SET(container->name, folder);
    remember(containers, folder, container);
    return true;
}

static bool is_user_unit(const char *folder)
{
    return g_str_has_prefix(folder, "user@") && g_str_has_suffix(folder, ".service");
}

/* A user chooses the names below their unit, so none of those may stand for a container of the
 * host's, or be looked up in the runtimes' files. */
static bool find_users_container(const char *unit, char **folders, Container *container)
{
    for (; *folders; folders++) {
        g_autofree char *id = find_id(*folders);
        if (id)
            memcpy(container->name, id, SHORT_ID_LENGTH);
        else if (!name_by_affixes(*folders, container))
            continue;
        g_autofree char *name =
            g_strdup_printf("%.*s/%s", (int)(strrchr(unit, '.') - unit), unit, container->name);
        SET(container->name, name);
        SET(container->user_unit, unit);
        return true;
    }
    return false;
}

bool containers_find(Containers *containers, const char *cgroup, Container *container)
{
    *container = (Container){0};
    g_auto(GStrv) folders = g_strsplit(cgroup, "/", -1);
    for (char **folder = folders; *folder; folder++) {
        if (!**folder || **folder == '.' || g_str_has_suffix(*folder, ".slice"))
            continue;
        if (is_user_unit(*folder))
            return find_users_container(*folder, folder + 1, container);
        g_autofree char *id = find_id(*folder);
        if (id)
            name_by_id(containers, id, container);
        if (id || name_by_affixes(*folder, container) ||
            name_by_state(containers, folder > folders ? folder[-1] : "", *folder, container))
            return true;
    }
    return false;
}

Containers *containers_new(const char *root)
{
    Containers *containers = g_atomic_rc_box_new0(Containers);
    containers->root = g_strdup(root ?: "/");
    containers->recent = generation_new();
    containers->old = generation_new();
    return containers;
}

const char *containers_root(const Containers *containers)
{
    return containers->root;
}

Containers *containers_ref(Containers *containers)
{
    return g_atomic_rc_box_acquire(containers);
}

static void containers_clear(void *data)
{
    Containers *containers = data;
    g_free(containers->root);
    g_hash_table_unref(containers->recent);
    g_hash_table_unref(containers->old);
}

void containers_unref(Containers *containers)
{
    if (containers)
        g_atomic_rc_box_release_full(containers, containers_clear);
}
