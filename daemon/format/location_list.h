/* The locations of one sample after another, as pprof lists them: varints, innermost first.
 * Neighbouring samples share most of their callers, so each keeps what it can of the last list. */
#pragma once

#include "profile/profile.h"

/* Takes the innermost location off the first `*depth` frames, and returns its id. */
typedef uint32_t (*LocationPopper)(void *context, const FrameId *frames, size_t *depth);

typedef struct {
    uint32_t depth, size; /* the frames and the list's bytes, from the root up to its end */
} ListedLocation;

/* Starts as zeros. */
typedef struct {
    FrameId *frames;
    ListedLocation *locations; /* root first */
    size_t count;
    uint8_t *bytes;  /* filled from the end */
    size_t capacity; /* in frames */
} LocationList;

void location_list_clear(LocationList *list);
/* Returns the sample's list, which is valid until the next call. */
const uint8_t *location_list_update(LocationList *list, const Sample *sample, LocationPopper pop,
                                    void *context, size_t *size);
