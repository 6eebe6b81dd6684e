/* What the daemon does for a kind that has a flag, beyond counting its samples. Each step but the
 * first may be NULL, and runs on the thread that is ending an epoch or changing a stream. */
#pragma once

#include "capture/sampler/sampler.h"
#include "profile/profile.h"

/* Has the drain take what the sampler has sent or counted so far. */
typedef struct {
    void (*call)(void *context);
    void *context;
} CatchUp;

typedef struct {
    /* Attaches the hooks that these streams need, and detaches the others. */
    bool (*follow)(Sampler *sampler, const bool streams[STREAM_COUNT], GError **error);
    /* For a burst that takes in processes which are running already. */
    void (*adopt_running)(Sampler *sampler, CatchUp catch_up);
    /* At an epoch's end, counts the events that are still going on. Their stacks are then kept for
     * the next epoch. Returns false if the kind is off. */
    bool (*count_open)(Sampler *sampler, CatchUp catch_up);
    /* May change a path of FrameIds, in which the kernel's start at `kernel_at`. */
    void (*finish_path)(Profile *profile, const struct count_key *key, GArray *path,
                        guint kernel_at);
} KindDriver;
