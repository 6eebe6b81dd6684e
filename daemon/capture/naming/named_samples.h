/* Turns the sampler's counts into a profile's samples: a service, scopes and a path of frames. */
#pragma once

#include "capture/naming/frame_names.h"
#include "capture/naming/task_labels.h"

/* Its ids are those of one profile, so it lasts no longer than that. */
typedef struct {
    const Tables *tables;
    const RawEpoch *raw;
    enum stream stream;
    Profile *profile;
    FrameNames *names;
    TaskLabels *tasks;
    Ledger *ledger;

    int columns[KIND_COUNT]; /* the profile's first for each kind, or -1 */
    GHashTable *owners;
    GArray *path;
} SampleNamer;

/* The caller has filled the first group of fields. */
void sample_namer_init(SampleNamer *namer);
void sample_namer_clear(SampleNamer *namer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SampleNamer, sample_namer_clear)

/* Between these two, the caller has the frames' names resolved. */
void sample_namer_want(SampleNamer *namer, const struct count_key *key);
void sample_namer_add(SampleNamer *namer, const struct count_key *key, Tally tally);
/* For a sample that finds no room: under [overflow], and of `other` unless its service fits. */
void sample_namer_add_overflow(SampleNamer *namer, const struct count_key *key, Tally tally,
                               bool service_fits);
