/* Copies stacks from one profile into another, changed as a view asks: renamed, filtered by
 * function, reversed, and stripped of the detail that the view will not show. */
#pragma once

#include "report/waits/wait.h"

typedef enum {
    DETAIL_NAMES,
    DETAIL_ORIGINS, /* enough for frame_provenance */
    DETAIL_LINES,
    DETAIL_LINES_IN_NAMES, /* "NAME (FILE:LINE)", with NAME as the system name */
    DETAIL_ALL,
} Detail;

typedef struct {
    char **focus, **ignore, **renames;
    bool reverse;
    Detail detail;
    bool hides_internals; /* charges a script with its interpreter's unnamed code */
} LensOptions;

/* What is done with the stacks of waits. */
typedef struct {
    bool are_waits;
    bool tells_idle; /* else an idle wait is STACK_KEPT */
    bool sites_only; /* a stack becomes a marker with its WaitKind's name, and its site */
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

/* If `of_memory`, to hide internals is to end a stack in the application's last function. */
void lens_aim(Lens *lens, const Profile *from, Profile *into, WaitOptions waits, bool of_memory);
size_t lens_bytes(const Lens *lens);
/* Appends the sample's frames to `stack`, as FrameIds of the target, if they are kept, or
 * are the site of an idle wait. */
StackFate lens_map(Lens *lens, const Sample *sample, GArray *stack);
/* Of all stacks so far: their UNSEEN_* flags, and whether `hides_internals` has changed any. */
unsigned lens_unseen(const Lens *lens);
bool lens_has_charged_scripts(const Lens *lens);
bool lens_has_charged_callers(const Lens *lens);
/* A node of the target to stand above the frames. Renames apply to it too. */
FrameId lens_scope(Lens *lens, const char *name);
