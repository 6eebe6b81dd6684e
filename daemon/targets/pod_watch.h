/* A thread that keeps this node's pods, as the Kubernetes API server tells them. Nothing here waits
 * for that server. Thread-safe. */
#pragma once

#include <stdint.h>

#include "targets/api_stream.h"
#include "targets/pod.h"

typedef struct PodWatch PodWatch;

typedef struct {
    const char *node; /* NULL without a watch */
    char url[256];
    bool is_watching;
    unsigned pods;
    size_t bytes;
    uint64_t failures;
    uint64_t unread;      /* events that there was no room for */
    char last_error[512]; /* "" once the server accepts a watch */
} PodWatchStats;

/* `options` must outlast it, and `state_dir` may be NULL. It is idle until the first
 * pod_watch_follow. */
PodWatch *pod_watch_new(const ApiOptions *options, const char *state_dir);
void pod_watch_free(PodWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PodWatch, pod_watch_free)

/* From now on pods keep the labels and annotations of these keys too. A watch that is failing is
 * tried again at once. */
void pod_watch_follow(PodWatch *watch, char *const *keys);

/* With a reference, or NULL. */
Pod *pod_watch_find(PodWatch *watch, const char *key);
/* For a pod that is not found: what this daemon or an earlier one last heard. */
bool pod_watch_had_opted_out(PodWatch *watch, const char *key);
/* Whether news of a pod is not worth waiting for. */
bool pod_watch_is_failing(PodWatch *watch);
/* A pod runs of which there is no news. If the connection has been silent, a new one will show
 * whether the server still answers. */
void pod_watch_doubt(PodWatch *watch);

/* `watch` may be NULL. */
PodWatchStats pod_watch_stats(PodWatch *watch);
