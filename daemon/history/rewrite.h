/* Makes the contents of one file out of one or more, within a lease of ACCOUNT_WORK. It changes
 * nothing in the history. Call it without `lock`. */
#pragma once

#include "history/plan.h"

typedef enum {
    REWRITE_DONE,
    REWRITE_POINTLESS, /* the first source can be neither merged with the next, nor made smaller */
    REWRITE_PUT_OFF,   /* the memory is taken, or a source could not be read */
} RewriteOutcome;

typedef struct {
    Step step;
    const WindowName *sources;
    guint count; /* afterwards, how many of them the result holds: as many as fit in memory */

    RewriteOutcome outcome;
    GBytes *contents;
    WindowName name;
    size_t effort; /* the memory of all that was read, as a measure of the time that it took */
    Lease lease;
} Rewrite;

Rewrite rewrite_run(History *history, Step step, const WindowName *sources, guint count);
void rewrite_clear(Rewrite *rewrite);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rewrite, rewrite_clear)
