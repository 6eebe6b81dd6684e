/* Names the container that a cgroup belongs to, from the cgroup's path and the files that container
 * runtimes keep on the host. Talks to no runtime. Thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Containers Containers;

/* Each is "" where it does not apply. A container of which no file tells is named by its short ID.
 * The sizes are above Kubernetes' limits; a longer name is cut. */
typedef struct {
    char name[256];
    char namespace[64];
    char pod[256];
    char image[256];
    char user_unit[32]; /* "user@1000.service" for one of that user's, named "user@1000/NAME" */
} Container;

/* `root` is where the host's files are seen, or NULL for "/". */
Containers *containers_new(const char *root);
const char *containers_root(const Containers *containers);
Containers *containers_ref(Containers *containers);
void containers_unref(Containers *containers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Containers, containers_unref)

/* Whether the cgroup is a container's, or inside one. Of nested containers, the outermost counts.
 * Names outlive their container, until a few thousand newer ones have been looked up. */
bool containers_find(Containers *containers, const char *cgroup, Container *container);
