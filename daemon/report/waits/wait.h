/* Reads an off-CPU stack: what the thread waited for, and where. */
#pragma once

#include "report/waits/roles.h"

#define WAIT_SITE_FRAMES 5

/* What waits without a thread, and so is not seen. */
enum {
    UNSEEN_GOROUTINES = 1,
    UNSEEN_TASKS = 2,
};

typedef struct {
    WaitKind kind;
    /* The few frames that tell it from other waits, as positions in the stack: the call that the
     * application made, and then its own nearest functions. */
    size_t site[WAIT_SITE_FRAMES], site_count;
    unsigned unseen;
} Wait;

/* `roles` has one for each of the sample's frames. */
Wait wait_read(const Profile *profile, const Sample *sample, const WaitRole *roles);
