/* The capture's one door to the kinds of profile. See docs/internals/adding-a-kind.md. */
#pragma once

#include "bpf/kinds/open_events_shared.h"
#include "capture/sampler/sampler.h"
#include "profile/profile.h"

typedef struct {
    /* Has the drain take what the sampler has sent or counted so far. */
    void (*call)(void *context);
    void *context;
    CountHandler take; /* while an epoch ends, for what the daemon counts itself */
} CatchUp;

/* One visit of a stream's table of open events. */
typedef struct {
    Sampler *sampler;
    enum stream stream;
    bool is_last; /* the burst has been stopped */
    int64_t began_ns;
    const GArray *processes; /* those that have probes, as sampler_list_processes() has them */
} Settling;

/* What becomes of an open event. */
typedef struct {
    bool ends;
    bool is_sample; /* as a struct open_table counts them */
    unsigned kinds; /* a bit for each under which it is counted, if it ends */
    struct count count;
} Fate;

#define DETAIL_LABEL_BYTES 24

/* What the daemon does for the kinds of one flag, beyond counting their samples. Each step may be
 * NULL, and runs on the thread that is ending an epoch or changing a stream. */
typedef struct {
    Part part;
    /* Attaches the hooks that these streams need, and detaches the others. */
    bool (*follow)(Sampler *sampler, const bool streams[STREAM_COUNT], GError **error);
    /* For a burst that takes in processes which are running already, as it starts and ends. */
    void (*adopt_running)(Sampler *sampler, CatchUp catch_up);
    Part adopting_part; /* that only this step needs; or 0 */
    /* At an epoch's end, counts the events that are still going on. Their stacks are then kept for
     * the next epoch. Returns false if the kind is off. */
    bool (*count_open)(Sampler *sampler, CatchUp catch_up);
    /* The same for each event in the table that its stream then has. */
    Fate (*settle)(const Settling *settling, const struct open_key *place,
                   const struct open_event *event);
    uint64_t mean_bytes[STREAM_COUNT]; /* between two samples */
    /* May change a path of FrameIds, in which the kernel's start at `kernel_at`. */
    void (*finish_path)(Profile *profile, const struct count_key *key, GArray *path,
                        guint kernel_at);
    /* An innermost scope for the key's `detail`, or one without a key. */
    Label (*label)(const struct count_key *key, char text[DETAIL_LABEL_BYTES]);
} KindDriver;

extern const KindDriver *const KIND_DRIVERS[KIND_COUNT];

static inline bool kind_has_open_events(enum kind kind)
{
    return KIND_DRIVERS[kind]->count_open || KIND_DRIVERS[kind]->settle;
}

/* Loads the programs of those that are wanted, and if `adopts` those for kinds_adopt_running. May
 * wait for memory. */
bool kinds_load(Sampler *sampler, const bool wanted[KIND_COUNT], bool adopts, GError **error);
/* Attaches the hooks for just the kinds that have a spell in a stream. They must be loaded. */
bool kinds_follow(Sampler *sampler, const struct stream_settings streams[STREAM_COUNT],
                  GError **error);
void kinds_adopt_running(Sampler *sampler, const bool wanted[KIND_COUNT], CatchUp catch_up);
/* The burst's open events stay as they are now, and the next epoch's end counts them all.
 * Appends any sentences on what they could not follow, each with a newline. */
void kinds_stop_burst(Sampler *sampler, GString *remarks);
/* Returns whether any kind has looked for open events. */
bool kinds_count_open(Sampler *sampler, CatchUp catch_up);
