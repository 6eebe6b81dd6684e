/* Decides which files are rewritten next, and how. Call these with `lock` held. */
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

/* What is due whatever room there is. */
Plan plan_by_age(History *history);
/* What costs least of all that makes the history smaller. */
Plan plan_for_room(History *history);
Plan plan_for_fewer_files(History *history);
