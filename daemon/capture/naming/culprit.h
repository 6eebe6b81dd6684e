/* A file, or a process's generated code, with the samples that it has left unnamed or incomplete,
 * and why. Not thread-safe. */
#pragma once

#include "bpf/unwind_cursor.h"
#include "capture/naming/troubles.h"
#include "profile/profile.h"

/* With its texts. */
#define CULPRIT_BYTES 640

typedef struct {
    char *path, *unnamed_reason;
    enum ending explained; /* by `own_reason`, if there is one, in place of the usual reason */
    char *own_reason;
    uint64_t unnamed, incomplete[ENDING_OVERFLOW];
    uint64_t charged_for;             /* the last stack with an unnamed frame */
    FrameId markers[ENDING_OVERFLOW]; /* plus one, once they are in the profile */
} Culprit;

/* A culprit starts as zeros. This gives it new texts, of which each reason may be NULL. */
void culprit_describe(Culprit *culprit, const char *path, const char *unnamed_reason,
                      enum ending ending, const char *own_reason);
void culprit_free(void *culprit);

/* Returns the MARKER_INCOMPLETE for such a walk, which tells the cause to whoever reads it. */
FrameId culprit_charge_walk(Culprit *culprit, enum ending ending, uint64_t samples,
                            Profile *profile);
/* Moves its counts there. */
void culprit_report(Culprit *culprit, GArray *troubles);
