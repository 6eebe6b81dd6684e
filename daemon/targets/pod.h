/* What smolder keeps of a Kubernetes pod. Immutable and reference-counted. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "targets/records.h"

/* A label or an annotation, with which a pod opts out. */
#define POD_SWITCH "smolder/profile"

typedef struct {
    char *key; /* its UID, or pod_static_key() */
    char *namespace, *name;
    char *workload, *workload_kind; /* "api" and "Deployment", or NULL */
    char *service;                  /* the name that it asks for, or NULL */
    bool opts_out;
    GStrv labels, annotations; /* "KEY=VALUE", for the keys that rules ask about */
    GStrv containers;          /* an ID, a name and an image for each, in turn */
    size_t bytes;
} Pod;

/* A static pod's cgroup has another UID than its copy in the API. An annotation links the two, but
 * any pod could carry that, so it goes by its name. */
char *pod_static_key(const char *namespace, const char *name);

/* From the API's object. NULL if that is no pod. */
Pod *pod_new(const json_t *object, char *const *keys);
Pod *pod_ref(Pod *pod);
void pod_unref(Pod *pod);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pod, pod_unref)

/* Fills the record. A container that the pod's status does not list is taken for its sandbox, and
 * gives false. */
bool pod_describe(const Pod *pod, const char *id, Record *record);
