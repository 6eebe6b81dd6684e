/* What container runtimes and the kubelet have written of a container, in the files below `root`, a
 * descriptor as in base/in_root.h. Talks to no runtime. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_LENGTH 64
/* What the runtimes call the container that holds a pod's namespaces. */
#define SANDBOX_NAME "POD"

/* Each is "" where it does not apply. The sizes are above Kubernetes' limits; a longer name is cut.
 */
typedef struct {
    char name[256];
    char namespace[64];
    char pod[256];
    char image[256];
} Record;

#define RECORD_SET(field, text) g_strlcpy(field, (text) ?: "", sizeof(field))

bool records_find(int root, const char *id, Record *record);
/* These two read what anyone may have written, from file systems that may never answer. */
bool records_find_rootless(int root, uid_t user, const char *id, Record *record);
bool records_find_nested(int root, const char *outer_id, const char *id, Record *record);

/* runc, crun and ctr, used alone, name the cgroup and their state folder after the container. */
bool records_have_state(int root, const char *parent_cgroup, const char *cgroup);
