/* Decides which files are rewritten next, and how. Call it with `lock` held. */
#pragma once

#include "history/history_private.h"

typedef enum {
    STEP_NONE,
    STEP_MERGE, /* neighbours become one file, which loses nothing but the time between them */
    STEP_STRIP, /* likewise, without lines and addresses */
    STEP_THIN,  /* one file keeps a part of its stacks */
    STEP_DELETE,
} Step;

typedef struct {
    Step step;
    guint position, count; /* in the list */
} Plan;

/* What is due by age; else what costs least of all that brings the history closer to `room`, or to
 * index_max_windows. */
Plan plan_choose(History *history, uint64_t room);
