/* Decides whether a process is profiled, and under which service name and labels. Thread-safe.
 * A lookup may read the container runtimes' files, so it is never made on the drain's thread. */
#pragma once

#include "profile/profile.h"
#include "targets/containers.h"
#include "targets/rules.h"

typedef struct Targets Targets;

/* All zero means every process, under its default name. The table and the array are shared, not
 * copied, and must not change afterwards. */
typedef struct {
    GHashTable *labels; /* key to template, for every service */
    GPtrArray *rules;   /* Rule; for the name and for each label, the first that gives one wins */
    Selector include;   /* if not empty, only what matches any of it */
    Selector exclude;
    GStrv kind_services[KIND_COUNT]; /* for each kind, globs for the final name; NULL means all */
    Containers *containers;          /* what earlier Targets have learned, or NULL */
} TargetsOptions;

void targets_options_clear(TargetsOptions *options);
/* The keys of the labels and annotations of pods that a configuration asks about. */
GStrv targets_options_keys(const TargetsOptions *options);

typedef struct {
    char *service;
    char *process; /* the program's own name, whatever its service */
    char *unit;    /* its systemd unit, where the labels do not have it; else NULL */
    Label *labels;
    size_t label_count;
    char *rule; /* what gave the name, for `smolder targets` */
    bool excluded;
    bool hides_stacks;     /* it may be a pod that has opted out */
    bool bars[KIND_COUNT]; /* the kinds that are for other services, where they are on */
} Target;

/* Reference-counted, because a reload replaces it while a window is being named. */
Targets *targets_new(const TargetsOptions *options);
Targets *targets_ref(Targets *targets);
void targets_unref(Targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_unref)

/* `cgroup` is a path from the root of the naming_hierarchy(). `executable` is a path inside the
 * process's root, or NULL for kernel work, which is the service `kernel`. `started_as` is as in
 * program_name.h. What was learned of a cgroup is kept for a while after it is gone. `deadline_ns`
 * is as for containers_find. */
Target *targets_resolve(Targets *targets, const char *cgroup, const char *executable,
                        const char *started_as, int64_t deadline_ns);
/* That target's `process`. */
char *targets_program_name(const Targets *targets, const char *executable, const char *started_as);
/* For its labels: those that the rules give to the service `other`, which stands for many. */
Target *targets_other(Targets *targets);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* Whether `excluded` or `bars` can differ between processes, and whether by executable. */
bool targets_are_selective(const Targets *targets);
bool targets_select_by_executable(const Targets *targets);
/* Whether a pod can be left out by its own wish, whatever the settings. */
bool targets_may_opt_out(const Targets *targets);
