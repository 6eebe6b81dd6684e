/* Tells from a cgroup's path which containers and which pod a process is in. Thread-safe. */
#pragma once

#include "targets/pod_watch.h"

/* How long after a container is first seen its name and its pod are waited for. */
#define CONTAINER_GRACE_NS (3 * NS_PER_S)

typedef struct Containers Containers;

typedef struct {
    Record record;
    Pod *pod; /* or NULL */
} Container;

typedef struct {
    Container innermost; /* of those that have a name; if none has, named by its short ID */
    GArray *outer;       /* a Container for each around that one, or NULL */
    char user_unit[32];  /* "user@1000.service" for one of that user's, named "user@1000/NAME" */
    bool opts_out;       /* by the wish of any pod around it */
} Whereabouts;

void whereabouts_clear(Whereabouts *where);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Whereabouts, whereabouts_clear)

/* `root` is where the host's files are seen, or NULL for "/". `watch` may be NULL, and else must
 * outlast every lookup. */
Containers *containers_new(const char *root, PodWatch *watch);
Containers *containers_ref(Containers *containers);
void containers_unref(Containers *containers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Containers, containers_unref)

const char *containers_root(const Containers *containers);
bool containers_have_pods(const Containers *containers);

/* Whether the cgroup is a container's, or inside one. `where` starts zeroed. Waits for what is
 * still to be learned of a new one, until its grace is over or the monotonic deadline; with 0, not
 * at all. */
bool containers_find(Containers *containers, const char *cgroup, int64_t deadline_ns,
                     Whereabouts *where);
