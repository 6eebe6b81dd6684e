/* Lays two profiles over each other, and judges a change against the noise of sampling. */
#pragma once

#include "profile/profile.h"

enum {
    DIFFERENCE_AFTER,
    DIFFERENCE_BEFORE,
    DIFFERENCE_SAMPLES, /* of both sides */
    DIFFERENCE_DOUBT,   /* times Noise.grain, the variance that thinning has added to the change */
    DIFFERENCE_COLUMN_COUNT,
};

typedef struct {
    const Profile *profile; /* column 0 holds values, and column 1 the samples behind them */
    double scale;           /* for the values */
    const double *doubts;   /* for each service: the part of a value that is its DIFFERENCE_DOUBT */
} DifferenceSide;

/* Offsets in a module whose build differs between the sides do not compare, so its unnamed frames
 * become one, named after the module; `rebuilt` gets those names. Where each side has one service,
 * they are compared whatever their names. */
Profile *difference_new(DifferenceSide before, DifferenceSide after, GHashTable *rebuilt);

static inline double difference_change(const int64_t *values)
{
    return (double)values[DIFFERENCE_AFTER] - (double)values[DIFFERENCE_BEFORE];
}

/* What makes values differ where nothing has changed, in the unit of the difference. */
typedef struct {
    /* What one sample adds to a value on each side, or 0 if that is not known. */
    double sample_value, baseline_sample_value;
    double grain; /* of the most coarsely thinned service, both sides together */
    /* What ends in `other` on each side, and so may belong to any function. */
    double hidden, baseline_hidden;
} Noise;

/* Whether the change in one row of a difference could well come from no real one. */
bool difference_is_noise(const int64_t *values, const Noise *noise);
