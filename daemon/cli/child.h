/* The command that `record` runs. It is made before the capture starts, so that it has the caller's
 * limits and privileges, and stands still just before its execve until it is let go. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int pid; /* 0 once it has been waited for */
    int line;
    const char *name;
} Child;

/* Call it before any thread starts. */
bool child_prepare(Child *child, char **command, GError **error);
/* Fails if the command cannot be run. */
bool child_start(Child *child, GError **error);
/* Its exit status, or 128 plus the signal that ended it. */
int child_wait(Child *child);

/* One that was never let go ends without running. */
void child_clear(Child *child);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Child, child_clear)
