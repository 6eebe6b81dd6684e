/* From the sampler's ids of a cgroup and an executable to a service, under the rules in force.
 * Thread-safe. Only services_resolve may wait for a file. */
#pragma once

#include "capture/sampler/dictionary.h"
#include "capture/sampler/sampler.h"
#include "targets/targets.h"

typedef struct Services Services;

Services *services_new(Sampler *sampler, Dictionary *dictionary);
void services_free(Services *services);

void services_configure(Services *services, Targets *targets);
/* With a reference. */
Targets *services_targets(Services *services);

/* Puts the path in the dictionary. */
void services_note_executable(Services *services, const struct path_message *message,
                              const char *path);
/* Learns a container's name in the background, while the container still exists. */
void services_notice_cgroup(Services *services, uint64_t cgroup);
/* Tells the sampler, in the background, whether to profile what it asks about. */
void services_judge(Services *services, const struct verdict_message *question);

/* Before an epoch is named. All its lookups together wait for news of containers no longer than one
 * grace from its end. */
void services_begin_epoch(Services *services, int64_t ended_ns);
Target *services_resolve(Services *services, uint64_t cgroup, uint64_t executable);
