#include "targets/records.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "base/json.h"
#include "base/units.h"

#define MAX_BYTES (4 * MIB)
#define MAX_FOREIGN_BYTES MIB
#define USER_STORAGE ".local/share/containers/storage"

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

/* Whose files are read. */
typedef struct {
    int root;
    size_t max_bytes;
    const char *home; /* of a user who runs containers without root, or NULL */
    uid_t user;       /* who must own each file then, so that no link leads to another's */
    Lease work;
} Reader;

static void reader_clear(Reader *reader)
{
    lease_end(&reader->work);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

#define READER(root, max_bytes)                                                                    \
    {                                                                                              \
        root, max_bytes, .work.account = ACCOUNT_WORK                                              \
    }

#define read_text(reader, ...) read_text_at(reader, g_build_filename(__VA_ARGS__, NULL))
#define read_json(reader, ...) take_json(reader, read_text(reader, __VA_ARGS__))

static char *read_text_at(const Reader *reader, char *taken_path)
{
    g_autofree char *path = taken_path;
    return file_read_in_root(reader->root, path, reader->max_bytes,
                             reader->home ? reader->user : ANY_OWNER);
}

static json_t *take_json(Reader *reader, char *taken_text)
{
    g_autofree char *text = taken_text;
    return text ? json_load_leased(text, &reader->work, 0, NULL) : NULL;
}

/* containerd has keys of its own; CRI-O and Docker use the kubelet's. */
static bool read_annotations(const json_t *notes, Record *record)
{
    RECORD_SET(record->namespace, json_text_at(notes, "io.kubernetes.cri.sandbox-namespace")
                                      ?: json_text_at(notes, "io.kubernetes.pod.namespace"));
    RECORD_SET(record->pod, json_text_at(notes, "io.kubernetes.cri.sandbox-name")
                                ?: json_text_at(notes, "io.kubernetes.pod.name"));
    RECORD_SET(record->image, json_text_at(notes, "io.kubernetes.cri.image-name")
                                  ?: json_text_at(notes, "io.kubernetes.cri-o.ImageName"));
    /* containerd gives a pod's sandbox no name. The other runtimes call it POD. */
    const char *otherwise = *record->pod ? SANDBOX_NAME : json_text_at(notes, "nerdctl/name");
    RECORD_SET(record->name, json_text_at(notes, "io.kubernetes.cri.container-name")
                             ?: json_text_at(notes, "io.kubernetes.container.name") ?: otherwise);
    return *record->name;
}

static json_t *read_docker_record(Reader *reader, const char *id)
{
    const char *home = reader->home;
    json_auto_t *settings =
        read_json(reader, home ?: "etc", home ? ".config" : "", "docker/daemon.json");
    g_autofree char *usual =
        g_build_filename(home ?: "", home ? ".local/share" : "var/lib", "docker", NULL);
    const char *roots[] = {json_text_at(settings, "data-root") ?: usual,
                           "var/snap/docker/common/var-lib-docker"};
    json_t *record = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && !record; i++)
        record = read_json(reader, roots[i], "containers", id, "config.v2.json");
    return record;
}

static bool ask_docker(Reader *reader, const char *id, Record *record)
{
    json_auto_t *all = read_docker_record(reader, id);
    const json_t *config = json_object_get(all, "Config");
    const json_t *labels = json_object_get(config, "Labels");
    /* The name of a Swarm task is new at each start. */
    const char *name = json_text_at(labels, "com.docker.swarm.service.name") ?: json_text_at(all, "Name") ?: "";
    if (!read_annotations(labels, record))
        RECORD_SET(record->name, name + (*name == '/'));
    RECORD_SET(record->image, json_text_at(config, "Image"));
    return *record->name;
}

/* A file in the folder of containerd's task, whichever namespace has that. */
static char *read_task_file(const Reader *reader, const char *id, const char *name)
{
    char *text = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINERD_TASKS) && !text; i++) {
        g_auto(GStrv) spaces = folder_list_in_root(reader->root, CONTAINERD_TASKS[i], "*");
        for (char **space = spaces; *space && !text; space++)
            text = read_text(reader, CONTAINERD_TASKS[i], *space, id, name);
    }
    return text;
}

/* One that Podman or CRI-O keeps for the container. */
static char *read_stored_file(const Reader *reader, const char *id, const char *name)
{
    char *text = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINER_STORES) && !text; i++)
        text = read_text(reader, CONTAINER_STORES[i], id, "userdata", name);
    return text;
}

static bool ask_bundle(Reader *reader, const char *id, Record *record)
{
    json_auto_t *spec = take_json(reader, read_task_file(reader, id, "config.json")
                                              ?: read_stored_file(reader, id, "config.json"));
    return read_annotations(json_object_get(spec, "annotations"), record);
}

static bool search_podman_list(Reader *reader, const char *store, const char *name, const char *id,
                               Record *record)
{
    json_auto_t *list = read_json(reader, store, name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (g_strcmp0(json_text_at(entry, "id"), id) != 0)
            continue;
        json_auto_t *metadata = take_json(reader, g_strdup(json_text_at(entry, "metadata")));
        RECORD_SET(record->image, json_text_at(metadata, "image-name"));
        RECORD_SET(record->name,
                   json_string_value(json_array_get(json_object_get(entry, "names"), 0)));
        break;
    }
    return *record->name;
}

static bool search_podman_store(Reader *reader, const char *store, const char *id, Record *record)
{
    return search_podman_list(reader, store, "containers.json", id, record) ||
           search_podman_list(reader, store, "volatile-containers.json", id, record);
}

static bool ask_podman(Reader *reader, const char *id, Record *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINER_STORES); i++)
        if (search_podman_store(reader, CONTAINER_STORES[i], id, record))
            return true;
    return false;
}

/* Without root, it often has to do without overlayfs. */
static bool ask_users_podman(Reader *reader, const char *id, Record *record)
{
    static const char *const stores[] = {"overlay-containers", "vfs-containers",
                                         "btrfs-containers"};
    for (size_t i = 0; i < G_N_ELEMENTS(stores); i++) {
        g_autofree char *store = g_build_filename(reader->home, USER_STORAGE, stores[i], NULL);
        if (search_podman_store(reader, store, id, record))
            return true;
    }
    return false;
}

/* Whatever the runtime, the kubelet links each log as POD_NAMESPACE_CONTAINER-ID.log. */
static bool ask_kubelet(const Reader *reader, const char *id, Record *record)
{
    g_autofree char *glob = g_strdup_printf("?*_?*_?*-%s.log", id);
    g_auto(GStrv) links = folder_list_in_root(reader->root, "var/log/containers", glob);
    if (!links[0])
        return false;

    *strrchr(links[0], '-') = '\0';
    g_auto(GStrv) parts = g_strsplit(links[0], "_", 3);
    RECORD_SET(record->pod, parts[0]);
    RECORD_SET(record->namespace, parts[1]);
    RECORD_SET(record->name, parts[2]);
    return *record->name;
}

static bool ask_all(Reader *reader, const char *id, Record *record)
{
    return ask_docker(reader, id, record) || ask_bundle(reader, id, record) ||
           ask_kubelet(reader, id, record) || ask_podman(reader, id, record);
}

bool records_find(int root, const char *id, Record *record)
{
    g_auto(Reader) reader = READER(root, MAX_BYTES);
    return ask_all(&reader, id, record);
}

/* The host's own list comes first, since in a container the C library has another. */
static char *home_of(int root, uid_t user)
{
    g_autofree char *text = file_read_in_root(root, "etc/passwd", MAX_BYTES, ANY_OWNER);
    FILE *list = text ? fmemopen(text, strlen(text), "r") : NULL;
    struct passwd entry, *found = NULL;
    char room[4096];
    while (list && fgetpwent_r(list, &entry, room, sizeof(room), &found) == 0 &&
           entry.pw_uid != user)
        ;
    if (list)
        fclose(list);
    if (!found)
        getpwuid_r(user, &entry, room, sizeof(room), &found);
    return found ? g_strdup(found->pw_dir) : NULL;
}

bool records_find_rootless(int root, uid_t user, const char *id, Record *record)
{
    g_autofree char *home = home_of(root, user);
    g_auto(Reader) reader = READER(root, MAX_FOREIGN_BYTES);
    reader.home = home;
    reader.user = user;
    return home && (ask_docker(&reader, id, record) || ask_users_podman(&reader, id, record));
}

/* Of the container's first process, or 0. */
static long find_pid(int root, const char *id)
{
    g_auto(Reader) reader = READER(root, MAX_BYTES);
    json_auto_t *record = read_docker_record(&reader, id);
    if (record)
        return json_integer_value(json_object_get(json_object_get(record, "State"), "Pid"));
    g_autofree char *text =
        read_task_file(&reader, id, "init.pid") ?: read_stored_file(&reader, id, "pidfile");
    return g_ascii_strtoll(text ?: "", NULL, 10);
}

bool records_find_nested(int root, const char *outer_id, const char *id, Record *record)
{
    g_autofree char *path = g_strdup_printf("/proc/%ld/root", find_pid(root, outer_id));
    g_auto(Fd) outer_root = open_root(path);
    g_auto(Reader) reader = READER(outer_root, MAX_FOREIGN_BYTES);
    return ask_all(&reader, id, record);
}

static bool has_folder(int root, const char *place, const char *name)
{
    g_autofree char *path = g_build_filename(place, name, NULL);
    return has_folder_in_root(root, path);
}

bool records_have_state(int root, const char *parent_cgroup, const char *cgroup)
{
    g_autofree char *tasks = g_build_filename(CONTAINERD_TASKS[0], parent_cgroup, NULL);
    return has_folder(root, "run/runc", cgroup) || has_folder(root, "run/crun", cgroup) ||
           (*parent_cgroup && has_folder(root, tasks, cgroup));
}
