/* The capture's one door to the kinds of profile. See docs/internals/adding-a-kind.md. */
#pragma once

#include "capture/sampler/sampler.h"
#include "profile/profile.h"

/* Has the drain take what the sampler has sent or counted so far. */
typedef struct {
    void (*call)(void *context);
    void *context;
} CatchUp;

/* What the daemon does for a kind that has a flag, beyond counting its samples. Each step but the
 * first may be NULL, and runs on the thread that is ending an epoch or changing a stream. */
typedef struct {
    /* Attaches the hooks that these streams need, and detaches the others. */
    bool (*follow)(Sampler *sampler, const bool streams[STREAM_COUNT], GError **error);
    /* For a burst that takes in processes which are running already, as it starts and ends. */
    void (*adopt_running)(Sampler *sampler, CatchUp catch_up);
    unsigned adopting_part; /* of the sampler, that only this step needs; or 0 */
    /* At an epoch's end, counts the events that are still going on. Their stacks are then kept for
     * the next epoch. Returns false if the kind is off. */
    bool (*count_open)(Sampler *sampler, CatchUp catch_up);
    /* May change a path of FrameIds, in which the kernel's start at `kernel_at`. */
    void (*finish_path)(Profile *profile, const struct count_key *key, GArray *path,
                        guint kernel_at);
} KindDriver;

extern const KindDriver *const KIND_DRIVERS[KIND_COUNT];

/* Loads the programs of those that are wanted, and if `adopts` those for kinds_adopt_running. May
 * wait for memory. */
bool kinds_load(Sampler *sampler, const bool wanted[KIND_COUNT], bool adopts, GError **error);
/* Attaches the hooks for just the kinds that have a spell in a stream. They must be loaded. */
bool kinds_follow(Sampler *sampler, const struct stream_settings streams[STREAM_COUNT],
                  GError **error);
void kinds_adopt_running(Sampler *sampler, const bool wanted[KIND_COUNT], CatchUp catch_up);
/* Returns whether any kind has looked for open events. */
bool kinds_count_open(Sampler *sampler, CatchUp catch_up);
