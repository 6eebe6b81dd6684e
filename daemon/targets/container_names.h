/* The names of containers by their IDs, from the pods and the records. A name outlives its
 * container, until a few thousand newer ones have been looked up. Thread-safe. */
#pragma once

#include <stdint.h>

#include "targets/pod.h"

typedef struct ContainerNames ContainerNames;

/* `root` is where the host's files are seen. */
ContainerNames *container_names_new(const char *root);
void container_names_unref(ContainerNames *names);
const char *container_names_root(const ContainerNames *names);

typedef struct {
    const char *id;
    const Pod *pod;        /* the one that it is in, if that is known */
    const char *user_unit; /* "user@1000.service" for one of that user's */
    const char *outer_id;  /* of the host's container around it */
} ContainerQuestion;

typedef struct {
    Record record;    /* all "" if nothing tells of it */
    int64_t since_ns; /* monotonic: when it was first asked about */
    /* Files in a user's home or in another container are read in the background, and the first such
     * search has not ended. */
    bool is_sought;
} ContainerAnswer;

ContainerAnswer container_names_find(ContainerNames *names, const ContainerQuestion *question);
/* Whether the cgroup has its container's name, as in records_have_state. */
bool container_names_include(ContainerNames *names, const char *parent_cgroup, const char *cgroup);
