/* Copies stacks from one profile into another, changed as a view asks: renamed, filtered by
 * function, reversed, and stripped of the detail that the view will not show. */
#pragma once

#include "profile/profile.h"

typedef enum {
    DETAIL_NAMES,
    DETAIL_LINES,
    DETAIL_ALL,
} Detail;

typedef struct {
    char **focus, **ignore, **renames;
    bool reverse;
    Detail detail;
} LensOptions;

/* What is done with the stacks of waits. */
typedef struct {
    bool drop_idle;
    bool sites_only; /* a stack becomes its wait_site, innermost first */
} WaitOptions;

typedef enum {
    STACK_KEPT,
    STACK_FILTERED,
    STACK_IDLE,
} StackFate;

typedef struct Lens Lens;

/* A malformed expression is an ERROR_USAGE. */
Lens *lens_new(const LensOptions *options, GError **error);
void lens_free(Lens *lens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lens, lens_free)

void lens_aim(Lens *lens, const Profile *from, Profile *into, WaitOptions waits);
size_t lens_bytes(const Lens *lens);
/* Appends the sample's frames to `stack`, as FrameIds of the target, if they are kept. */
StackFate lens_map(Lens *lens, const Sample *sample, GArray *stack);
/* A node of the target to stand above the frames. Renames apply to it too. */
FrameId lens_scope(Lens *lens, const char *name);
